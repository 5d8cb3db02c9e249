# A dry run names the steps and the chosen members, and touches nothing.
# needs: llvm
bitcode main.c; ptx helper.c spare.c; archive libh.a spare.ptx helper.ptx; echo old >out
invoke --dry-run -o out main.bc libh.a
want_success; want_named ptxas nvlink main.bc "libh.a(helper.ptx)"; want_unnamed spare
want test "$(cat out)" = old; want test ! -e cache; want_no_temporaries
