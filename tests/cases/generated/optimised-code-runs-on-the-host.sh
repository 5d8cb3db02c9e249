# What LTO made of a generated program computes what the program does on the host. Each slice is
# compiled for the CPU by itself, as it is for the GPU.
# needs: llvm llvm-tools
# Between them these seeds have every feature of the generator, and -O0 and -g.
python3 "$PROGRAMS/build.py" --keep-sources --format lto programs 42 44 45 52
for program in programs/*; do
  cd "$WORK/$program" || exit
  link @link.rsp --lto-emit-llvm; want_ok; want python3 "$PROGRAMS/run_on_cpu.py" . out
  for division in "" --lto-partitions=1000; do
    rm -rf out.temps; link @link.rsp --save-temps $division; want_ok
    mapfile -t slices < <(find out.temps -name optimised.bc | sort)
    [ ${#slices[@]} -gt 0 ] || wrong "--save-temps kept no optimised.bc"
    want python3 "$PROGRAMS/run_on_cpu.py" . "${slices[@]}"
  done
  # Devirtualisation needs the whole program, and kernels that call through pointers merge.
  if ! grep -qE 'whole-program vtables|indirect calls in 100%' features; then want test ${#slices[@]} -gt 2; fi
done
