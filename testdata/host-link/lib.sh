# Sourced by the cases in which we are the host linker.
# shellcheck shell=bash
set_up
cp "$TESTDATA"/host-link/*.{c,cu} .
gcc -w -shared -fPIC runtime.c -o libcudart-stub.so
gcc -fPIC -c app.c
RUNTIME=("$WORK/libcudart-stub.so")
# shellcheck disable=SC2034
LINKERS=(bfd gold lld mold)

# Takes g++'s arguments, and writes ./out.
host_link() { rm -f out; attempt g++ -B"$SETUP/host" "$@" "${RUNTIME[@]}" -o out; }
device_link() { nvcc -arch="$ARCH" -Xcompiler -fPIC -dlink "$@"; }
gencode() { local number; for number; do echo "-gencode=arch=compute_$number,code=sm_$number"; done; }
# Runs a program, by default the one that was just linked.
run_program() { want_success; attempt "${1:-./out}"; want_success; }
want_launch() { run_program ./out; want_named "launched ${1:-entry}"; }
# Prints "ARCH FUNCTION REGISTERS" for the linked images of a file, without the code of its objects.
functions() {
  objcopy -O binary --only-section=.nv_fatbin "${1:-out}" image.fatbin
  cuobjdump -res-usage image.fatbin |
    awk '/^arch =/ { arch = $3 } /Function/ { name = $2; getline; print arch, substr(name, 1, length(name) - 1), substr($1, 5) }'
}
has_function() { functions "${3:-out}" | grep "^$1 $2 " >/dev/null; }
registers() { functions "${2:-out}" | awk -v name="$1" '$2 == name { print $3 }'; }
