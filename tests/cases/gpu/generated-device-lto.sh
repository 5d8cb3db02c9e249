# Generated CUDA programs compute on a GPU what they do on the host: under -dlto and from PTX, whole and divided.
# shellcheck shell=bash
# needs: gpu cuda>=12.9
set_up
want python3 "$PROGRAMS/device_lto.py" "$SETUP" programs {0..15}
want python3 "$PROGRAMS/device_lto.py" "$SETUP" programs --ptx {16..19}
