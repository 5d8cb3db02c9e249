//! Reads the values of options.

use super::parser::State;
use super::{Emit, comma_list};
use crate::base::target::{Target, TargetId, Vendor};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

pub type Checked<T = ()> = Result<T, String>;

pub fn text(value: &OsStr) -> Checked<&str> {
    value.to_str().ok_or_else(|| "expected text".to_owned())
}

pub fn count(value: &OsStr) -> Checked<usize> {
    text(value)?
        .parse()
        .ok()
        .filter(|count| *count > 0)
        .ok_or_else(|| "expected a number above zero".to_owned())
}

pub fn choice<T: clap::ValueEnum>(value: &OsStr) -> Checked<T> {
    T::from_str(text(value)?, false).map_err(|_| {
        let names = T::value_variants()
            .iter()
            .filter_map(|variant| Some(variant.to_possible_value()?.get_name().to_owned()));
        format!("expected one of {}", crate::base::error::list(names))
    })
}

pub fn target(value: &OsStr) -> Checked<Target> {
    Target::parse(text(value)?)
        .ok_or_else(|| "expected an architecture such as sm_90, gfx90a or spirv64".to_owned())
}

pub fn level(value: &OsStr) -> Checked<u8> {
    match value.as_bytes() {
        [digit @ b'0'..=b'3'] => Ok(digit - b'0'),
        b"s" | b"z" => Ok(2),
        _ => Err("expected an optimisation level: 0, 1, 2, 3, s or z".into()),
    }
}

pub fn arch(state: &mut State, value: &OsStr) -> Checked {
    state.options.targets.single = Some(target(value)?);
    state.options.backend.nvcc.only_registers = value.as_bytes().starts_with(b"compute_");
    Ok(())
}

pub fn offload_archs(state: &mut State, value: &OsStr) -> Checked {
    for name in comma_list(value) {
        let target = target(name)?;
        if !state.options.targets.several.contains(&target) {
            state.options.targets.several.push(target);
        }
    }
    Ok(())
}

pub fn triple(state: &mut State, value: &OsStr) -> Checked {
    state.options.targets.vendor = Some(
        Vendor::from_triple(text(value)?).ok_or("expected an nvptx64, amdgcn or spirv triple")?,
    );
    if let Some(id) = TargetId::from_triple(text(value)?) {
        state.options.targets.cpu.get_or_insert(Target::Amdgpu(id));
    }
    Ok(())
}

/// nvlink's word size, or ld.lld's emulation.
pub fn machine(state: &mut State, value: &OsStr) -> Checked {
    match value.as_bytes() {
        b"64" => {}
        b"elf64_amdgpu" => state.options.targets.vendor = Some(Vendor::Amd),
        _ => return Err("expected 64 or elf64_amdgpu".into()),
    }
    Ok(())
}

/// Only rustc names its target this way, and it wants PTX.
pub fn rustc_cpu(state: &mut State, value: &OsStr) -> Checked {
    state.options.backend.lto.emit = state.options.backend.lto.emit.or(Some(Emit::Assembly));
    state.options.backend.lto.exports_only_roots = true;
    arch(state, value)
}

pub fn features(state: &mut State, value: &OsStr) -> Checked {
    state.options.backend.lto.features.extend(
        text(value)?
            .split(',')
            .filter(|feature| !feature.is_empty())
            .map(str::to_owned),
    );
    Ok(())
}

/// Commas and spaces both separate ptxas options, but a value such as `-maxntid=32,1,1` stays whole.
pub fn ptxas_options(state: &mut State, value: &OsStr) -> Checked {
    let mut options: Vec<OsString> = Vec::new();
    for part in text(value)?
        .split([',', ' '])
        .filter(|part| !part.is_empty())
    {
        match options.last_mut() {
            Some(last) if !part.starts_with('-') && last.as_bytes().contains(&b'=') => {
                last.push(format!(",{part}"))
            }
            _ => options.push(part.into()),
        }
    }
    state.options.backend.forwarded.ptxas.extend(options);
    Ok(())
}

pub fn llvm_argument(state: &mut State, value: &OsStr) -> Checked {
    let argument = text(value)?;
    if let Some(list) = argument.trim_start_matches('-').strip_prefix("mattr=") {
        return features(state, list.as_ref());
    }
    state
        .options
        .backend
        .lto
        .llvm_arguments
        .push(argument.to_owned());
    Ok(())
}

/// `name` is what follows `opt-remarks-`.
pub fn remarks(state: &mut State, name: &str, value: &OsStr) -> Checked {
    let mut option = OsString::from(match name {
        "filename" => "-pass-remarks-output=",
        "filter" | "passes" => "-pass-remarks-filter=",
        "format" => "-pass-remarks-format=",
        "with-hotness" => "-pass-remarks-with-hotness",
        "hotness-threshold" => "-pass-remarks-hotness-threshold=",
        _ => return Err("unknown remarks option".into()),
    });
    // llvm-lto2 runs in another directory.
    let is_path = name == "filename";
    option.push(if is_path {
        std::path::absolute(value).map_err(|error| error.to_string())?
    } else {
        value.into()
    });
    state.options.backend.lto.remarks.push(option);
    if is_path {
        state.options.backend.forwarded.outputs.push(value.into());
    }
    Ok(())
}

pub fn plugin_option(state: &mut State, option: &OsStr) -> Checked {
    let mut halves = option
        .as_bytes()
        .splitn(2, |byte| *byte == b'=')
        .map(OsStr::from_bytes);
    let (name, value) = (
        text(halves.next().unwrap_or_default())?,
        halves.next().unwrap_or_default(),
    );
    let options = &mut state.options;
    match name {
        "mcpu" | "-mcpu" => options.targets.cpu = Some(target(value)?),
        "O0" | "O1" | "O2" | "O3" | "Os" | "Oz" => {
            options.backend.lto.level = Some(level(name[1..].as_ref())?)
        }
        "jobs" => options.run.jobs = count(value).ok().or(options.run.jobs),
        "lto-partitions" => options.backend.lto.partitions = Some(count(value)?),
        "emit-llvm" => options.backend.lto.emit = Some(Emit::Bitcode),
        "emit-asm" => options.backend.lto.emit = Some(Emit::Assembly),
        "save-temps" => options.run.save_temps = true,
        "debug-pass-manager" => options.backend.lto.debug_pass_manager = true,
        // One pipeline serves thin and full bitcode, and a GPU image has no split debug information.
        _ if name.starts_with("thinlto")
            || matches!(name, "unifiedlto" | "dwo_dir" | "disable-verify") => {}
        _ if name.starts_with('-') => llvm_argument(state, option)?,
        _ => match name.strip_prefix("opt-remarks-") {
            Some(name) => remarks(state, name, value)?,
            None => {
                return Err("unknown LTO option; options for LLVM itself start with a dash".into());
            }
        },
    }
    Ok(())
}
