; What a vtable holds in place of a pure or deleted function. It names no processor, and so fits all.
;
; Building offload-link needs no LLVM, so the bitcode is kept beside this. The oldest supported LLVM
; has to write it: llvm-as-19 <virtual-amdgpu.ll >virtual-amdgpu.bc
target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

define weak hidden void @__cxa_pure_virtual() noreturn nounwind {
  call void @llvm.trap()
  unreachable
}

define weak hidden void @__cxa_deleted_virtual() noreturn nounwind {
  call void @llvm.trap()
  unreachable
}

declare void @llvm.trap()
