# The diamond builds for two architectures by both routes, with CMake 3.25 and the newest.
# needs: cmake new-cmake ninja make
SETUP="$WORK/set up"; set_up; . "$TESTDATA/diamond/build.sh"
diamond cmake "Unix Makefiles" cuda; want test -n "$(find build -name 'cmake_device_link*')"
diamond cmake Ninja cuda-host-link; want test -z "$(find build -name 'cmake_device_link*')"
diamond "$NEW_CMAKE" Ninja cuda
diamond "$NEW_CMAKE" "Unix Makefiles" cuda-host-link
