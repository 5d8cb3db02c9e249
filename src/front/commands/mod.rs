//! The commands other than linking.

mod cache;
mod doctor;
mod inspect;
mod linker_wrapper;
mod run;
mod setup;
mod validate;

pub use linker_wrapper::{LINKER_WRAPPER, pass_to_linker_wrapper};

use crate::base::error::{Result, print};
use crate::front::cli::{CommandLine, help};
use crate::link::options::Options;
use clap::{Parser, Subcommand};
use std::ffi::OsString;
use std::path::PathBuf;

#[derive(Parser)]
#[command(name = "offload-link", disable_help_subcommand = true)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Write what clang, nvcc and CMake need to use this linker
    Setup(setup::Arguments),
    /// Show the targets, members and kernels of an input or image
    Inspect(inspect::Arguments),
    /// Check an existing image
    Validate(validate::Arguments),
    /// Run an image on the GPU
    Run(run::Arguments),
    /// Show the tools, GPU and cache that a link would use
    Doctor(doctor::Arguments),
    /// Show or clear the cache
    Cache(cache::Arguments),
    /// Print shell completions
    Completions { shell: help::Shell },
}

const NAMES: [&str; 7] = [
    "setup",
    "inspect",
    "validate",
    "run",
    "doctor",
    "cache",
    "completions",
];

#[derive(clap::Args)]
struct ToolArguments {
    /// Use this CUDA toolkit
    #[arg(long, value_name = "DIR")]
    cuda_path: Vec<PathBuf>,
    /// Use this LLVM
    #[arg(long, value_name = "DIR")]
    llvm_path: Option<PathBuf>,
}

/// The options that a link would have before its own command line.
fn ambient_options() -> Result<Options> {
    CommandLine::new("offload-link".as_ref(), &[])?.parse()
}

impl ToolArguments {
    fn options(&self) -> Result<Options> {
        let mut options = ambient_options()?;
        options
            .tools
            .cuda_paths
            .splice(0..0, self.cuda_path.iter().cloned());
        options.tools.llvm = self.llvm_path.clone().or(options.tools.llvm);
        Ok(options)
    }
}

pub fn is_command(word: &str) -> bool {
    NAMES.contains(&word)
}

/// Returns the exit status.
pub fn run(arguments: &[OsString]) -> Result<u8> {
    let command = Arguments::parse_from(["offload-link".into()].iter().chain(arguments)).command;
    if !matches!(command, Command::Run(_)) {
        crate::exec::cleanup::install();
    }
    match command {
        Command::Setup(arguments) => setup::run(&arguments)?,
        Command::Inspect(arguments) => inspect::run(&arguments)?,
        Command::Validate(arguments) => validate::run(&arguments)?,
        Command::Run(own) => return run::run(&own, arguments),
        Command::Doctor(arguments) => return doctor::run(&arguments),
        Command::Cache(arguments) => cache::run(&arguments)?,
        Command::Completions { shell } => print(help::completions(shell, &NAMES)),
    }
    Ok(0)
}

/// A size as people read it.
fn human_size(bytes: u64) -> String {
    indicatif::HumanBytes(bytes).to_string()
}
