//! Runs nvlink, in a directory of its own and on names of our choosing: it records its arguments
//! in the image, and cannot take every path.

use super::{Piece, layout, registration};
use crate::backend::nvidia::assemble::Context;
use crate::backend::{Image, Product, diagnose};
use crate::base::error::{IoContext, Result};
use crate::base::target::Sm;
use crate::exec::output::Draft;
use crate::exec::tools::cuda::Toolkit;
use crate::exec::{Directory, Invocation};
use crate::format::elf::Elf;
use crate::format::{FileKind, Format};
use crate::load::{DEVICE_RUNTIME, File, Module};
use crate::resolve::Selection;
use foldhash::HashSet;
use std::ffi::OsString;
use std::path::PathBuf;

const IMAGE: &str = "image.cubin";
const REGISTRATION: &str = "registration.c";
/// More inputs than this go into an options file, to fit any limit on a command's length.
const MAX_ARGUMENTS: usize = 256;
/// From this many bytes of code, nvlink writes the image where it is to stay.
const LARGE_LINK: usize = 8 << 20;

/// All of nvlink's arguments but its inputs.
pub fn arguments(selection: &Selection, sm: Sm) -> Vec<OsString> {
    let (options, nvcc) = (selection.options, &selection.options.nvcc);
    let arch = if options.targets.is_virtual {
        sm.to_string().replace("sm_", "compute_")
    } else {
        sm.to_string()
    };
    let mut arguments: Vec<OsString> = vec!["-arch".into(), arch.into()];
    let mut add = |wanted: bool, words: &[&str]| {
        arguments.extend(words.iter().filter(|_| wanted).map(OsString::from))
    };
    add(!options.targets.is_virtual, &["-o", IMAGE]);
    add(options.relocatable, &["-r"]);
    add(options.debug, &["-g"]);
    add(options.run.verbose && nvcc.is_caller, &["-v"]);
    add(
        nvcc.registration.is_some(),
        &["--register-link-binaries", REGISTRATION],
    );
    add(nvcc.device_lto, &["-dlto", "-nvvmpath", "nvvm"]);
    let has = |name: &str| options.forwarded.nvlink.iter().any(|word| word == name);
    add(
        hides_plain_host_code(selection) && !has("--ignore-host-info"),
        &["--ignore-host-info"],
    );
    let is_overruled =
        |word: &&OsString| *word == "--use-host-info" && hides_plain_host_code(selection);
    arguments.extend(
        options
            .forwarded
            .nvlink
            .iter()
            .filter(|word| !is_overruled(word))
            .cloned(),
    );
    for option in options.forwarded.ptxas.iter().filter(|_| nvcc.device_lto) {
        match option
            .to_str()
            .and_then(|option| option.strip_prefix("--maxrregcount="))
        {
            Some(count) => arguments.extend(["--maxrregcount".into(), count.into()]),
            None => arguments.extend(["-Xptxas".into(), option.clone()]),
        }
    }
    arguments
}

/// nvlink drops kernels that no nvcc object launches, unless it sees host code that could. It must
/// not do so just because we left that code out.
fn hides_plain_host_code(selection: &Selection) -> bool {
    let registered = selection
        .objects
        .iter()
        .filter(|object| object.registration().is_some());
    let registered: HashSet<*const u8> = registered
        .map(|object| object.entry.bytes.as_ptr())
        .collect();
    let is_plain = |(entry, kind): &(crate::load::Entry, FileKind)| {
        *kind == FileKind::HostObject && !registered.contains(&entry.bytes.as_ptr())
    };
    !registered.is_empty() && selection.other.iter().any(is_plain)
}

/// libcudadevrt, if it can matter. nvlink takes longer to dismiss it than to do a small link.
pub fn device_runtime(selection: &Selection) -> Option<&'static File> {
    let options = selection.options;
    let is_opaque = options.nvcc.device_lto
        || options.targets.is_virtual
        || selection
            .chosen()
            .any(|(_, object)| object.format == Format::NvidiaLto);
    let is_forced = options
        .forwarded
        .nvlink
        .iter()
        .any(|word| word == "--keep-system-libraries");
    selection
        .inputs
        .device_runtime
        .filter(|_| is_opaque || is_forced || selection.has_undefined())
}

/// nvlink looks only in `nvvm/lib64`, which NVIDIA's wheels lack.
pub fn libnvvm(selection: &Selection, toolkit: &Toolkit) -> Option<PathBuf> {
    let nvcc = Some(&selection.options.nvcc).filter(|nvcc| nvcc.device_lto)?;
    let roots = nvcc
        .nvvm_path
        .iter()
        .cloned()
        .chain([toolkit.root.join("nvvm")]);
    roots
        .flat_map(|root| {
            ["lib64/libnvvm.so*", "../lib/libnvvm.so*"]
                .map(|pattern| crate::exec::tools::newest_first(&root, pattern))
        })
        .flatten()
        .next()
}

pub fn invocation(selection: &Selection, toolkit: &Toolkit, sm: Sm) -> Invocation {
    Invocation::new("nvlink", &toolkit.nvlink.path)
        .args(arguments(selection, sm))
        .about(selection.options.output_path().display())
}

/// Returns the names to give nvlink.
fn lay_out(
    directory: &Directory,
    context: Context,
    toolkit: &Toolkit,
    pieces: &[Piece],
) -> Result<Vec<String>> {
    let selection = context.selection;
    let mut names = layout::write(directory, &context.session.slots, pieces)?;
    if let Some(runtime) = device_runtime(selection) {
        directory.symlink(DEVICE_RUNTIME, runtime.path)?;
        names.push(DEVICE_RUNTIME.into());
    }
    if let Some(library) = libnvvm(selection, toolkit) {
        std::fs::create_dir_all(directory.path().join("nvvm/lib64"))
            .cannot("write a temporary file in", directory.path())?;
        directory.symlink("nvvm/lib64/libnvvm.so", &library)?;
        directory.symlink("nvvm/libdevice", &toolkit.root.join("nvvm/libdevice"))?;
    }
    if names.is_empty() {
        // nvlink wants an input even to write an empty image.
        directory.write("nothing.cubin", b"")?;
        names.push("nothing.cubin".into());
    } else if names.len() > MAX_ARGUMENTS {
        directory.write("inputs", names.join("\n").as_bytes())?;
        names = vec!["--options-file".into(), "inputs".into()];
    }
    Ok(names)
}

pub fn link(context: Context, toolkit: &Toolkit, sm: Sm, pieces: &[Piece]) -> Result<Product> {
    let (selection, options) = (context.selection, context.selection.options);
    let directory = context.session.scratch.directory("nvlink")?;
    let names =
        crate::base::timeline::time("extract", || lay_out(&directory, context, toolkit, pieces))?;
    let is_large = pieces
        .iter()
        .map(|piece| piece.cubin().len())
        .sum::<usize>()
        >= LARGE_LINK;
    let draft = (is_large && !options.run.save_temps)
        .then(|| Draft::near(options.output_path()))
        .flatten();
    draft
        .iter()
        .try_for_each(|draft| directory.symlink(IMAGE, &draft.path))?;
    let invocation = invocation(selection, toolkit, sm)
        .args(names)
        .within(directory.path());
    let finished = context.session.run(&invocation)?;
    let is_whole = |image: &Image| options.nvcc.emits_ptx || Elf::parse_complete(image).is_ok();
    let image = if options.targets.is_virtual {
        Some(Image::default())
    } else {
        directory
            .map(IMAGE)
            .map(|bytes| Image::Mapped(bytes, draft))
            .filter(is_whole)
    };
    let list = if options.nvcc.registration_file().is_some() {
        directory
            .read(REGISTRATION)
            .filter(|list| list.ends_with(b"\n"))
    } else {
        Some(Vec::new())
    };
    match (image, list) {
        (Some(image), Some(list)) if finished.status.success() => {
            let registered = selection.member_objects().filter_map(Module::nvcc);
            let ids: HashSet<&[u8]> = registered
                .flat_map(|nvcc| nvcc.host.ids.iter().copied())
                .collect();
            Ok(Product {
                image,
                registration: registration::only_host_objects(&list, |id| ids.contains(id)),
                messages: finished.text(),
            })
        }
        _ => Err(diagnose::nvlink_failure(
            context,
            toolkit,
            pieces,
            &invocation,
            &finished,
        )),
    }
}
