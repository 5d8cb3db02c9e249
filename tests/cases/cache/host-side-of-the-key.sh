# An edit to an nvcc object's host code is a hit, unless it changes which kernels are launched.
edit() {
  put edited.cu <<<"extern \"C\" { __global__ void one() {} __global__ void two() {} } void launch() { $1 }"
  nvcc -arch=compute_90 -dc edited.cu; link --time edited.o; want_ok
}
edit 'one<<<1, 1>>>();'; want_defined one; want_absent two
edit 'one<<<2, 64>>>();'; want test "$(runs nvlink)" = 0
edit 'one<<<1, 1>>>(); two<<<1, 1>>>();'; want_defined one two; want test "$(runs ptxas)" = 0
