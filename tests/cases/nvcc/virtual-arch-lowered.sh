# An object built for an older virtual architecture lowers that of the whole image, and is named.
fat main.cu helper.cu; nvcc -gencode arch=compute_80,code=sm_90 -dc helper.cu -o older.o
link main.o older.o
want_ok; want_named "older.o was compiled for compute_80"
link main.o helper.o
want_silence
