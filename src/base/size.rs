//! Sizes as people write them.

use std::ffi::OsStr;

/// A number of bytes, with K, M, G or T for powers of 1024.
pub fn parse(value: &OsStr) -> Result<u64, String> {
    let value = value.to_string_lossy().to_ascii_uppercase();
    let value = value.trim_end_matches(['B', 'I']);
    let unit = ["K", "M", "G", "T"]
        .iter()
        .position(|unit| value.ends_with(unit));
    let (digits, factor) = match unit {
        Some(unit) => (&value[..value.len() - 1], 1024_u64.pow(unit as u32 + 1)),
        None => (value, 1),
    };
    let size = digits
        .parse::<u64>()
        .ok()
        .and_then(|size| size.checked_mul(factor));
    size.ok_or_else(|| "expected a size such as 500M or 8G".to_owned())
}
