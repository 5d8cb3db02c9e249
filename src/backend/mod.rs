//! The back ends: each turns a program into an image with its vendor's tools, and checks it.

mod amdgpu;
mod explain;
mod image;
pub mod llvm;
mod loader;
mod messages;
pub mod nvidia;
mod settings;
pub mod spirv;
mod undefined;

pub use image::{Findings, Image, Requirement};
pub use loader::{Device, Loader, Refusal, Verdict};
pub use messages::Remarks;
pub use nvidia::fatbinary::bundle;
pub use nvidia::registration::write as write_registration;
pub use settings::{Emit, Forwarded, Settings, UnknownOption};

use crate::base::digest::Key;
use crate::base::error::{Diagnostic, Error, Result};
use crate::base::target::Target;
use crate::exec::Executor;
use crate::exec::tools::ToolPaths;
use crate::resolve::Program;
use std::time::Duration;

/// All that a linker is given. The link's cache key covers the program and the settings.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub program: &'a Program<'a>,
    pub settings: &'a Settings,
    pub executor: &'a Executor<'a>,
    /// The image's name, for people.
    pub name: &'a str,
}

/// All that a link leaves behind, and so all that the cache keeps of it.
#[derive(Default)]
pub struct Product {
    pub image: Vec<u8>,
    /// The list of the objects that the host registers, if one is wanted.
    pub registration: Vec<u8>,
    /// What the tools printed. Inputs are named by their place in the link.
    pub messages: String,
}

pub enum Outcome {
    Linked(Product),
    /// Code generation brought up these symbols, so resolution has to run again with them.
    Needs(Vec<Vec<u8>>),
}

/// A back end with the tools that one program needs.
pub trait Linker: Sync {
    /// Adds every tool and library that the outcome depends on.
    fn identify(&self, context: Context, key: Key) -> Key;

    /// Whether linking takes clearly longer than to hash the inputs and store the image.
    fn is_worth_caching(&self, _: &Program) -> bool {
        true
    }

    fn link(&self, context: Context) -> Result<Outcome>;
}

/// What differs from vendor to vendor, for one target.
pub trait Backend: Sync {
    fn linker(&self, context: Context, paths: &ToolPaths) -> Result<Box<dyn Linker>>;

    /// After a failure: other tools to try, or the reason why none supports the target.
    fn other_tools(&self, _: &Settings, _: &ToolPaths) -> Option<Result<ToolPaths, Diagnostic>> {
        None
    }

    fn requirements<'a>(&self, context: Context<'a>) -> Result<Vec<Requirement<'a>>>;

    /// What can be told of an image without a GPU.
    fn check<'a>(&self, image: Image<'a>, _: &ToolPaths, _: &Executor) -> Result<Findings<'a>>;

    /// What loads an image on a device. Unless told to `insist`, there is one only if that is cheap.
    fn loader(&self, _insist: bool, _limit: Option<Duration>) -> Option<Box<dyn Loader>> {
        None
    }

    /// What the user should know of a link that worked.
    fn remarks(&self, program: &Program, product: &Product) -> Remarks {
        Remarks::read(program, product.messages.lines())
    }

    /// Whether [`bundle`] can put its images into one file with those for other targets.
    fn can_be_bundled(&self) -> bool {
        false
    }
}

pub fn for_target(target: &Target) -> Box<dyn Backend> {
    match target {
        Target::Nvptx(sm) => Box::new(nvidia::Nvidia(*sm)),
        Target::Amdgpu(id) => Box::new(amdgpu::Amdgpu(id.clone())),
        Target::Spirv => Box::new(spirv::Spirv),
    }
}

fn reject_unknown_options(settings: &Settings) -> Result<()> {
    let unknown = settings.forwarded.unknown.iter();
    Error::unless_empty(unknown.map(|option| option.problem.clone()).collect())
}
