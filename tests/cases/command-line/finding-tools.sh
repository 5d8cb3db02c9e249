# The toolkit is found by each documented route, and is never ourselves.
nvcc -arch=$ARCH -rdc=true -ptx main.cu helper.cu
mkdir -p links copies venv/lib/python3.12/site-packages/nvidia empty
ln -s "$LINKER" links/nvlink; cp "$LINKER" copies/nvlink; ln -s "$CUDA_PATH" venv/lib/python3.12/site-packages/nvidia/cu13
bare() { rm -f out; attempt env -i TMPDIR="$TMPDIR" "${@:2}" -v -o out main.ptx helper.ptx; want_ok; want_named "$1"; }
real=$(realpath "$CUDA_PATH")/bin/ptxas
bare "$real" "$LINKER" --cuda-path="$CUDA_PATH"
bare "$real" CUDA_PATH="$CUDA_PATH" "$LINKER"
bare "$real" PATH="$WORK/links:$WORK/copies:$CUDA_PATH/bin" links/nvlink
bare "$real" CUDA_PATH="$CUDA_PATH" "$LINKER" --nvlink-path=links/nvlink
[ -e /usr/local/cuda ] || bare "$real" VIRTUAL_ENV="$WORK/venv" "$LINKER"
script loop/nvlink <<<"exec '$LINKER' --nvlink-path=\"\$0\" \"\$@\""
link --nvlink-path=loop main.ptx helper.ptx; want_failure; want_named "leads back to offload-link"
link --cuda-path=nowhere main.ptx; want_failure; want_named nowhere
ARCH=sm_30 link --cuda-path="$CUDA_PATH"; want_failure; want_named sm_30 "CUDA $(cuda_version)" sm_75 sm_90
