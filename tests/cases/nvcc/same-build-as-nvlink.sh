# Of an object's builds, the one that nvlink would take is linked: the newest, even if that is PTX.
# nvlink 13.0 also takes an sm_90a build for sm_90, which later ones do not. We follow those.
# needs: new-cuda
export CUDA_PATH=$NEW_CUDA_PATH PATH=$NEW_CUDA_PATH/bin:$PATH
put empty.cu <<<'__device__ int unused;'; fat empty.cu
RANDOM=3; compared=0 archs=(80 86 89 90 90a 100 100a 100f 103 103a 103f)
for arch in "${archs[@]}"; do
  for kind in elf ptx; do printf '.version 8.8\n.target sm_%s\n.address_size 64\n.visible .global .u32 from_%s_%s = 1;\n' $arch $kind $arch >$arch.$kind.ptx; done
  ptxas -c -arch sm_$arch $arch.elf.ptx -o $arch.elf; mv $arch.ptx.ptx $arch.ptx
done
for _ in $(seq 20); do
  builds=()
  for file in *.elf *.ptx; do
    [[ $file = *.elf.ptx || $((RANDOM % 3)) != 0 ]] || builds+=("--image3=kind=${file#*.},sm=${file%.*},file=$file")
  done
  fatbinary -64 --create builds --cmdline=--compile-only --device-c "${builds[@]}"
  objcopy --update-section __nv_relfatbin=builds empty.o built.o
  for ARCH in sm_89 sm_90 sm_103 sm_103a; do
    nvlink -arch $ARCH --ignore-host-info built.o -o expected 2>/dev/null
    chosen=$(symbols expected | grep '^from_') || continue
    link --ignore-host-info built.o; want_silence; want test "$(symbols | grep '^from_')" = "$chosen"; compared=$((compared + 1))
  done
done
want test $compared -ge 60
