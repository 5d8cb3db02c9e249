# nvcc in the shadow toolkit links through us: several architectures, a virtual one, -r, -G and host libraries.
set_up; nvcc=$SETUP/cuda/bin/nvcc; cp "$TESTDATA"/diamond/*.cu .
targets=(-gencode arch=compute_80,code=sm_80 -gencode 'arch=compute_90,code=[sm_90,compute_90]')
"$nvcc" "${targets[@]}" -dc app.cu base.cu left.cu right.cu; ar rc libparts.a base.o left.o right.o; cp libparts.a libcopy.a
attempt "$nvcc" "${targets[@]}" app.o -L. -lparts -lcopy -lm -lpthread -Xnvlink --trace -o app
want_success; want_named "libparts.a(base.o)"; want_unnamed "libcopy.a("
invoke validate --validate=static app; want_named sm_80 sm_90
"$nvcc" -arch=compute_90 -dlink app.o libparts.a -o virtual.o; want test "$(nm virtual.o | grep -v runtime | grep -c 'T __cudaRegisterLinked')" = 4
if cuda_since 13.0; then "$nvcc" -arch=sm_90 -r left.o base.o -o partial.o; "$nvcc" -arch=sm_90 app.o partial.o right.o -o app; fi
"$nvcc" -arch=sm_90 -G -rdc=true app.cu base.cu left.cu right.cu -o app
