source_filename = "seed.c"
target datalayout = "e-i64:64-i128:128-v16:16-v32:32-n16:32:64"
target triple = "nvptx64-nvidia-cuda"

%struct.pair = type { i32, ptr }
%struct.outer = type { %struct.pair, [2 x i8] }

$weak = comdat any

@table = internal addrspace(1) global %struct.outer { %struct.pair { i32 1, ptr @weak }, [2 x i8] c"@\00" }, align 8, !dbg !6
@"odd name" = external addrspace(3) global [0 x i8], align 16
@llvm.used = appending global [1 x ptr] [ptr @weak], section "llvm.metadata"
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @weak, ptr null }]

@other = alias void (), ptr @weak

define linkonce_odr void @weak() #0 comdat {
  call void asm sideeffect "mov.u64 %rd1, table;", ""()
  ret void
}

define ptx_kernel void @kernel(ptr noundef %0) #0 {
  %2 = load i32, ptr addrspace(1) @table, align 4, !alias.scope !2
  store i32 %2, ptr addrspace(3) @"odd name", align 4
  call void %0(ptr @other)
  call void @outside()
  ret void
}

declare extern_weak void @outside()

attributes #0 = { noinline "target-cpu"="sm_90" }

!llvm.dbg.cu = !{!0}
!nvvm.annotations = !{!1}

!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !5, emissionKind: FullDebug, enums: !2, globals: !7)
!1 = !{ptr @kernel, !"maxntidx", i32 64}
!2 = !{!3}
!3 = distinct !{!3, !4, !"__omp_offloading_1_2_f_l3: argument 0"}
!4 = distinct !{!4}
!5 = !DIFile(filename: "seed.c", directory: "")
!6 = !DIGlobalVariableExpression(var: !4, expr: !DIExpression())
!7 = !{!6}
