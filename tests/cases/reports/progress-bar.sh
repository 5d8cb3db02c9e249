# A link that takes more than two seconds shows a bar, on a terminal only.
# needs: llvm script
ptx spare.c; script slow/ptxas <<<"[ \$1 = --version ] || sleep \$PAUSE; exec $CUDA_PATH/bin/ptxas \"\$@\""
on_terminal() { attempt env TERM=xterm script -qec "stty cols 80; '$LINKER' --no-cache --ptxas-path=slow spare.ptx" /dev/null; }
PAUSE=2.6 on_terminal; want_named "0/1 jobs"
PAUSE=0.3 on_terminal; want_silence
PAUSE=2.6 link --no-cache --ptxas-path=slow spare.ptx; want_silence
