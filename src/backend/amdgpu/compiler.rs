//! A slice to an object, with LLVM set up as ld.lld would have it.

use super::rules::{self, INTERNALIZE};
use crate::backend::llvm::{self, Extracted, Extractor, Isa, Library, SliceSource, option_name};
use crate::backend::{Context, explain};
use crate::base::error::{InputContext, Result};
use crate::base::target::TargetId;
use crate::base::timeline;
use crate::format::amdgpu;
use crate::plan::slices::Slice;
use crate::resolve::Graph;

pub struct Compiler<'a> {
    pub context: Context<'a>,
    pub id: &'a TargetId,
    pub library: &'a Library,
    pub graph: &'a Graph<'a>,
    pub extractor: Extractor<'a>,
}

/// What one step gives.
#[derive(Clone, Default)]
pub struct Compiled {
    /// Empty in a dry run, unless it is in the cache.
    pub object: Option<Vec<u8>>,
    pub messages: String,
    pub was_run: bool,
}

impl Compiler<'_> {
    pub fn settings(&self, id: &str) -> llvm::Settings {
        let lto = &self.context.settings.lto;
        let mut settings = llvm::Settings::new(lto, self.id.processor.clone(), id);
        settings.isa = Isa::Amdgpu;
        settings.level = rules::level(lto);
        // ld.lld generates code at level 2 or above.
        settings.codegen_level = lto.codegen_level.unwrap_or(settings.level.max(2));
        settings.features.extend(self.id.llvm_features());
        settings
            .arguments
            .retain(|word| option_name(word) != INTERNALIZE);
        settings
    }

    pub fn subject(&self, slice: &Slice) -> String {
        explain::subject(self.context.program, self.graph, slice)
    }

    /// Runs `work` on a slice as LLVM gets it.
    pub fn with_source<T>(
        &self,
        slice: &Slice,
        work: impl FnOnce(&Extracted, SliceSource) -> Result<T>,
    ) -> Result<T> {
        let extracted = timeline::time("extract slice", || self.extractor.extract(slice));
        let source = SliceSource {
            slice,
            text: &extracted.text,
            settings: &self.extractor.settings,
            subject: &self.subject(slice),
        };
        let restore = |text: &str| extracted.restore_names(text);
        work(&extracted, source).map_err(|error| error.map_text(restore))
    }

    /// The slice is compiled under its placeholders, and its kernels then get their names back.
    pub fn compile(&self, slice: &Slice) -> Result<Compiled> {
        self.with_source(slice, |extracted, source| {
            let settings = self.settings(&extracted.id);
            let mut optimised = self
                .library
                .optimise_slice(self.context, &settings, source)?;
            let restore = |text: &str| extracted.restore_names(text);
            let mut object = optimised.parts.pop().unwrap_or_default();
            if extracted.has_placeholders() && !object.is_empty() {
                object = amdgpu::rename(&object, restore).in_file(source.subject)?;
            }
            Ok(Compiled {
                object: Some(object),
                messages: restore(&optimised.messages),
                was_run: optimised.was_run,
            })
        })
    }
}
