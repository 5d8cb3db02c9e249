# A toolkit's stubs directory in LD_LIBRARY_PATH does not hide the driver.
module main.ptx <<<'.visible .entry entry() { ret; }'
stand_in_driver stubs -DINIT_RESULT=34; ln -s libcuda.so.1 stubs/libcuda.so
stand_in_driver driver
LD_LIBRARY_PATH=$WORK/stubs:$WORK/driver link --validate=device main.ptx; want_silence; want test -s contexts
