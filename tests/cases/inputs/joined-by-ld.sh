# After ld -r, each of clang's units is linked in one of its builds, whatever targets the others have.
# shellcheck shell=bash
# needs: llvm llvm-tools
unit() {
  put "$1.cu" <<END
struct dim3 { unsigned x, y, z; };
extern "C" int cudaLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
extern "C" __attribute__((global)) void $1(int *p) { *p = 1; }
END
  clang -w -fgpu-rdc -nogpuinc -nogpulib --cuda-path="$CUDA_PATH" -O1 "${@:2}" -c "$1.cu" -o "$1.o"
}
for lto in -fno-offload-lto -foffload-lto; do
  cuda=(-x cuda --offload-new-driver "$lto")
  unit older "${cuda[@]}" --offload-arch=sm_80
  unit newer "${cuda[@]}" --offload-arch=sm_86,sm_90
  unit both "${cuda[@]}" --offload-arch=sm_80,sm_86
  ld -r older.o newer.o both.o -o joined.o
  ARCH=sm_86 link joined.o; want_silence; want_defined older newer both
done

hip=(-x hip --no-offload-new-driver)
unit first "${hip[@]}" --offload-arch=gfx90a,gfx1100
unit second "${hip[@]}" --offload-arch=gfx90a,gfx1100
unit third "${hip[@]}" --offload-arch=gfx90a
unit fourth "${hip[@]}" --offload-arch=gfx1100
ld -r first.o second.o -o joined.o
ARCH=gfx1100 link joined.o; want_silence; want_defined first second
ld -r first.o third.o second.o -o joined.o
ARCH=gfx90a link joined.o; want_silence; want_defined first second third
ld -r third.o fourth.o -o joined.o
ARCH=gfx90a link joined.o; want_failure "fourth has no code for gfx90a"; want_named joined.o

# Bare bundles, one after another.
bundle=(clang-offload-bundler -type=bc -targets=hip-amdgcn-amd-amdhsa--gfx90a)
for lto in -flto -fno-lto; do
  amd_cc $lto -c main.c helper.c
  "${bundle[@]}" -input=main.o -output=main.bundle; "${bundle[@]}" -compress -input=helper.o -output=helper.bundle
  cat main.bundle <(head -c 5 /dev/zero) helper.bundle >joined.bundle
  ARCH=gfx90a link joined.bundle; want_silence; want_defined entry
  for name in main helper; do
    echo "int host_$name;" | clang -x c -c - -o host.o
    clang-offload-bundler -type=o -targets=host-x86_64-unknown-linux-gnu,hip-amdgcn-amd-amdhsa--gfx90a \
      -input=host.o -input=$name.o -output=$name.fat
  done
  ld -r main.fat helper.fat -o joined.o
  ARCH=gfx90a link joined.o; want_silence; want_defined entry
done
