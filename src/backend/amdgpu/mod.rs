//! AMDGPU: ld.lld links the chosen objects, and does its own LTO.

pub mod check;

use super::{Backend, Image, Outcome, Product};
use crate::backend::diagnose::{self, Origin};
use crate::backend::nvidia::assemble::Context;
use crate::base::digest::{Digest, Key};
use crate::base::error::{Diagnostic, Error, Result};
use crate::base::target::{TargetId, Vendor};
use crate::exec::Invocation;
use crate::exec::tools::Tool;
use crate::exec::tools::llvm::Llvm;
use crate::format::elf::Elf;
use crate::front::cli::response_file;
use crate::load::Module;
use crate::resolve::{Candidate, Inclusion, Selection};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

const IMAGE: &str = "image";
const RESERVE: &str = "reserve.a";

/// ld.lld gives each partition whole kernels with copies of all they call, so the code is the same.
/// That pays only with many kernels and much code. The count must not depend on the machine.
const MAX_PARTITIONS: usize = 16;
const KERNELS_PER_PARTITION: usize = 4;
const BYTES_PER_PARTITION: usize = 16 << 10;

pub struct Amdgpu {
    lld: Tool,
    library: Option<Tool>,
    arguments: Vec<OsString>,
}

impl Amdgpu {
    pub fn new(selection: &Selection, id: &TargetId) -> Result<Self> {
        let options = selection.options;
        let (lld, library) = Llvm::lld(&options.tools, selection.newest_bitcode())?;
        let features: Vec<String> = id
            .fixed_features()
            .map(|(name, sign)| format!("{sign}{name}"))
            .collect();
        let mut arguments: Vec<OsString> =
            vec![if options.relocatable { "-r" } else { "-shared" }.into()];
        arguments.extend(
            (!options.relocatable && !options.allow_undefined).then(|| "--no-undefined".into()),
        );
        arguments.extend(
            (!features.is_empty())
                .then(|| format!("-plugin-opt=-mattr={}", features.join(",")).into()),
        );
        arguments
            .extend(partitions(selection)?.map(|count| format!("--lto-partitions={count}").into()));
        arguments.extend(
            selection
                .roots
                .iter()
                .flat_map(|root| ["-u".into(), OsStr::from_bytes(root).to_owned()]),
        );
        arguments.extend(
            options
                .forwarded
                .lld
                .iter()
                .chain(&options.forwarded.unknown)
                .cloned(),
        );
        arguments.extend([
            format!("-plugin-opt=mcpu={}", id.processor).into(),
            "--no-demangle".into(),
            "--no-color-diagnostics".into(),
        ]);
        Ok(Self {
            lld,
            library,
            arguments,
        })
    }

    fn invocation(&self, selection: &Selection) -> Invocation {
        let invocation = Invocation::new("ld.lld", &self.lld.path)
            .args(&self.arguments)
            .about(selection.options.output_path().display());
        // lld takes its flavour from its name.
        Invocation {
            alias: Some("ld.lld"),
            threads_option: Some("--threads="),
            ..invocation
        }
    }
}

fn partitions(selection: &Selection) -> Result<Option<usize>> {
    let (mut kernels, mut bytes) = (0, 0);
    for (_, object) in selection.chosen().filter(|(_, object)| object.is_bitcode()) {
        kernels += object.kernels()?.len();
        bytes += object.bytes.len();
    }
    let count = (kernels / KERNELS_PER_PARTITION)
        .min(bytes / BYTES_PER_PARTITION)
        .min(MAX_PARTITIONS);
    let options = selection.options;
    Ok((count > 1
        && options.lto.partitions.is_none()
        && options.lto.emit.is_none()
        && !options.relocatable)
        .then_some(count))
}

/// The members that were not chosen, but that code generation may yet turn out to need.
fn reserve<'a>(selection: &Selection<'a>) -> Vec<&'a Module> {
    if !selection.chosen().any(|(_, object)| object.is_bitcode()) {
        return Vec::new();
    }
    let unchosen = selection
        .objects
        .iter()
        .zip(&selection.resolution.reasons)
        .filter(|(_, reason)| reason.is_none());
    unchosen
        .map(|(object, _)| object)
        .filter(|object| {
            object.inclusion() == Inclusion::IfNeeded && object.format.vendor() == Vendor::Amd
        })
        .collect()
}

/// An archive without an index, which ld.lld does not read anyway.
fn archive(members: &[&Module]) -> Vec<u8> {
    let mut archive = object::archive::MAGIC.to_vec();
    for (number, member) in members.iter().enumerate() {
        archive.extend(
            format!(
                "{:16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n",
                format!("{number}/"),
                0,
                0,
                0,
                644,
                member.bytes.len()
            )
            .bytes(),
        );
        archive.extend(member.bytes);
        archive.resize(archive.len().next_multiple_of(2), b'\n');
    }
    archive
}

impl Backend for Amdgpu {
    fn identify(&self, selection: &Selection, key: Key) -> Key {
        let reserve: Vec<Digest> = reserve(selection).into_iter().map(Module::digest).collect();
        key.with(self.lld.identity())
            .with(self.library.as_ref().map(Tool::identity))
            .with(&self.arguments)
            .with(reserve)
    }

    fn describe(&self, context: Context) -> Result<Vec<String>> {
        let names = context
            .selection
            .resolution
            .chosen
            .iter()
            .map(|index| context.selection.objects[*index].name().to_string());
        Ok(vec![
            self.invocation(context.selection)
                .args(names)
                .about("")
                .to_string(),
        ])
    }

    fn link(&self, context: Context) -> Result<Outcome> {
        let (selection, options) = (context.selection, context.selection.options);
        let directory = context.session.scratch.directory("ld.lld")?;
        let mut inputs = Vec::new();
        // In this order ld.lld prefers the same weak definitions as we did.
        for index in selection.resolution.chosen.iter().copied() {
            inputs.push(directory.write(
                &diagnose::piece_name(Origin::Input, selection.position(index), 0, "o"),
                selection.objects[index].bytes,
            )?);
        }
        let mut reserve = reserve(selection);
        let bytes = reserve.iter().map(|object| object.bytes.len()).sum();
        let mut fits = context
            .session
            .slots
            .compute(&reserve, bytes, |object| object.fits())
            .into_iter();
        reserve.retain(|_| fits.next().unwrap_or(false));
        inputs.push(directory.write(RESERVE, &archive(&reserve))?);
        let mut list = OsString::from("@");
        list.push(directory.write("inputs", &response_file::join(inputs))?);
        // Options may name files, so ld.lld stays in the user's directory.
        let invocation = self
            .invocation(selection)
            .args(["-m", "elf64_amdgpu", "-o"])
            .args([directory.path().join(IMAGE).into(), list]);
        let finished = context.session.run(&invocation)?;
        let mut messages = finished
            .text()
            .replace(&format!("{}/", directory.path().display()), "");
        for (number, object) in reserve
            .iter()
            .enumerate()
            .filter(|_| finished.text().contains(RESERVE))
        {
            messages =
                messages.replace(&format!("{RESERVE}({number})"), &object.name().to_string());
        }
        let image = directory
            .read(IMAGE)
            .or_else(|| directory.read(&format!("{IMAGE}.lto.s")));
        match image.filter(|image| {
            finished.status.success()
                && (options.lto.emit.is_some() || Elf::parse_complete(image).is_ok())
        }) {
            Some(image) => Ok(Outcome::Linked(Product {
                image: Image::Owned(image),
                messages,
                ..Product::default()
            })),
            None => Err(explain(
                selection,
                &messages,
                finished.failure(&invocation, diagnose::readable_lines(selection, &messages)),
            )),
        }
    }
}

fn explain(selection: &Selection, messages: &str, otherwise: Diagnostic) -> Error {
    let unknown = selection
        .options
        .forwarded
        .unknown
        .iter()
        .filter(|word| messages.contains(&format!("unknown argument '{}'", word.display())));
    let undefined = messages
        .lines()
        .filter(|line| line.contains("error: undefined "))
        .filter_map(|line| line.split_once("symbol: "));
    let mut problems: Vec<Diagnostic> = unknown
        .map(|word| crate::front::cli::unknown_option(word))
        .collect();
    problems.extend(undefined.map(|(_, name)| diagnose::undefined(selection, name.as_bytes())));
    Error::Reported(if problems.is_empty() {
        vec![otherwise]
    } else {
        problems
    })
}
