# A device-link object of nvcc counts its modules, in whichever library they are. Each output either
# has its kernels registered, or is refused with the names of both.
# shellcheck shell=bash
. "$TESTDATA/host-link/lib.sh"
fat kernel.cu helper.cu; archive libhelper.a helper.o
device_link helper.o -o helper-link.o; device_link kernel.o helper.o -o both-link.o
g++ -shared helper.o -o libunlinked.so
g++ -shared helper.o helper-link.o -o libstock.so
host_link -shared helper.o; mv out libours.so
RUNTIME=("-Wl,--no-as-needed" "${RUNTIME[@]}"); with() { echo "-Wl,--no-as-needed,$WORK/lib$1.so"; }

# The objects are in a library, and their device link is in the program.
host_link -shared kernel.o helper.o; mv out libmiddle.so
host_link app.o both-link.o ./libmiddle.so; want_silence; want_launch
host_link app.o kernel.o both-link.o "$(with unlinked)"; want_silence; want_launch
host_link app.o kernel.o both-link.o "$(with stock)"; want_silence; want_launch
# Our libraries register their own modules, so the program needs a copy.
host_link app.o kernel.o both-link.o "$(with ours)" libhelper.a; want_silence; want_launch
host_link app.o kernel.o both-link.o "$(with ours)"; want_failure; want_named both-link.o libours.so

# A plug-in would wait for a module that has checked in before it was loaded.
host_link -shared kernel.o both-link.o "$(with stock)"; want_failure; want_named both-link.o libstock.so; want test ! -e out
host_link app.o kernel.o helper.o both-link.o "$(with stock)"; want_failure; want_named both-link.o libstock.so twice
# The way out.
host_link -shared kernel.o "$(with stock)" libhelper.a; want_silence; mv out plugin.so
put load.c <<<'void *dlopen(char *, int), *dlsym(void *, char *); int main(void) { ((void (*)(void))dlsym(dlopen("./plugin.so", 2), "run"))(); }'
gcc load.c "$(with stock)" "${RUNTIME[@]}" -ldl -o out; want_launch

# A device link made for another architecture holds no kernel.
nvcc -w -arch=sm_75 -Xcompiler -fPIC -dlink kernel.o helper.o -o empty-link.o; archive libsolver.a kernel.o helper.o empty-link.o
host_link app.o libsolver.a; want_silence; want has_function "$ARCH" entry; want_launch
host_link app.o kernel.o helper.o empty-link.o; want_silence; want has_function "$ARCH" entry; want_launch
host_link app.o -Wl,--whole-archive libsolver.a -Wl,--no-whole-archive; want_failure; want_named "libsolver.a(empty-link.o)"
