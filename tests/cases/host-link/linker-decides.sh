# Where linkers differ on which member defines a symbol, the program gets the real linker's choice.
# shellcheck shell=bash
# needs: llvm ld.gold mold
. "$TESTDATA/host-link/lib.sh"
put use.c <<<'int which(void); int use(void) { return which(); }'
put first.c <<<'int use(void); int main(void) { return use(); }'
put early.cu <<<'__global__ void early() {} extern "C" int which() { early<<<1, 1>>>(); return 11; }'
put late.c <<<'int which(void) { return 22; }'
gcc -fPIC -c first.c use.c late.c; fat early.cu
for name in early use late; do archive "lib$name.a" $name.o; done
device_link early.o -o link.o; archive liblink.a link.o
gcc -shared late.o -o libshared.so.1; echo "INPUT($WORK/libshared.so.1)" >libscript.so

same_as_alone() {
  g++ "$@" liblink.a "${RUNTIME[@]}" -o peer; attempt ./peer; local expected=$RC
  host_link "$@"; want_silence; attempt ./out; want test "$RC" = "$expected"
}
for linker in "${LINKERS[@]}"; do
  same_as_alone -fuse-ld="$linker" first.o libearly.a libuse.a liblate.a
  same_as_alone -fuse-ld="$linker" first.o use.o -L. -lscript -learly
  # Under nvcc, archives may be out of order, since its device link brings in every member.
  host_link -fuse-ld="$linker" first.o libearly.a libuse.a; want_silence; attempt ./out; want test "$RC" = 11
done

# One source built in two ways has one module id. The image has the code of the one that is taken.
put variant.cu <<<'__global__ void marked(int *p) { *p = MARK; } extern "C" int which() { return MARK & 0xff; }'
for mark in 5a17c0d1 5a17c0d2; do nvcc -arch="$ARCH" -DMARK=0x$mark -dc variant.cu; archive lib$mark.a variant.o; done
host_link -fuse-ld=bfd first.o lib5a17c0d1.a libuse.a lib5a17c0d2.a; want_silence
attempt ./out; want test "$RC" = $((0xd2)); want_mark 5a17c0d2; want_no_mark 5a17c0d1
