# SPIR-V modules are extracted from archives, standalone and behind clang.
# needs: llvm spirv-link llvm>=20
put main.cl <<<'int helper(int); kernel void entry(global int *p) { p[get_global_id(0)] = helper(*p); }'
put unused.cl <<<'int nowhere(int); kernel void unused(global int *p) { *p = nowhere(*p); }'; cp helper.c helper.cl
for name in main helper unused; do clang --target=spirv64 -O1 -c $name.cl -o $name.o; done; llvm-ar qcS libh.a unused.o helper.o
invoke main.o libh.a -o out; want_silence; want_mark 5a17c0d1; spirv-val out
invoke inspect out; want_named entry; want_unnamed unused
invoke main.o -o out; want_failure; want_named "undefined symbol: helper" "referenced by main.o"
invoke -r main.o -o partial; want_success; invoke partial libh.a -o out; want_ok
invoke libh.a -o out; want_ok; spirv-val out
set_up; rm out; attempt clang --target=spirv64 -B"$SETUP/bin" -O1 main.cl libh.a -o out; want_ok; want_mark 5a17c0d1
