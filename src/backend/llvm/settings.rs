//! All that steers LLVM, apart from the modules.

use crate::backend::Emit;
use crate::backend::settings::LtoSettings;

/// clang passes these to every LTO link. They mean nothing here, and only LLVM's tools know them.
const OBJECT_FILE_OPTIONS: [&str; 6] = [
    "function-sections",
    "data-sections",
    "unique-section-names",
    "emulated-tls",
    "debugger-tune",
    "addrsig",
];

/// One of LLVM's back ends.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize,
)]
pub enum Isa {
    #[default]
    Nvptx,
    Amdgpu,
}

impl Isa {
    pub fn name(self) -> &'static str {
        match self {
            Self::Nvptx => "NVPTX",
            Self::Amdgpu => "AMDGPU",
        }
    }

    /// Its parts, each of which has to be started. Only an object needs inline assembly parsed.
    pub fn components(self) -> &'static [&'static str] {
        match self {
            Self::Nvptx => &["TargetInfo", "Target", "TargetMC", "AsmPrinter"],
            Self::Amdgpu => &[
                "TargetInfo",
                "Target",
                "TargetMC",
                "AsmPrinter",
                "AsmParser",
            ],
        }
    }
}

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Settings {
    pub isa: Isa,
    pub cpu: String,
    pub features: Vec<String>,
    pub level: u8,
    pub codegen_level: u8,
    pub passes: Option<String>,
    pub debug_pass_manager: bool,
    pub arguments: Vec<String>,
    pub emit: Option<Emit>,
    /// Into how many parts code generation may be divided.
    pub most_parts: usize,
    /// Sets the names that this job generates apart.
    pub id: String,
    /// Code that LLVM does not see may write any exported variable before its constructors run.
    pub has_earlier_constructors: bool,
}

pub fn option_name(argument: &str) -> &str {
    argument
        .trim_start_matches('-')
        .split('=')
        .next()
        .unwrap_or_default()
}

impl Settings {
    pub fn new(lto: &LtoSettings, cpu: String, id: &str) -> Self {
        let mut arguments = lto.llvm_arguments.clone();
        arguments.retain(|argument| !OBJECT_FILE_OPTIONS.contains(&option_name(argument)));
        Self {
            isa: Isa::Nvptx,
            cpu,
            features: lto.features.clone(),
            level: lto.level(),
            codegen_level: lto.codegen_level.unwrap_or(lto.level()),
            passes: lto.passes.clone(),
            debug_pass_manager: lto.debug_pass_manager,
            arguments,
            emit: lto.emit,
            most_parts: 1,
            id: id.to_owned(),
            has_earlier_constructors: false,
        }
    }

    pub fn has_argument(&self, name: &str) -> bool {
        self.arguments
            .iter()
            .any(|given| option_name(given) == name)
    }

    /// Sets an option of LLVM's, unless the user has.
    pub fn set_default(&mut self, name: &str, value: &str) {
        if !self.has_argument(name) {
            self.arguments.push(format!("-{name}={value}"));
        }
    }

    /// The last two passes matter at the low levels, whose pipelines lack them.
    pub fn pipeline(&self) -> String {
        let usual = || format!("lto<O{}>,elim-avail-extern,globaldce", self.level);
        self.passes.clone().unwrap_or_else(usual)
    }
}
