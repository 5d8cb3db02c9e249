# If no input has code for -arch, the link fails and names an input, instead of writing an image
# with no kernels.
# needs: llvm
fat main.cu helper.cu
ARCH=sm_80 link main.o helper.o
want_failure "no input has sm_80 code (the image has no kernel)"; want_named main.o
