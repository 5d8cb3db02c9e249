//! The routines that the driver supplies at load time, and nvlink leaves undefined.
//!
//! Resolution needs these before any tool has run. A name that a later release adds is resolved like
//! any other, and if it stays undefined in the image, the toolkit is asked about it.

/// Each group is under the first release in which it was seen; 118 is CUDA 11.8.
/// `tests/oracles.rs` checks this against each release up to 13.5.
pub const DRIVER_ROUTINES: [(u32, &[&str]); 4] = [
    (
        118,
        &[
            "vprintf",
            "vfprintf",
            "malloc",
            "free",
            "__assertfail",
            "__profile",
            "cnpCtxSynchronize",
            "cnpFuncGetAttribute",
            "cnpSetLastError",
            "cnpDeviceGetAttribute",
            "cnpDeviceGetName",
            "cnpDeviceGetTotalMem",
            "cnpEventCreate",
            "cnpEventDestroy",
            "cnpEventRecord",
            "cnpStreamCreate",
            "cnpStreamDestroy",
            "cnpStreamWaitEvent",
            "cnpLaunchDevice",
            "cnpLaunchDeviceV2",
            "cnpGetCacheConfig",
            "cnpGetDevice",
            "cnpGetDeviceCount",
            "cnpGetLastError",
            "cnpGetLimit",
            "cnpGetParameterBuffer",
            "cnpGetParameterBufferV2",
            "cnpGetSharedMemConfig",
        ],
    ),
    (120, &["cudaGraphLaunch"]),
    (
        124,
        &[
            "cudaGraphSetConditional",
            "cudaGraphKernelNodeSetParam",
            "cudaGraphKernelNodeSetGridDim",
            "cudaGraphKernelNodeSetEnabled",
            "cudaGraphKernelNodeUpdatesApply",
        ],
    ),
    (
        135,
        &[
            "cudaDeviceMemcpyAsync",
            "cudaDeviceMemcpyBatchAsync",
            "cudaFabricOpErrorStatusCount",
            "cudaFabricOpErrorStatusGet",
            "cudaResizeSharedMemory",
            "cudaSubgridScheduleManageWarpSpecializedWorkspaceAndDependencies",
            "cudaSubgridSynchronousWorkspaceAdvanceWorkset",
            "cudaSubgridSynchronousWorkspaceCompleteAndFetchWorkItem",
            "cudaSubgridSynchronousWorkspaceGetWorksetUserData",
            "cudaSubgridSynchronousWorkspaceInitialize",
            "cudaSubgridWarpSpecializedWorkspaceAdvanceWorkset",
            "cudaSubgridWarpSpecializedWorkspaceCompleteWorkItem",
            "cudaSubgridWarpSpecializedWorkspaceFetchWorkItem",
            "cudaSubgridWarpSpecializedWorkspaceGetWorksetUserData",
            "cudaSubgridWarpSpecializedWorkspaceInitialize",
            "cudaSubgridWarpSpecializedWorkspaceWaitOnWorkItemDependencies",
        ],
    ),
];

pub fn is_driver_symbol(name: &[u8]) -> bool {
    let mut routines = DRIVER_ROUTINES.iter().flat_map(|(_, names)| *names);
    name.starts_with(b"__cuda_syscall") || routines.any(|routine| routine.as_bytes() == name)
}
