# The --reproduce archives of release 0.1.0 still link.
# needs: llvm cuda>=13.0
# shellcheck shell=bash
tar -xOf "$TESTDATA/release-0.1.0/reproducers.tar.gz" | tar -x --ignore-zeros
repeats() { cd "$WORK/$1" || exit; invoke @response.txt; want_silence; want_defined entry helper; want_mark 5a17c0d1; }
repeats clang; want_defined spare
repeats nvcc; want test "$(grep -c DEFINE_REGISTER_FUNC registration.c)" = 2
repeats amdgpu; want_defined entry.kd
cd ../several || exit; invoke @response.sm_100.txt; want_silence; mv out.sm_100 out; want_defined entry helper
