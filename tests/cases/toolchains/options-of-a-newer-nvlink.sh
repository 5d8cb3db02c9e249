# An option that only the user's nvlink knows reaches it, with its value. An older nvlink's refusal is ours.
# needs: new-cuda old-cuda
use_cuda "$NEW_CUDA_PATH"
put entry.cu <<<'extern "C" __global__ void entry() {} int main() { entry<<<1, 1>>>(); }'
nvcc -gencode 'arch=compute_90,code=[sm_90,lto_90]' -dc entry.cu; set_up
link -v -dlto --nvvm-latest entry.o -L"$CUDA_LIB" -lcudadevrt
want_ok; want_defined entry; want grep -q 'nvlink .*--nvvm-latest' log
attempt "$SETUP/cuda/bin/nvcc" -arch=$ARCH -v2 -dlink entry.o -o out; want_ok
link --nvvm-lastest entry.o; want_failure; want_named "unknown option" --nvvm-lastest
module main.ptx <<<'.func callee() { ret; } .visible .entry entry() { call callee; ret; }'
link --cuda-path="$OLD_CUDA_PATH" --nvvm-latest main.ptx; want_failure; want_named "unknown option"
# nvlink's help leaves this one out. Its value is no input, and a path counts from our directory.
link --dot-file graph.dot main.ptx; want_ok; want grep -q entry graph.dot
link main.ptx --dot-file; want_failure; want_named "--dot-file needs a value"
