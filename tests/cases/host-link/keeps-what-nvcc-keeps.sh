# nvcc's device link brings every member of an archive into the program. Those that then act stay.
# shellcheck shell=bash
. "$TESTDATA/host-link/lib.sh"
put registry.c <<'END'
#include <stdio.h>
int operators;
__attribute__((weak)) int hook(void) { return 0; }
int main(void) { printf("%d operator, hook %d\n", operators, hook()); }
END
put operator.cu <<<'extern int operators; __global__ void negate() {} static int registered = ++operators;'
put hook.cu <<<'extern "C" int hook() { return 7; }'
put program.cu <<<'extern int operators; static int registered = ++operators; int main() {}'
gcc -c registry.c; fat operator.cu hook.cu program.cu kernel.cu helper.cu
archive libops.a operator.o hook.o program.o kernel.o helper.o
host_link registry.o libops.a; want_silence
run_program; want_named "1 operator, hook 7" negate; want_unnamed entry

# A shared library exports them all, and a member that it holds does not come into the program again.
archive libsome.a operator.o kernel.o helper.o
host_link -shared libsome.a; want_silence; mv out libsome.so
host_link registry.o app.o -Wl,-z,muldefs ./libsome.so libsome.a; run_program; want_named "1 operator"
want has_function "$ARCH" entry libsome.so
# Unless the program's device code calls it.
archive libhelper.a helper.o; host_link -shared helper.o; mv out libdev.so
host_link app.o kernel.o -Wl,--no-as-needed ./libdev.so libhelper.a; want_mark 5a17c0d1; want_launch

host_link app.o kernel.o ./libdev.so; want_failure; want_named helper libdev.so

# LTO-IR does not show what it defines.
nvcc -gencode arch=compute_90,code=lto_90 -dc helper.cu; archive liblto.a helper.o
host_link app.o kernel.o liblto.a; want_launch; want has_function "$ARCH" entry
