# Generated programs with indirect calls and LDS, divided as finely as can be, compute in an emulator
# what they do on the host.
# needs: llvm llvm-tools llvm>=22 tinygrad
python3 "$PROGRAMS/build.py" programs --arch gfx1100 0 1
python3 "$PROGRAMS/build.py" programs --arch gfx942 4 6
attempt python3 "$PROGRAMS/run_in_emulator.py" programs/*
want_success; want_named "4 of 4 images"; want_unnamed "not divided"
