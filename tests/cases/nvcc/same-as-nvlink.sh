# Over seeded random projects, whatever nvlink links, we link to the same code and registration.
RANDOM=5; count=10
for n in $(seq 0 $((count - 1))); do
  callee=$((RANDOM % count)); kind=$((n % 5))
  { echo "__device__ int f$callee(int); __device__ int v$n = $n; template <int> __device__ __noinline__ int shared(int x) { return x * x; }"
    echo "__device__ int f$n(int x) { return $([ $callee -gt $n ] && echo "f$callee(x) + ")shared<1>(x) + v$n; }"
    [ $kind = 0 ] || echo "$([ $kind = 1 ] && echo static) __global__ void k$n(int *p) { *p = f$n(*p); }"
    [ $kind = 0 ] || [ $kind = 2 ] || echo "void launch$n() { k$n<<<1, 1>>>(0); }"; } >$n.cu
  nvcc -w -dc $n.cu -arch=$([ $kind = 3 ] && echo compute_80 || echo sm_90) &
  [ $((n % 2)) = 0 ] || wait
done
gcc -c host.c; gcc -shared host.c -o libhost.so; compared=0
# Two are partly linked already, and one has a device link of its own.
if cuda_since 13.0; then nvcc -arch=$ARCH -r 1.o 2.o -o partial.o; mv partial.o 1.o; rm 2.o; fi
set_up; nvcc -arch=$ARCH -L"$CUDA_LIB" -dlink 9.o -o linked.o
# The total of global memory has padding in it, which depends on the order of archive members.
describe() {
  cuobjdump -res-usage "$1" | paste -sd' ' | sed 's/ Function/\n/g; s/ GLOBAL:[0-9]*//; s/ *$//mg' | sort
  symbols "$1" | grep -v '^\.' | sort
  readelf -sW "$1" 2>/dev/null | awk '$4 == "OBJECT" { print $NF, $3 }' | sort
}
for _ in $(seq 60); do
  rm -f lib?.a reg.c expected.c; objects=() libraries=()
  for object in ?.o host.o; do
    case $((RANDOM % 12)) in [0-3]) objects+=("$object") ;; [4-7]) ar qc liba.a "$object" ;; 8 | 9 | 10) ar qc libb.a "$object" ;; esac
  done
  [ $((RANDOM % 4)) != 0 ] || objects+=(linked.o)
  for name in a b a; do [ ! -e lib$name.a ] || libraries+=("$([ $((RANDOM % 2)) = 0 ] && echo -l$name || echo ./lib$name.a)"); done
  line=(-m64 --arch=$ARCH -L. -L"$CUDA_PATH/lib" -L"$CUDA_PATH/lib64" -cpu-arch=X86_64 -lhost -lm "${objects[@]}" "${libraries[@]}" -lcudadevrt)
  nvlink "${line[@]}" --register-link-binaries=expected.c -o expected 2>/dev/null || continue
  invoke "${line[@]}" --register-link-binaries=reg.c -o out; want_ok
  want diff <(sort expected.c) <(sort reg.c); want diff <(describe expected) <(describe out); compared=$((compared + 1))
done
want test $compared -ge 20
