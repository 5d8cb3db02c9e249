# What a driver older than the toolkit cannot load is not the image's fault. What it loads counts.
# needs: old-cuda
use_cuda "$OLD_CUDA_PATH"
for name in good unloadable; do module $name.ptx <<<".visible .entry $name() { ret; }"; done
stand_in_driver older-minor -DVERSION=12020
link unloadable.ptx; want_silence
link --validate=device unloadable.ptx; want_failure; want_named "cannot check" "CUDA 12.2, is older"
link --validate=device good.ptx; want_silence
stand_in_driver older-major -DVERSION=11080
link --validate=device good.ptx; want_failure; want_named "CUDA 11.8, is older"
stand_in_driver same -DVERSION=12090
link unloadable.ptx; want_failure; want_named "does not load"
