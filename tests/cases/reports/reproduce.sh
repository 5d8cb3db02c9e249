# A --reproduce archive relinks to the same bytes elsewhere, with the originals gone.
# needs: llvm
mkdir -p "from here/lib" elsewhere; bitcode main.c; cubin helper.c; ptx spare.c; mv main.bc helper.cubin spare.ptx "from here"
(cd "from here"; llvm-ar qcT lib/libh.a helper.cubin; echo "-Llib -lh --whole-archive ../from\\ here/spare.ptx" >more
  "$LINKER" main.bc @more -O1 -o ../out --reproduce=../bug.tar)
rm -r "from here"; tar -xf bug.tar -C elsewhere
(cd elsewhere/bug; "$LINKER" --no-cache @response.txt); want cmp out elsewhere/bug/out
