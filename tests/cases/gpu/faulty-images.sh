# Good images load, and each fault that the driver can detect is refused with its reason.
# needs: gpu
module good.ptx <<<'.visible .entry good() { ret; }'
module syscall.ptx <<<'.extern .func __cuda_syscall_x(); .visible .entry caller() { call __cuda_syscall_x, (); ret; }'
module huge.ptx <<<'.visible .global .b8 huge[274877906944]; .visible .entry user() { st.global.u8 [huge], 1; ret; }'
link --validate=device good.ptx; want_silence; cp out good
link syscall.ptx; want_failure; want_named "kernel caller" NOT_FOUND __cuda_syscall_x
link --validate=static syscall.ptx; want_ok
link huge.ptx; want_failure; want_named "the largest is huge"
invoke validate --validate=device good; want_named "loads on"
ARCH=sm_80 module old.ptx <<<'.visible .entry old() { ret; }'
ARCH=sm_80 link old.ptx; want_silence
ARCH=sm_80 link --validate=device old.ptx; want_failure; want_named "no visible GPU runs sm_80"
head -c 1500 good >cut; invoke validate --validate=device cut; want_failure
nvcc -arch=$ARCH -rdc=true -cubin main.cu; invoke validate --validate=device main.cubin; want_failure
CUDA_VISIBLE_DEVICES= link syscall.ptx; want_silence
