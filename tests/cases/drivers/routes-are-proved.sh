# setup and doctor link through each route, and say which one does not lead to us.
# needs: llvm llvm-tools
cp "$LINKER" offload-link
attempt ./offload-link setup setup; want_success; want_unnamed warning
want_named "proved: clang for NVPTX, nvcc, clang for AMDGPU, cc -B host"
invoke doctor setup; want_success; want test "$(grep -c 'links through offload-link' log)" = 4
# With the program gone, clang and cc fall back on their own linkers without a word.
rm offload-link; invoke doctor setup; want_failure; want_named "run setup again"
want test "$(grep -c 'does not link through offload-link' log)" = 4
invoke doctor tmp; want_failure; want_named "not written by"

# This nvcc hides where the real one is, and so goes on running NVIDIA's nvlink.
mkdir -p usr/bin; for tool in nvlink ptxas; do cp -L "$CUDA_PATH/bin/$tool" usr/bin/; done
script usr/bin/nvcc <<<"[ \"\$1\" = --dryrun ] || exec '$CUDA_PATH/bin/nvcc' \"\$@\""
invoke setup setup --cuda-path usr; want_success; want_named "nvcc does not link through offload-link"
want not grep -q '^nvcc:' log
# This one is seen through, and adds an option that would be lost.
script usr/bin/nvcc <<<"exec '$CUDA_PATH/bin/nvcc' -lineinfo \"\$@\""
invoke setup setup --cuda-path usr; want_success; want_named "does more than run" NVCC_PREPEND_FLAGS; want grep -q '^nvcc:' log
