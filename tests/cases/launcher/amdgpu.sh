# AMDGPU's code generation is heavy although its bitcode is small, and is sent too.
# needs: llvm llvm-tools
# shellcheck shell=bash disable=SC2016
busy 8 1000 'KERNEL void heavy@N@(unsigned *p) { unsigned x = *p; @WORK@ *p = x; }' >heavy.c
amd_cc -flto -c heavy.c -o heavy.bc; ARCH=gfx90a
link --no-cache heavy.bc; mv out expected
script launcher <<<'echo "${3##*-}" >>sent; exec "$@"'
link --no-cache --launcher=./launcher --time heavy.bc; want_ok; want cmp out expected
want test "$(grep -c 'LLVM\|codegen' sent)" = $(($(runs LLVM) + $(runs 'LLVM codegen')))
want not grep 'summary\|lld' sent
