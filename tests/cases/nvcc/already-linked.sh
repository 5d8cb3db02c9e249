# What a device-link object has linked is not linked again, as under nvlink. One in an archive gives way if it must.
set_up; cp "$TESTDATA"/diamond/*.cu .; nvcc=("$SETUP/cuda/bin/nvcc" -arch=$ARCH)
put other.cu <<<'__global__ void other() {} int main() { other<<<1, 1>>>(); }'
for n in 1 2; do put nested$n.cu <<<"__global__ void child$n() {} __global__ void parent$n() { child$n<<<1, 1>>>(); } void start$n() { parent$n<<<1, 1>>>(); }"; done
fat app.cu base.cu left.cu right.cu other.cu nested1.cu nested2.cu
resolved() { nvcc -arch=$ARCH -L"$CUDA_LIB" -dlink "${@:2}" -o $1-link.o; ar rc lib$1.a "${@:2}" $1-link.o; }
resolved left left.o base.o; resolved right right.o base.o; resolved all app.o left.o right.o base.o; resolved nested nested1.o

same() {
  rm -f expected.c; nvlink -arch $ARCH "$@" --register-link-binaries=expected.c -o expected
  link "$@" --register-link-binaries=reg.c; want_silence; want cmp reg.c expected.c; want diff <(symbols expected) <(symbols)
  want "${nvcc[@]}" "$@" -o program
}
same app.o left.o right.o base.o all-link.o; want_absent _Z4basei
same left-link.o other.o base.o left.o; same other.o libleft.a ./libleft.a; same other.o libnested.a

link app.o right.o left.o base.o left-link.o; want_failure
want_named "undefined symbol: left(int)" "left.o defines it, but left-link.o has linked that into another device image"
link app.o right.o libleft.a; want_ok; want_defined _Z4basei; want "${nvcc[@]}" app.o right.o libleft.a -o program
want "${nvcc[@]}" app.o libleft.a libright.a -o program
want "${nvcc[@]}" other.o nested2.o -Xlinker -u,_Z6start1v libnested.a -o program
