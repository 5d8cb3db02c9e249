# Generated CUDA programs are divided, and link. gpu/generated-device-lto runs them.
# shellcheck shell=bash
# needs: cuda>=12.9
set_up
want python3 "$PROGRAMS/device_lto.py" "$SETUP" programs --link-only --jobs 1 0 2 6
