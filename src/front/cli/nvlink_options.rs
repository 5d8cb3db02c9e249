//! Forwards the options that the table lacks, and the user's nvlink knows.

use super::{Options, Word};
use crate::base::error::{IoContext, Result, fail};
use crate::exec::tools::NvlinkOption;
use crate::exec::tools::cuda::Toolkit;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Returns whether nvlink knows `word`. Its value is taken from `rest`, unless it is joined.
pub fn forward<'a>(
    options: &mut Options,
    toolkit: &Toolkit,
    word: &'a OsStr,
    rest: &mut impl Iterator<Item = &'a OsStr>,
) -> Result<bool> {
    let mut halves = word.as_bytes().splitn(2, |byte| *byte == b'=');
    let Ok(name) = str::from_utf8(halves.next().unwrap_or_default()) else {
        return Ok(false);
    };
    let kind = toolkit.option(name);
    if kind == NvlinkOption::Unknown {
        return Ok(false);
    }
    options.replay.push(Word::Text(word.into()));
    let forwarded = &mut options.backend.forwarded.nvlink;
    if kind == NvlinkOption::Flag {
        forwarded.push(word.into());
        return Ok(true);
    }
    let mut value = halves.next().map(OsStr::from_bytes);
    if value.is_none() {
        value = rest.next();
        options
            .replay
            .extend(value.map(OsString::from).map(Word::Text));
    }
    let Some(value) = value else {
        return fail(format_args!("{name} needs a value"));
    };
    forwarded.extend([name.into(), from_anywhere(value, kind)?]);
    Ok(true)
}

/// nvlink runs in another directory.
fn from_anywhere(value: &OsStr, kind: NvlinkOption) -> Result<OsString> {
    let path = Path::new(value);
    let is_path = kind == NvlinkOption::File || value.as_bytes().contains(&b'/') || path.is_file();
    if !is_path || value == "-" {
        return Ok(value.into());
    }
    Ok(std::path::absolute(path).cannot("use", path)?.into())
}
