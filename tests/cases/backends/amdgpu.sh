# Objects, bitcode and bundles come out of archives by target ID, and the image is ld.lld's own.
# needs: llvm llvm-tools
amd_cc -c main.c helper.c; amd_cc -flto -c helper.c -o helper.bc
CPU=gfx942 amd_cc -c again.c -o gfx942.o; CPU=gfx90a:xnack- amd_cc -flto -c again.c -o xnack-off.bc
bundle() { clang-offload-bundler -type=bc -targets=hipv4-amdgcn-amd-amdhsa--gfx942,hipv4-amdgcn-amd-amdhsa--gfx90a -input=gfx942.o -input=helper.bc "$@"; }
bundle -output=plain; bundle -compress -output=compressed
ARCH=gfx90a:xnack+
for member in helper.o helper.bc plain compressed; do
  llvm-ar qcS lib$member.a gfx942.o xnack-off.bc $member
  link main.o lib$member.a; want_silence; want_defined entry entry.kd; want_mark 5a17c0d1; want_no_mark 6b28d1e2
done
link main.o libhelper.o.a; ld.lld -shared main.o helper.o -o expected; want cmp out expected
llvm-ar qcS libother.a gfx942.o
link main.o libother.a; want_failure; want_named "undefined symbol: helper" "libother.a(gfx942.o) defines it for gfx942"
link main.o helper.o --no-such-flag; want_failure; want_named "unknown option --no-such-flag"
link -r main.o; want_ok; mv out partial; link partial libplain.a; want_ok; want_mark 5a17c0d1
amd_cc -flto -c spare.c
link --lto-emit-asm spare.o; want_ok; want grep -F .amdhsa_kernel out
link --lto-emit-llvm spare.o; want_ok; llvm-dis out -o out.ll
CPU=gfx11-generic amd_cc -mcode-object-version=6 -flto -c main.c helper.c; ARCH=gfx1100 link main.o helper.o; want_ok
invoke inspect out; want_named "targets: gfx1100"
