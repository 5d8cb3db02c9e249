# The emit modes and -r keep their exports, and remarks and pass options are honoured.
# needs: llvm llvm-tools
bitcode main.c helper.c
link --lto-emit-asm helper.bc; want_ok; want grep -F '.visible .func' out
link --lto-emit-llvm main.bc helper.bc; want_ok; llvm-dis out -o out.ll; want grep '^define.*@helper' out.ll
if cuda_since 13.0; then
  link -r helper.bc; want_ok; mv out helper.o
  link -r main.bc; want_ok; mv out main.o
  link main.o helper.o; want_ok; want_mark 5a17c0d1
fi
link main.bc helper.bc -plugin-opt=opt-remarks-filename=remarks.yaml; want_ok; want grep -r Inlined remarks.yaml*
link main.bc helper.bc -plugin-opt=O0; want_ok; want grep helper <(symbols)
link main.bc helper.bc -plugin-opt=-function-sections=1 -mllvm -fp-contract=fast; want_silence
link main.bc helper.bc -O3; want_ok; want not grep helper <(symbols)
link main.bc helper.bc --lto-newpm-passes=instcombine --lto-debug-pass-manager; want_ok; want_named InstCombinePass
