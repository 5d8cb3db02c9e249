# Bitcode without a symbol table, or without a data layout, is extracted and linked.
# needs: llvm
{ echo '__asm__("// assembly");'; cat helper.c; } >assembly.c; bitcode main.c assembly.c
llvm-as -o bare.bc <<<'target triple = "nvptx64-nvidia-cuda"
define i32 @helper(i32 %x) { %y = xor i32 %x, 1511506129
  ret i32 %y }'
for member in assembly bare; do
  llvm-ar qcS lib$member.a $member.bc
  link main.bc lib$member.a; want_ok; want_mark 5a17c0d1
done
