# A toolchain file for HIP projects. -DCMAKE_HIP_COMPILER chooses another clang, such as ROCm's.
include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/cmake/found.cmake")
if(NOT CMAKE_HIP_COMPILER AND NOT DEFINED ENV{HIPCXX})
  set(CMAKE_HIP_COMPILER "${OFFLOAD_LINK_CLANG}++")
endif()

# Projects that use hip::device compile and link HIP as C++.
set(offload_link_is_clang "$<OR:$<LINK_LANGUAGE:HIP>,$<LINK_LANG_AND_ID:CXX,Clang>>")
string(REPLACE ">" "$<ANGLE-R>" offload_link_bin "${CMAKE_CURRENT_LIST_DIR}/bin")
add_link_options("$<${offload_link_is_clang}:-B${offload_link_bin}>")
