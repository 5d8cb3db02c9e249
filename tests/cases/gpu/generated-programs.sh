# Generated programs compute on a GPU what they do on the host, in every format, whole and divided.
# needs: gpu llvm
python3 "$PROGRAMS/build.py" programs {0..9}
want python3 "$PROGRAMS/run_on_gpu.py" programs/*
