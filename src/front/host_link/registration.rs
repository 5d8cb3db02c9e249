//! Builds the object that carries the linked images and registers them, as `nvcc -dlink` would.

use super::inputs::Input;
use crate::backend::Forwarded;
use crate::backend::nvidia::{fatbinary, registration};
use crate::base::error::{Diagnostic, Result, fail};
use crate::exec::tools::cuda::Toolkit;
use crate::exec::tools::llvm::Llvm;
use crate::exec::tools::{Tool, ToolPaths, on_path};
use crate::exec::{Executor, Job, Session, variable};
use crate::format::elf::{self, Elf};
use crate::link::options::Options;
use crate::link::{Link, Linked};
use object::elf::{EM_AARCH64, EM_X86_64};
use std::ffi::OsString;
use std::path::PathBuf;

const SOURCE: &str = include_str!("registration.c");
const OBJECT: &str = "registration.o";

/// The modules that nvlink wants registered.
pub fn listed_ids(linked: &Linked) -> impl Iterator<Item = &[u8]> {
    registration::ids(&linked.product.registration)
        .into_iter()
        .map(str::as_bytes)
}

/// `ids` are the modules that check in, and `objects` the files that hold them.
pub fn build(
    done: &[(&Link, Linked)],
    ids: &[&[u8]],
    objects: &[&Input],
    options: &Options,
    toolkit: &Toolkit,
    session: &Session,
) -> Result<Vec<u8>> {
    let forwarded = &options.backend.forwarded;
    let executor = Executor::new(session, forwarded.unseen_files.as_deref());
    let images: Vec<_> = done
        .iter()
        .map(|(link, linked)| (link.target, &linked.product.image[..]))
        .collect();
    let (packer, purpose) = (fatbinary::find(toolkit)?, fatbinary::Purpose::DeviceLink);
    let packed = fatbinary::pack(
        &executor,
        &packer,
        &fatbinary::cubins(&images),
        purpose,
        &packing_options(forwarded),
    )?;

    let compiler = Tool::new(compiler(&options.tools)?);
    let job = Job::new("the C compiler", &compiler, "the registration object")
        .args(["-x", "c", "-std=gnu99", "-fPIC", "-w", "-pipe"])
        .args(
            objects
                .iter()
                .find_map(|object| hardening_option(object.entry.bytes)),
        )
        .args(["-c", "registration.c", "-o", OBJECT])
        .input("registration.c", source(ids)?.into_bytes())
        .input("image.fatbin", packed)
        .output(OBJECT, elf::is_complete);
    let object = executor.run(&job)?.into_output();
    session.clear_progress();
    Ok(object)
}

/// The fat binary records ptxas's options, for the driver's link on a GPU that it has no image for.
fn packing_options(forwarded: &Forwarded) -> Vec<OsString> {
    const RECORDED: &str = "--cmdline=";
    let mut options = forwarded.fatbinary.clone();
    if !options
        .iter()
        .any(|word| word.to_string_lossy().starts_with(RECORDED))
    {
        let mut recorded = OsString::from(format!("{RECORDED}--compile-only"));
        for word in &forwarded.ptxas {
            recorded.push(" ");
            recorded.push(word);
        }
        options.push(recorded);
    }
    options
}

fn source(ids: &[&[u8]]) -> Result<String> {
    let mut source = String::from("#define OBJECTS(X)");
    for id in ids {
        let id = String::from_utf8_lossy(id);
        if !id
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || "_$".contains(letter))
        {
            return fail(format_args!(
                "an nvcc object has the damaged module id {id:?}"
            ));
        }
        source += &format!(" X({id})");
    }
    Ok(source + "\n" + SOURCE)
}

/// A program has control-flow protection only if each of its objects says that it does. An object
/// that says anything also shows that the compiler is new enough for the option.
fn hardening_option(object: &[u8]) -> Option<&'static str> {
    if Elf::parse(object)
        .ok()?
        .section(".note.gnu.property")
        .ok()?
        .is_empty()
    {
        return None;
    }
    match object::elf::Machine(elf::machine(object).ok()?) {
        EM_X86_64 => Some("-fcf-protection"),
        EM_AARCH64 => Some("-mbranch-protection=standard"),
        _ => None,
    }
}

/// GCC names itself in `COLLECT_GCC`, and is right for the host even when it cross-compiles.
fn compiler(tools: &ToolPaths) -> Result<PathBuf> {
    let from_variable = |name| {
        let path = on_path(variable(name)?)?;
        let is_nvcc = path.file_name()?.to_string_lossy().contains("nvcc");
        if is_nvcc { None } else { Some(path) }
    };
    let found = match &tools.host_compiler {
        Some(named) => on_path(named),
        None => ["COLLECT_GCC", "CC"]
            .into_iter()
            .find_map(from_variable)
            .or_else(|| ["cc", "gcc"].into_iter().find_map(on_path))
            .or_else(|| Llvm::program(tools, "clang")),
    };
    found.ok_or_else(|| {
        Diagnostic::new("cannot find a C compiler for the registration object")
            .note("name one with --host-ccbin=PROGRAM")
            .into()
    })
}
