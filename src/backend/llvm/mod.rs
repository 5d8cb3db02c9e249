//! Link-time optimisation of one unit, by the user's LLVM in processes of its own.

mod library;
mod lto2;
pub mod worker;

use super::nvidia::assemble::Context;
use super::nvidia::ptx::tidy_llvm_output;
use crate::base::digest::Digest;
use crate::base::error::{InputContext, Result};
use crate::base::target::Sm;
use crate::exec::Invocation;
use crate::exec::tools::Tool;
use crate::exec::tools::llvm::Llvm;
use crate::link::options::Emit;
use crate::load::Module;
use crate::plan::{Plan, Unit, stable_id};
use crate::resolve::Selection;

/// A module flag that thin and full bitcode set differently, and that must agree for them to link.
pub const SPLIT_UNIT_FLAG: &str = "EnableSplitLTOUnit";

/// clang passes these to every LTO link. They mean nothing for PTX, and only LLVM's tools know them.
const OBJECT_FILE_OPTIONS: [&str; 6] = [
    "function-sections",
    "data-sections",
    "unique-section-names",
    "emulated-tls",
    "debugger-tune",
    "addrsig",
];

fn option_name(argument: &str) -> &str {
    argument
        .trim_start_matches('-')
        .split('=')
        .next()
        .unwrap_or_default()
}

/// All that steers LLVM, apart from the modules.
#[derive(Clone, Debug, Hash, serde::Serialize, serde::Deserialize)]
pub struct LtoSettings {
    pub cpu: String,
    pub features: String,
    pub level: u8,
    pub codegen_level: u8,
    pub passes: Option<String>,
    pub debug_pass_manager: bool,
    pub arguments: Vec<String>,
    pub emit: Option<Emit>,
    /// Into how many parts code generation may be divided.
    pub most_parts: usize,
    /// Sets this unit's generated names apart.
    pub id: String,
}

impl LtoSettings {
    /// The last two passes matter at the low levels, whose pipelines lack them.
    pub fn pipeline(&self) -> String {
        self.passes
            .clone()
            .unwrap_or_else(|| format!("lto<O{}>,elim-avail-extern,globaldce", self.level))
    }
}

/// The shared library lets us skip unused bodies, mend what NVPTX cannot compile, and split code
/// generation. `llvm-lto2` serves toolchains that have none, and writes remarks.
enum Engine {
    Library(Tool),
    Lto2(Tool),
}

pub struct Lto {
    llvm: Llvm,
    engine: Engine,
    sm: Sm,
}

/// PTX in one or more parts, or bitcode if that was asked for.
pub struct Optimised {
    pub parts: Vec<Vec<u8>>,
    /// Each part is a module of its own. Otherwise they merge into one.
    pub parts_stand_alone: bool,
    pub messages: String,
}

impl Optimised {
    fn whole(output: Vec<u8>, messages: String) -> Self {
        Self {
            parts: vec![output],
            parts_stand_alone: true,
            messages,
        }
    }

    /// The parts of each PTX module.
    pub fn modules(&self) -> Vec<Vec<&[u8]>> {
        let per_module = if self.parts_stand_alone {
            1
        } else {
            self.parts.len()
        };
        self.parts
            .chunks(per_module)
            .map(|parts| parts.iter().map(Vec::as_slice).collect())
            .collect()
    }
}

/// One unit, as an engine gets it.
struct Job<'a> {
    context: Context<'a>,
    unit: &'a Unit,
    objects: Vec<&'a Module>,
    settings: LtoSettings,
    subject: &'a str,
}

impl Job<'_> {
    fn size(&self) -> u64 {
        self.objects
            .iter()
            .map(|object| object.bytes.len() as u64)
            .sum()
    }

    /// Optimising has the longest way still to go, so it goes before any assembling.
    fn scheduled(&self, invocation: Invocation) -> Invocation {
        Invocation {
            weight: (1 << 40) + self.size(),
            memory: (60 << 20) + 30 * self.size(),
            ..invocation.about(self.subject)
        }
    }
}

impl Lto {
    pub fn find(selection: &Selection, sm: Sm) -> Result<Self> {
        let llvm = Llvm::for_lto(&selection.options.tools, selection.newest_bitcode())?;
        let wants_remarks = !selection.options.lto.remarks.is_empty();
        let engine = match (
            llvm.library.clone().filter(|_| !wants_remarks),
            llvm.lto2.clone(),
        ) {
            (Some(library), _) => Engine::Library(library),
            (None, Some(lto2)) => Engine::Lto2(lto2),
            (None, None) => {
                return crate::base::error::fail(format_args!(
                    "remarks need llvm-lto2, which {} lacks",
                    llvm.bin.display()
                ));
            }
        };
        Ok(Self { llvm, engine, sm })
    }

    pub fn tool(&self) -> &Tool {
        let (Engine::Library(tool) | Engine::Lto2(tool)) = &self.engine;
        tool
    }

    pub fn settings(&self, selection: &Selection, plan: &Plan, unit: &Unit) -> Result<LtoSettings> {
        let options = &selection.options.lto;
        let objects = unit.objects();
        // clang asks for PTX 4.2 when it finds no toolkit, which no current architecture allows.
        let (versions, mut features): (Vec<String>, Vec<String>) = options
            .features
            .iter()
            .cloned()
            .partition(|feature| feature.starts_with("+ptx"));
        let mut version = versions
            .iter()
            .filter_map(|feature| feature["+ptx".len()..].parse().ok())
            .fold(self.sm.minimum_ptx(), u32::max);
        for index in &objects {
            version = version.max(
                selection.objects[*index]
                    .description()?
                    .ptx_version
                    .unwrap_or(0),
            );
        }
        // LLVM ignores a version that it does not know, and then writes one far too old.
        let newest_known = if self.llvm.version == Some(19) {
            85
        } else {
            u32::MAX
        };
        features.push(format!("+ptx{}", version.min(newest_known)));
        let id = stable_id(selection, &objects);
        let mut arguments = options.llvm_arguments.clone();
        arguments.retain(|argument| !OBJECT_FILE_OPTIONS.contains(&option_name(argument)));
        let mut by_default = |name: &str, value: &str| {
            if !arguments.iter().any(|given| option_name(given) == name) {
                arguments.push(format!("-{name}={value}"));
            }
        };
        by_default("nvptx-lower-global-ctor-dtor-id", &id);
        if self.llvm.version == Some(19) {
            by_default("nvptx-lower-global-ctor-dtor", "true");
        }
        Ok(LtoSettings {
            cpu: self.sm.to_string(),
            features: features.join(","),
            level: options.level(),
            codegen_level: options.codegen_level.unwrap_or(options.level()),
            passes: options.passes.clone(),
            debug_pass_manager: options.debug_pass_manager,
            arguments,
            emit: options.emit,
            most_parts: plan.parts_for(selection, &objects),
            id,
        })
    }

    pub fn optimise(
        &self,
        context: Context,
        plan: &Plan,
        unit: &Unit,
        subject: &str,
    ) -> Result<Optimised> {
        let objects = unit
            .modules
            .iter()
            .map(|module| &context.selection.objects[module.object])
            .collect();
        let job = Job {
            context,
            unit,
            objects,
            settings: self.settings(context.selection, plan, unit)?,
            subject,
        };
        let key = context.cache.key("lto", |key| {
            let key = key.with(self.tool().identity()).with(&job.settings);
            job.objects
                .iter()
                .zip(&unit.modules)
                .fold(key, |key, (object, module)| {
                    key.with(object.digest()).with(&module.roles)
                })
        });
        if let Some(mut parts) = context.cache.get(key) {
            let messages = String::from_utf8_lossy(&parts.pop().unwrap_or_default()).into_owned();
            let parts_stand_alone = parts.pop().is_some_and(|flag| flag == [1]);
            return Ok(Optimised {
                parts,
                parts_stand_alone,
                messages,
            });
        }
        let mut optimised = match &self.engine {
            Engine::Library(library) => {
                match (library::optimise(&job, &library.path), &self.llvm.lto2) {
                    // Options such as `-fp-contract` belong to the tools, not to the library.
                    (Err(error), Some(tool))
                        if error.to_string().contains("Unknown command line argument") =>
                    {
                        lto2::optimise(&job, &tool.path)?
                    }
                    (result, _) => result?,
                }
            }
            Engine::Lto2(tool) => lto2::optimise(&job, &tool.path)?,
        };
        for part in optimised
            .parts
            .iter_mut()
            .filter(|_| job.settings.emit != Some(Emit::Bitcode))
        {
            if let std::borrow::Cow::Owned(bound) = tidy_llvm_output(part).in_file(subject)? {
                *part = bound;
            }
        }
        // A file that was rewritten meanwhile would put a result under the key of its old content.
        if key.is_some()
            && job
                .objects
                .iter()
                .all(|object| Digest::of(object.bytes) == object.digest())
        {
            let trailer = [
                &[u8::from(optimised.parts_stand_alone)],
                optimised.messages.as_bytes(),
            ];
            let parts: Vec<&[u8]> = optimised
                .parts
                .iter()
                .map(Vec::as_slice)
                .chain(trailer)
                .collect();
            context.cache.put(key, &parts);
        }
        Ok(optimised)
    }
}
