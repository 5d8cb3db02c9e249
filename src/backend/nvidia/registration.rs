//! The list of objects that the host registers, which nvcc compiles into the device-link object.

use crate::base::error::Result;
use crate::exec::output;
use crate::format::nvcc::is_device_runtime;
use foldhash::HashSet;
use std::collections::BTreeSet;
use std::path::Path;

const LINE_START: &str = "DEFINE_REGISTER_FUNC(";

pub fn ids(list: &[u8]) -> Vec<&str> {
    let lines = std::str::from_utf8(list).unwrap_or_default().lines();
    lines
        .filter_map(|line| line.strip_prefix(LINE_START)?.strip_suffix(')'))
        .collect()
}

/// nvlink's list, with the objects that it has not seen. It also lists each raw cubin, under an id
/// made from its path, which no host object has.
pub fn of_host_objects<'a>(
    unseen: impl Iterator<Item = &'a [u8]>,
    list: &'a [u8],
    is_host_object: impl Fn(&[u8]) -> bool,
) -> Vec<u8> {
    let seen = ids(list).into_iter();
    let seen = seen.filter(|id| is_host_object(id.as_bytes()) || is_device_runtime(id));
    let mut ids: Vec<_> = unseen
        .map(String::from_utf8_lossy)
        .chain(seen.map(Into::into))
        .collect();
    // Each shard of an object's PTX has brought up its id.
    let mut listed = HashSet::default();
    ids.retain(|id| listed.insert(id.clone()));
    let head = format!("#define NUM_PRELINKED_OBJECTS {}\n", ids.len());
    let lines = ids.iter().map(|id| format!("{LINE_START}{id})\n"));
    String::from_iter([head].into_iter().chain(lines)).into_bytes()
}

/// nvcc links each architecture with the same file. If an earlier one needed the device runtime
/// and this one does not, the earlier list must stay.
pub fn write(path: &Path, list: &[u8]) -> Result<()> {
    let earlier = path
        .is_file()
        .then(|| std::fs::read(path).ok())
        .flatten()
        .unwrap_or_default();
    let (runtime, others): (BTreeSet<&str>, BTreeSet<&str>) = ids(&earlier)
        .into_iter()
        .partition(|id| is_device_runtime(id));
    // Their order depends on whether LTO-IR was divided.
    if !runtime.is_empty() && others == BTreeSet::from_iter(ids(list)) {
        Ok(())
    } else {
        output::write(path, output::PLAIN, list)
    }
}
