# Host LTO: plain objects of GCC and clang take part, and nvcc objects are linked or named.
# shellcheck shell=bash
# needs: llvm llvm-tools
. "$TESTDATA/host-link/lib.sh"
fat kernel.cu helper.cu; archive libsolver.a kernel.o helper.o
gcc -flto -c app.c -o gcc.o
host_link -flto gcc.o libsolver.a -Wl,--time; want test "$(runs 'host linker')" = 1; want_launch
# With these flags clang writes two modules into one file.
put task.cpp <<'END'
extern "C" void run();
struct Task { virtual void start(); };
void Task::start() { run(); }
int main() { Task task, *pointer = &task; pointer->start(); }
END
clang++ -O1 -flto=thin -fwhole-program-vtables -fvisibility=hidden -c task.cpp
attempt clang++ -flto=thin -fuse-ld="$LINKER" task.o libsolver.a "${RUNTIME[@]}" -o out; want_launch

# GCC's LTO fails on two nvcc objects, but these hold machine code too.
nvcc -arch="$ARCH" -Xcompiler -fPIC,-flto,-ffat-lto-objects -dc kernel.cu helper.cu; archive libfat.a helper.o
host_link -flto gcc.o kernel.o libfat.a -Wl,--dependency-file=link.d; want_silence; want_mark 5a17c0d1; want_launch
want grep ' libfat.a' link.d; want not grep offload-link- link.d

nvcc -arch="$ARCH" -Xcompiler -fPIC,-flto,-fno-fat-lto-objects -dc kernel.cu helper.cu
for line in "-shared kernel.o" "gcc.o kernel.o" "gcc.o kernel.o helper.o"; do
  read -ra words <<<"$line"; host_link -flto "${words[@]}"
  want_failure; want_named offload-link kernel.o -fno-lto; want test ! -e out
done
