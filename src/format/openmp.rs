//! The names that clang and LLVM use for OpenMP, and what they assume beyond what the code shows.

/// Each kernel calls this first.
pub const KERNEL_START: &[u8] = b"__kmpc_target_init";

/// LLVM's OpenMP pass adds calls of these to a kernel, and gives up an optimisation without them.
pub const ADDED_CALLS: [&[u8]; 7] = [
    b"__kmpc_barrier_simple_generic",
    b"__kmpc_barrier_simple_spmd",
    b"__kmpc_get_hardware_num_threads_in_block",
    b"__kmpc_get_hardware_thread_id_in_block",
    b"__kmpc_get_warp_size",
    b"__kmpc_kernel_end_parallel",
    b"__kmpc_kernel_parallel",
];

/// The host runs a server beside each kernel of an image that has this variable. So LLVM's OpenMP
/// pass deletes it once nothing uses it, visible as it is.
pub const RPC_CLIENT: &[u8] = b"__llvm_rpc_client";

/// LLVM's OpenMP pass may move what these allocate to the stack.
pub const MOVABLE_ALLOCATORS: [&[u8]; 4] = [
    b"__kmpc_alloc_shared",
    b"malloc",
    b"calloc",
    b"aligned_alloc",
];

const KERNEL_PREFIX: &[u8] = b"__omp_offloading_";

pub fn is_runtime(name: &[u8]) -> bool {
    is_entry_point(name) || name.starts_with(b"omp_")
}

/// The compiler hands these the functions that it has outlined from a kernel. They call no others
/// by address, and keep none beyond that kernel's end.
pub fn is_entry_point(name: &[u8]) -> bool {
    name.starts_with(b"__kmpc_")
}

/// It runs a parallel region, and ends in the version of its parameters.
pub fn starts_region(name: &[u8]) -> bool {
    let version = name.strip_prefix(b"__kmpc_parallel_");
    version.is_some_and(|version| version.iter().all(u8::is_ascii_digit))
}

/// A kernel's name holds its source's device and inode, its function, and its line.
pub fn is_kernel_name(name: &[u8]) -> bool {
    name.starts_with(KERNEL_PREFIX)
}

/// The part of a kernel's name that stays when its file is saved anew, or its lines move.
pub fn lasting_part(name: &[u8]) -> &[u8] {
    let Some(rest) = name.strip_prefix(KERNEL_PREFIX) else {
        return name;
    };
    let function = rest.splitn(3, |byte| *byte == b'_').last().unwrap_or(rest);
    &function[..memchr::memmem::rfind(function, b"_l").unwrap_or(function.len())]
}
