# Guard against too much strictness: nvcc runs nvlink on links with no device code at all, and
# that succeed.
# needs: llvm
clang -c host.c -o host.o
link --register-link-binaries=reg.c host.o
[ "$RC" = 0 ] || wrong "link failed (exit $RC): $(first_line)"
[ -s reg.c ] || wrong "exit 0 but no registration file"
