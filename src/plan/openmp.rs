//! What LLVM assumes of OpenMP's device runtime, beyond what the code shows.

/// LLVM's OpenMP pass adds calls to these, and gives up an optimisation if their bodies are gone.
pub fn is_runtime(name: &[u8]) -> bool {
    name.starts_with(b"__kmpc_") || name.starts_with(b"omp_")
}
