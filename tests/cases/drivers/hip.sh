# Both of clang's drivers link HIP from a static library, beside objects of g++ and gfortran, and for
# two architectures.
# needs: llvm llvm-tools llvm>=22 rocm gfortran
SETUP="$WORK/set up"; set_up; cp -r "$TESTDATA/hip" project; cd project || exit
g++ -fPIC -c host.cpp; gfortran -fPIC -c solver.f90
for driver in --no-offload-new-driver --offload-new-driver; do
  hip=(clang++ "$driver" --rocm-path="$ROCM_PATH" -nogpuinc -nogpulib --hip-version=6.3 "--offload-arch=gfx90a,gfx1100" -fgpu-rdc -fPIC -O2 -w)
  "${hip[@]}" -c main.hip scale.hip; rm -f libscale.a; archive libscale.a scale.o
  OFFLOAD_LINK_FLAGS=--time attempt "${hip[@]}" --config="$SETUP/clang.cfg" --hip-link -flto-partitions=1000 \
    main.o host.o solver.o -L. -lscale -L"$ROCM_PATH/lib" -Wl,--allow-shlib-undefined -o out
  want_ok; want_unnamed "not divided"; want test "$(grep -c '^slice.*kernel entry' log)" = 2
  want_mark 5a17c0d1; want_defined solve_
done
