# Extracting more members than fit on a command line works. A small stack limit shrinks the
# allowed line to 128 KiB so the case stays tiny.
# needs: llvm
put filler.c <<'EOF'
typedef int nothing;
EOF
cubin main.c helper.c filler.c; stem=$(printf "m%.0s" $(seq 200)); mkdir m
for i in $(seq 700); do ln filler.cubin "m/$stem$i.cubin"; done
archive libbig.a m/*.cubin helper.cubin
ulimit -s 512
link main.cubin --whole-archive libbig.a --no-whole-archive
want_ok; want_defined entry; want_mark 5a17c0d1 "the body of helper"
