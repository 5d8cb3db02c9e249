# Device code of a kind that cannot be linked is an error that names the file, and is never left out.
# shellcheck shell=bash
# needs: llvm llvm>=22 llvm-tools
module good.ptx <<<'.visible .entry good() { ret; }'
refuses() { link good.ptx "$1"; want_failure "$1 cannot be linked"; want_named "$@"; }
poke() { printf '%b' "$3" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none; }

for triple in nvptx-nvidia-cuda r600 spir64; do clang --target=$triple -w -emit-llvm -c helper.c -o $triple.bc; done
refuses nvptx-nvidia-cuda.bc 32-bit; refuses r600.bc r600; refuses spir64.bc spir64
llvm-as -o no-triple.bc <<<'define ptx_kernel void @entry() { ret void }'; refuses no-triple.bc triple
sed 's/size 64/size 32/; s/good/narrow/' good.ptx >narrow.ptx; refuses narrow.ptx 32-bit
cubin helper.c; cp helper.cubin narrow.cubin; poke narrow.cubin 4 '\x01'; refuses narrow.cubin 32-bit
bitcode helper.c spare.c; cat helper.bc spare.bc >two.bc; refuses two.bc
llvm-cat -b helper.bc spare.bc -o several.bc; refuses several.bc "several modules"

nvcc -arch="$ARCH" -rdc=true -fatbin helper.cu -o unknown.fatbin; poke unknown.fatbin 16 '\x00\x40'
refuses unknown.fatbin "kind 0x4000"
fat helper.cu; objcopy --update-section __nv_relfatbin=unknown.fatbin helper.o unknown.o
archive libunknown.a unknown.o; refuses libunknown.a "(unknown.o)"

archive image.a helper.cubin; clang -c host.c -o host.o
for image in image.a host.o; do
  llvm-offload-binary --image=file=$image,triple=nvptx64-nvidia-cuda,kind=openmp -o unknown.offload; refuses unknown.offload
  clang-offload-bundler -type=bc -targets=host-x86_64-unknown-linux-gnu-,openmp-nvptx64-nvidia-cuda- \
    -input=host.o -input=$image -output=unknown.bundle
  refuses unknown.bundle
done
llvm-offload-binary --image=file=helper.bc,triple=nvptx64-nvidia-cuda,arch="$ARCH",kind=openmp -o helper.offload
clang --target=i686-linux-gnu -Xclang -fembed-offload-object=helper.offload -c host.c -o narrow.o; refuses narrow.o 64-bit

# An image for a CPU is none of a GPU link's business.
llvm-offload-binary --image=file=host.o,triple=x86_64-unknown-linux-gnu,kind=openmp -o cpu.offload
link good.ptx cpu.offload; want_ok
