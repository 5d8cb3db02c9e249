# The diamond computes rightly by both routes.
# needs: gpu cmake ninja
set_up; . "$TESTDATA/diamond/build.sh"
for route in cuda cuda-host-link; do diamond cmake Ninja $route; attempt build/app; want_success; want_named "result 16, calls 3"; done
