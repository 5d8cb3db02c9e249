# What build systems and distributions expect of a link: lasting dependencies, any CC, and hardening.
# shellcheck shell=bash
# needs: llvm ld.gold mold
. "$TESTDATA/host-link/lib.sh"
fat kernel.cu helper.cu; archive libhelper.a helper.o
mkdir "tmp/a b"
for real in "${LINKERS[@]}"; do
  TMPDIR="$WORK/run/../tmp/a b" host_link -fuse-ld="$real" app.o kernel.o libhelper.a -Wl,--dependency-file=link.d
  want_silence; want grep kernel.o link.d; want grep libhelper.a link.d
  while read -r file; do want test -e "$file"; done < <(tr -d ":\\\\" <link.d | xargs -n 1)
done

# A trial link leaves the real one's reports alone.
echo 'INPUT(libhelper.a)' >more.ld
host_link app.o kernel.o more.ld -Wl,--dependency-file=link.d,-Map=link.map; want_silence
want grep '^out:' link.d; want grep 'OUTPUT(out ' link.map

CC=nvcc attempt clang++ --ld-path="$LINKER" app.o kernel.o helper.o "${RUNTIME[@]}" -Wl,--no-cache -o out; want_launch

# The output has a property only if every object has it.
case $(uname -m) in
  x86_64) flag=-fcf-protection property=SHSTK ;;
  *) flag=-mbranch-protection=standard property=BTI ;;
esac
nvcc -arch="$ARCH" -Xcompiler -fPIC,$flag -dc kernel.cu helper.cu
host_link -shared -nostdlib kernel.o helper.o; want_silence
want grep $property <(readelf -n out); want grep 'GNU_STACK.* RW ' <(readelf -lW out)
