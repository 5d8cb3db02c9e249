# Each target goes to a toolkit that has it. One that none has is explained, or skipped on request.
# needs: old-cuda cuda>=13.0
ARCH=sm_70 module kernel.ptx <<<'.visible .entry kernel() { ret; }'
invoke --offload-arch=sm_70,sm_90 --cuda-path="$CUDA_PATH" --cuda-path="$OLD_CUDA_PATH" kernel.ptx -o out; want_silence
want grep -a "release $(cuda_version)" out.sm_90; invoke inspect out.sm_70; want_named "targets: sm_70"
PATH=$PATH:$OLD_CUDA_PATH/bin invoke --offload-arch=sm_70,sm_90 --fatbin kernel.ptx -o out; want_silence
invoke inspect out; want_named "targets: sm_70, sm_90"
only_new=(--cuda-path="$CUDA_PATH" kernel.ptx -o out)
invoke --offload-arch=sm_70,sm_90 "${only_new[@]}"; want_failure; want_named "supports sm_70" "CUDA $(cuda_version)"
invoke --offload-arch=sm_70,sm_90 --skip-unsupported-arch "${only_new[@]}"; want_success; want_named "skipping sm_70"
want test -e out.sm_90; want test ! -e out.sm_70
invoke --offload-arch=sm_70 --skip-unsupported-arch "${only_new[@]}"; want_failure
