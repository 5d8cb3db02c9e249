# Harmless ELF linker flags that distribution LDFLAGS and rustc add are accepted.
# needs: llvm
cubin main.c helper.c; bad=
for flag in "-z relro" "-z now" --as-needed --gc-sections --build-id -O1 -Bstatic --no-undefined; do
  link $flag main.cubin helper.cubin
  [ "$RC" = 0 ] && defines entry || bad="$bad [$flag]"
done
[ -z "$bad" ] || wrong "not accepted:$bad"
