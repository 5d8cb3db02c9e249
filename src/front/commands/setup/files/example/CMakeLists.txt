# cmake -S example -B build --toolchain $PWD/nvptx64.cmake && cmake --build build && ctest --test-dir build
cmake_minimum_required(VERSION 3.25)
project(example C CXX)

add_library(numbers STATIC gcd.c unused.cpp)
add_executable(kernels kernels.c)
target_link_libraries(kernels PRIVATE numbers)

# Each test is `offload-link run kernels check_gcd N`, and is skipped where there is no GPU.
set(TEST_COUNT 3 CACHE STRING "How many tests to add")
enable_testing()
foreach(number RANGE 1 ${TEST_COUNT})
  add_test(NAME gcd_${number} COMMAND kernels check_gcd ${number})
  set_tests_properties(gcd_${number} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
