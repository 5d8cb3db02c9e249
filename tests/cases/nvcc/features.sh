# Programs with managed variables, function pointers, dynamic parallelism, -dlto, PTX and a shared
# library build by both routes, and start.
. "$TESTDATA/features/build.sh"
for program in "${PROGRAMS[@]}"; do
  CUDA_VISIBLE_DEVICES= attempt ./$program; want test "$RC" = 77
  [ $program = shared-host ] || { invoke inspect $program; want_named "linked cubin for sm_90" "parent()"; }
done
want grep cuda_device_runtime <(nm nested-host); want not grep cuda_device_runtime <(nm plain-host)
