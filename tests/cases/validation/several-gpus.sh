# A GPU that is taken or too small leaves the image to the next. Managed variables need not fit any.
module small.ptx <<<'.visible .entry entry(.param .f32 x) { ret; }'
module large.ptx <<<'.visible .global .b8 table[3000000000]; .visible .entry entry() { ret; }'
module managed.ptx <<<'.visible .global .attribute(.managed) .b8 table[3000000000]; .visible .entry entry() { ret; }'
stand_in_driver mixed -DGIBIBYTES=0,2,8
link --validate=device large.ptx; want_silence
invoke validate --validate=device out; want_named "loads on stand-in 2"
link --validate=device small.ptx; want_silence
invoke run out 7.0; want_silence; want grep -qx "launched with 7" contexts
stand_in_driver small -DGIBIBYTES=1,2
link large.ptx; want_failure; want_named "stand-in 1 has" "the largest is table"
link managed.ptx; want_silence
stand_in_driver taken -DGIBIBYTES=0,0
link --validate=device small.ptx; want_failure; want_named "cannot check" "stand-in 0" "stand-in 1"
