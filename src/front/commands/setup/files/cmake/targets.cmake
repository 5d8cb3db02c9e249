# Adjusts each target once the project has defined them all. Flags set any earlier could be replaced
# by the user's or the project's own.
include_guard(GLOBAL)
cmake_policy(VERSION 3.21)

# Sets `out` to text that a generator expression leaves as it is.
function(offload_link_literal out text)
  string(REGEX REPLACE "([>,])" "$<\\1>" text "${text}")
  string(REPLACE "$<>>" "$<ANGLE-R>" text "${text}")
  string(REPLACE "$<,>" "$<COMMA>" text "${text}")
  set(${out} "${text}" PARENT_SCOPE)
endfunction()

# Sets `out` to one word, for a shell or a response file.
function(offload_link_quote out text)
  string(REGEX REPLACE "([\"\\\\])" "\\\\\\1" text "${text}")
  set(${out} "\"${text}\"" PARENT_SCOPE)
endfunction()

# Sets `out` to the value that a variable has in the target's directory.
function(offload_link_variable out target name)
  get_property(directory TARGET ${target} PROPERTY BINARY_DIR)
  get_directory_property(value DIRECTORY "${directory}" DEFINITION ${name})
  set(${out} "${value}" PARENT_SCOPE)
endfunction()

# Wrappers such as Kokkos's nvcc_wrapper take nvcc from the environment of the build, where a
# toolchain file has no say. So a launcher gives them `wrappers/<nvcc>/nvcc`.
function(offload_link_reach_wrappers target rule nvcc)
  get_property(launcher TARGET ${target} PROPERTY ${rule})
  offload_link_variable(compiler ${target} CMAKE_CXX_COMPILER)
  set(start "")
  if(EXISTS "${compiler}")
    file(READ "${compiler}" start LIMIT 2 HEX)
  endif()
  # A script starts with "#!". MPI's compilers can be told to run a wrapper.
  if(launcher OR start STREQUAL "2321" OR compiler MATCHES "/mpi[^/]*$")
    offload_link_quote(ours "${OFFLOAD_LINK_DIR}/wrappers/launch")
    set_property(TARGET ${target} PROPERTY ${rule} "${ours} ${nvcc} ${launcher}")
  endif()
endfunction()

function(offload_link_adjust_directory directory)
  get_directory_property(targets DIRECTORY "${directory}" BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_property(type TARGET ${target} PROPERTY TYPE)
    if(type MATCHES "^(EXECUTABLE|(STATIC|SHARED|MODULE|OBJECT)_LIBRARY)$")
      offload_link_reach_wrappers(${target} RULE_LAUNCH_COMPILE device-link)
    endif()
    if(type MATCHES "^(EXECUTABLE|(SHARED|MODULE)_LIBRARY)$")
      set(route device-link)
      if(COMMAND offload_link_use_host_linker)
        offload_link_use_host_linker(${target} route)
      endif()
      offload_link_reach_wrappers(${target} RULE_LAUNCH_LINK ${route})
    endif()
  endforeach()
  get_directory_property(children DIRECTORY "${directory}" SUBDIRECTORIES)
  foreach(child IN LISTS children)
    offload_link_adjust_directory("${child}")
  endforeach()
endfunction()

function(offload_link_adjust_targets)
  get_filename_component(OFFLOAD_LINK_DIR "${CMAKE_CURRENT_FUNCTION_LIST_DIR}" DIRECTORY)
  offload_link_adjust_directory("${CMAKE_SOURCE_DIR}")
endfunction()

# Deferred twice, to come after the calls that the project defers.
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL cmake_language DEFER CALL offload_link_adjust_targets)
