//! The back ends: each turns a selection into an image with its vendor's tools.

pub mod amdgpu;
pub mod diagnose;
mod image;
pub mod llvm;
pub mod nvidia;
pub mod spirv;

pub use image::Image;

use crate::backend::nvidia::assemble::Context;
use crate::base::digest::Key;
use crate::base::error::{Diagnostic, Result};
use crate::base::target::Target;
use crate::exec::tools::cuda::Toolkit;
use crate::resolve::Selection;

/// All that a link leaves behind, and so all that the cache keeps of it.
#[derive(Default)]
pub struct Product {
    pub image: Image,
    /// nvlink's list of the objects that the host registers.
    pub registration: Vec<u8>,
    /// What the tools printed. Inputs have their [`crate::backend::diagnose::piece_name`] here.
    pub messages: String,
}

pub enum Outcome {
    Linked(Product),
    /// Code generation brought up these symbols, so resolution has to run again with them.
    Needs(Vec<Vec<u8>>),
}

pub trait Backend: Sync {
    /// Adds what the product depends on, beyond the options and the chosen objects' code.
    fn identify(&self, selection: &Selection, key: Key) -> Key;

    /// Whether linking takes hardly longer than hashing the inputs and storing the image would.
    fn is_quick(&self, _selection: &Selection) -> bool {
        false
    }

    /// What [`Self::link`] would do, a line for each step.
    fn describe(&self, context: Context) -> Result<Vec<String>>;

    fn link(&self, context: Context) -> Result<Outcome>;

    /// The kernels that the image must have.
    fn expected_kernels(&self, selection: &Selection) -> Result<Vec<&'static [u8]>> {
        Ok(selection
            .chosen()
            .map(|(_, object)| object.kernels())
            .collect::<Result<Vec<_>>>()?
            .concat())
    }

    /// What the user should know of a link that worked, beyond what its tools said.
    fn advice(&self, _selection: &Selection) -> Vec<Diagnostic> {
        Vec::new()
    }
}

/// `toolkit` overrides the search for one.
pub fn backend(selection: &Selection, toolkit: Option<&Toolkit>) -> Result<Box<dyn Backend>> {
    Ok(match selection.target {
        Target::Nvptx(sm) => Box::new(nvidia::Nvidia::new(selection, *sm, toolkit)?),
        Target::Amdgpu(id) => Box::new(amdgpu::Amdgpu::new(selection, id)?),
        Target::Spirv => Box::new(spirv::Spirv::new(selection)?),
    })
}

fn reject_unknown_options(selection: &Selection) -> Result<()> {
    crate::base::error::Error::unless_empty(
        selection
            .options
            .forwarded
            .unknown
            .iter()
            .map(|word| crate::front::cli::unknown_option(word))
            .collect(),
    )
}
