# Static libraries that call each other's device functions: app -> left, right -> base.
cmake_minimum_required(VERSION 3.25)
project(diamond CXX CUDA)

set(CMAKE_CUDA_SEPARABLE_COMPILATION ON)
foreach(library base left right)
  add_library(${library} STATIC ${library}.cu)
endforeach()
target_link_libraries(left PUBLIC base)
target_link_libraries(right PUBLIC base)

add_executable(app app.cu)
target_link_libraries(app PRIVATE left right)
