# A small file that claims to unpack to a terabyte is refused at once, within little memory.
fat helper.cu; objcopy -O binary -j __nv_relfatbin helper.o bomb.fatbin
printf '\0\0\0\0\0\1\0\0' | dd of=bomb.fatbin bs=1 seek=72 conv=notrunc status=none
(ulimit -v 500000; link bomb.fatbin; want_failure; want_named bomb.fatbin limit)
cp helper.o 0.a
for depth in $(seq 12); do ar qcS $depth.a $((depth - 1)).a; done
link 12.a; want_failure; want_named 12.a nested
