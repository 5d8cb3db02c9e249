# What nvlink would ignore in silence is refused by name.
# needs: llvm
cubin main.c helper.c; gcc -c host.c; clang -flto -c helper.c -o host.bc; amd_cc -c helper.c -o amd.o; : >empty.o
link main.cubin helper.cubin; mv out finished
for input in host.o host.bc amd.o empty.o finished; do
  link main.cubin helper.cubin $input
  want_failure; want_named $input
done
link main.cubin helper.cubin -L. -lnosuch; want_failure; want_named -lnosuch
archive libhost.a host.bc
link main.cubin libhost.a; want_failure; want_named "libhost.a(host.bc) defines it, but only for the host"
