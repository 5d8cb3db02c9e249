# -fuse-ld still chooses the real linker when -B puts us in front of it.
# needs: llvm
set_up; fat main.cu helper.cu; put app.cpp <<<'int main() {}'; g++ -c app.cpp
for linker in bfd:"GNU ld" lld:LLD; do
  attempt g++ -B"$SETUP/host" -fuse-ld="${linker%:*}" -Wl,--version; want_named "${linker#*:}"
  attempt g++ -B"$SETUP/host" -fuse-ld="${linker%:*}" -Wl,-v app.o main.o helper.o -L"$CUDA_LIB" -lcudart_static -ldl -lpthread -lrt -o out
  want_ok; want_named "${linker#*:}"; want_mark 5a17c0d1
done
attempt env PATH=/nowhere "$SETUP/host/ld.mold" app.o; want_failure; want_named "cannot find the host linker, ld.mold"
