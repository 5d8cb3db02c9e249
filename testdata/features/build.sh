# Sourced by cases. Builds each feature by both routes, and lists the programs in PROGRAMS.
set_up; cp "$TESTDATA"/features/*.cu .
host_link() { g++ -B"$SETUP/host" "$@" -L"$CUDA_LIB" -lcudart_static -ldl -lpthread -lrt; }
compile() { "$SETUP/cuda/bin/nvcc" -arch=$ARCH -Xcompiler -fPIC -dc "$@"; }
PROGRAMS=()

for feature in plain nested lto ptx; do
  case $feature in
    plain) flags=() ;;
    nested) flags=(-DNESTED) ;;
    lto) flags=(-dlto) ;;
    ptx) flags=(-code=compute_90 -arch=compute_90 -w) ;;
  esac
  compile "${flags[@]}" library.cu -o library.o 2>/dev/null; ar rc lib$feature.a library.o
  compile "${flags[@]}" -DENTRY=main program.cu -o $feature.o 2>/dev/null
  [ $feature = lto ] || flags=()
  "$SETUP/cuda/bin/nvcc" -arch=$ARCH "${flags[@]}" -Xnvlink --suppress-stack-size-warning $feature.o -L. -l$feature -o $feature-nvcc
  host_link $feature.o lib$feature.a -o $feature-host
  PROGRAMS+=($feature-nvcc $feature-host)
done

# nvcc runs a device link even where the program has one already.
"$SETUP/cuda/bin/nvcc" -arch=$ARCH -Xnvlink --suppress-stack-size-warning -dlink plain.o libplain.a -o linked.o
"$SETUP/cuda/bin/nvcc" -arch=$ARCH plain.o libplain.a linked.o -o linked-nvcc
PROGRAMS+=(linked-nvcc)

# The same library is in the shared library and in the program, each with its own image. Before CUDA 13
# kernels are exported, so without -Bsymbolic the library would launch the program's `parent`.
compile -DENTRY=in_library program.cu -o shared.o
host_link -shared shared.o libplain.a -Wl,--exclude-libs,ALL,-Bsymbolic -o libshared.so
echo 'extern "C" int in_library(), in_program(); int main() { int status = in_library(); return status ? status : in_program(); }' >both.cpp
compile -DENTRY=in_program program.cu -o own.o
host_link both.cpp own.o libplain.a -L. -lshared -Wl,-rpath,"$PWD" -o shared-host
PROGRAMS+=(shared-host)
