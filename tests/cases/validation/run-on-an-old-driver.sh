# Before CUDA 12.4 a driver cannot tell a kernel's parameters, so they are read from the image.
stand_in_driver driver
module main.ptx <<<'.visible .entry entry(.param .f32 x, .param .u8 y) { ret; } .visible .entry wide(.param .b8 z[16]) { ret; }'
link main.ptx; want_silence
invoke run out entry 42.0 1; want_silence; want grep -qx "launched with 42" contexts
invoke run out entry 42.0; want_failure; want_named "has 2 parameters, and got 1"
invoke run out wide 1; want_failure; want_named "each parameter takes a number"
