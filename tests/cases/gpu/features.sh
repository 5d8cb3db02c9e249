# Managed variables, function pointers, dynamic parallelism, -dlto, PTX and a shared library compute rightly by both routes.
# needs: gpu
. "$TESTDATA/features/build.sh"
for program in "${PROGRAMS[@]}"; do attempt ./$program; want_success; want_named "result 17"; done
