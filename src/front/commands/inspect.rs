//! `offload-link inspect`: what is in a file.

use crate::base::error::{InputContext, Result, fail, print};
use crate::exec::Files;
use crate::format::bitcode::Bitcode;
use crate::format::cubin::{Cubin, Space, StackSize};
use crate::format::elf::{self, Elf};
use crate::format::{self, Build, FileKind, Format, Parsed, SymbolKind, amdgpu, demangle, host};
use crate::load::{Entry, archive};
use serde::Serialize;
use std::fmt::Write;
use std::path::PathBuf;

const LARGEST_SHOWN: usize = 5;

#[derive(clap::Args)]
pub struct Arguments {
    /// Any input or image
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    file: String,
    targets: Vec<String>,
    members: Vec<Member>,
}

#[derive(Serialize)]
struct Member {
    name: String,
    kind: &'static str,
    size: usize,
    code: Vec<Code>,
}

#[derive(Default, Serialize)]
struct Code {
    format: &'static str,
    target: Option<String>,
    linked: bool,
    constant_bytes: u64,
    global_bytes: u64,
    kernels: Vec<Kernel>,
    largest_functions: Vec<Function>,
    undefined: Vec<String>,
}

/// What only machine code, or only a linked image, can say is `None` elsewhere.
#[derive(Default, Serialize)]
struct Kernel {
    symbol: String,
    name: String,
    registers: Option<u32>,
    stack_bytes: Option<u32>,
    shared_bytes: Option<u64>,
    constant_bytes: Option<u64>,
}

#[derive(Serialize)]
struct Function {
    name: String,
    bytes: u64,
}

impl Kernel {
    fn named(symbol: &[u8]) -> Self {
        Self {
            symbol: String::from_utf8_lossy(symbol).into_owned(),
            name: demangle(symbol),
            ..Self::default()
        }
    }
}

fn describe(build: &Build) -> Parsed<Code> {
    let bytes = build.payload.bytes()?;
    let symbols = build.format.symbols(&bytes)?;
    let mut code = Code {
        format: build.format.name(),
        target: build.built_for()?.map(|target| target.to_string()),
        linked: elf::is_linked(&bytes),
        ..Code::default()
    };
    code.undefined = symbols
        .iter()
        .filter(|symbol| !symbol.is_defined())
        .map(|symbol| demangle(symbol.name))
        .collect();
    let defined = || symbols.iter().filter(|symbol| symbol.is_defined());
    let mut functions: Vec<(&[u8], u64)> = defined()
        .filter(|symbol| symbol.kind != SymbolKind::Variable)
        .map(|symbol| (symbol.name, symbol.size))
        .collect();
    match build.format {
        Format::Cubin => {
            let graph = Cubin::parse(&bytes)?.graph()?;
            let total = |space| {
                graph
                    .defined(SymbolKind::Variable)
                    .filter(|node| node.space == space)
                    .fold(0, |sum: u64, node| sum.saturating_add(node.size))
            };
            (code.constant_bytes, code.global_bytes) =
                (total(Space::Constant), total(Space::Global));
            functions = graph
                .defined(SymbolKind::Kernel)
                .chain(graph.defined(SymbolKind::Function))
                .map(|node| (node.name, node.size))
                .collect();
            code.kernels
                .extend(graph.defined(SymbolKind::Kernel).map(|node| Kernel {
                    registers: Some(node.registers),
                    stack_bytes: if let StackSize::Bytes(size) = node.stack_size {
                        Some(size)
                    } else {
                        (!code.linked).then_some(node.frame_size)
                    },
                    shared_bytes: Some(node.shared_size),
                    constant_bytes: Some(node.parameter_bank_size),
                    ..Kernel::named(node.name)
                }));
        }
        Format::AmdgpuObject => code.kernels.extend(
            amdgpu::kernel_metadata(&Elf::parse(&bytes)?)?
                .into_iter()
                .map(|kernel| Kernel {
                    registers: Some(kernel.registers),
                    stack_bytes: Some(kernel.stack_size),
                    shared_bytes: Some(kernel.shared_size),
                    ..Kernel::named(kernel.name.as_bytes())
                }),
        ),
        Format::Bitcode(_) => code.kernels.extend(
            Bitcode::parse(&bytes)?
                .describe()?
                .kernels
                .into_iter()
                .map(Kernel::named),
        ),
        _ => code.kernels.extend(
            defined()
                .filter(|symbol| symbol.kind == SymbolKind::Kernel)
                .map(|symbol| Kernel::named(symbol.name)),
        ),
    }
    functions.sort_by_key(|(_, size)| std::cmp::Reverse(*size));
    let largest = functions
        .into_iter()
        .take(LARGEST_SHOWN)
        .filter(|(_, size)| *size > 0);
    code.largest_functions = largest
        .map(|(name, bytes)| Function {
            name: demangle(name),
            bytes,
        })
        .collect();
    Ok(code)
}

fn read_member(entry: &Entry) -> Parsed<Member> {
    let mut contents = format::read(entry.bytes)?;
    let kind = match contents.kind {
        FileKind::Device => "device code",
        FileKind::HostObject => "host object",
        FileKind::HostImage => "host program or shared library",
        FileKind::Unrecognised => "no object",
    };
    if contents.kind != FileKind::Device
        && elf::is_elf(entry.bytes)
        && elf::is_64_bit_little_endian(entry.bytes)
    {
        contents
            .modules
            .extend(host::finished_modules(entry.bytes)?);
    }
    let code = contents
        .modules
        .iter()
        .flat_map(|module| &module.builds)
        .map(describe)
        .collect::<Parsed<_>>()?;
    Ok(Member {
        name: entry.name.to_string(),
        kind,
        size: entry.bytes.len(),
        code,
    })
}

fn table(report: &Report) -> String {
    let mut text = format!(
        "targets: {}\n",
        if report.targets.is_empty() {
            "none".to_owned()
        } else {
            report.targets.join(", ")
        }
    );
    let cell = |value: Option<u64>| value.map_or("?".to_owned(), |value| value.to_string());
    for member in &report.members {
        let _ = writeln!(
            text,
            "\n{}: {}, {} bytes",
            member.name, member.kind, member.size
        );
        for code in &member.code {
            let state = if code.linked { "linked " } else { "" };
            let target = match &code.target {
                Some(target) => target,
                None if code.format == Format::AmdgpuObject.name() => "an unknown processor",
                None => "any architecture",
            };
            let _ = writeln!(text, "  {state}{} for {target}", code.format);
            if code.constant_bytes > 0 || code.global_bytes > 0 {
                let _ = writeln!(
                    text,
                    "    variables: {} bytes constant, {} bytes global",
                    code.constant_bytes, code.global_bytes
                );
            }
            if !code.kernels.is_empty() {
                let _ = writeln!(
                    text,
                    "    {:>9} {:>7} {:>7} {:>8}  kernel",
                    "registers", "stack", "shared", "constant"
                );
            }
            for kernel in &code.kernels {
                let [registers, stack] =
                    [kernel.registers, kernel.stack_bytes].map(|value| cell(value.map(u64::from)));
                let _ = writeln!(
                    text,
                    "    {registers:>9} {stack:>7} {:>7} {:>8}  {}",
                    cell(kernel.shared_bytes),
                    cell(kernel.constant_bytes),
                    kernel.name
                );
            }
            if !code.largest_functions.is_empty() {
                let _ = writeln!(text, "    {:>9}  largest code", "bytes");
            }
            text.extend(
                code.largest_functions
                    .iter()
                    .map(|function| format!("    {:>9}  {}\n", function.bytes, function.name)),
            );
        }
    }
    text
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (files, mut entries) = (Files::default(), Vec::new());
    let file = files.open(&arguments.file)?;
    if !archive::is_archive(file.bytes)
        && format::read(file.bytes).is_ok_and(|contents| contents.kind == FileKind::Unrecognised)
    {
        return fail(format_args!(
            "{}: unrecognised file format",
            file.path.display()
        ));
    }
    archive::expand(Entry::of(file), &files, &mut entries)?;
    let members = entries
        .iter()
        .map(|entry| read_member(entry).in_file(entry.name))
        .collect::<Result<Vec<_>>>()?;
    let targets: std::collections::BTreeSet<String> = members
        .iter()
        .flat_map(|member| &member.code)
        .filter_map(|code| code.target.clone())
        .collect();
    let report = Report {
        file: file.path.display().to_string(),
        targets: targets.into_iter().collect(),
        members,
    };
    print(if arguments.json {
        serde_json::to_string_pretty(&report).or_else(fail)? + "\n"
    } else {
        table(&report)
    });
    Ok(())
}
