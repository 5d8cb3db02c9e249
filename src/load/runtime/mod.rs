//! The functions of the C++ runtime that vtables name, for programs that link no such runtime.

use super::{Entry, Module, Modules};
use crate::base::error::{InputContext, Result};
use crate::base::target::{Target, Vendor};
use crate::exec::File;
use crate::format::{Binding, Format};
use std::path::Path;

const NAME: &str = "<built-in>";
const FUNCTIONS: [&[u8]; 2] = [b"__cxa_pure_virtual", b"__cxa_deleted_virtual"];
const NVPTX: &[u8] = include_bytes!("virtual.ptx");
const AMDGPU: &[u8] = include_bytes!("virtual-amdgpu.bc");

impl Modules {
    /// Offers them like a last archive, so that any definition among the inputs comes first.
    pub fn offer_runtime(&mut self, target: &Target) -> Result<()> {
        let (format, bytes) = match target.vendor() {
            Vendor::Nvidia => (Format::Ptx, NVPTX),
            Vendor::Amd => (Format::Bitcode(Vendor::Amd), AMDGPU),
            Vendor::Spirv => return Ok(()),
        };
        let symbols = self.device.iter().flat_map(|module| &module.symbols);
        let mut references = symbols.filter(|symbol| symbol.binding == Binding::Undefined);
        if !references.any(|symbol| FUNCTIONS.contains(&symbol.name)) {
            return Ok(());
        }
        let file = Box::leak(Box::new(File {
            path: Path::new(NAME),
            bytes,
            stamp: None,
        }));
        let entry = Entry {
            lazy: true,
            ..Entry::of(file)
        };
        let symbols = format.symbols(bytes).in_file(NAME)?;
        let target = Box::leak(Box::new(target.clone()));
        self.device
            .push(Module::new(entry, format, bytes, symbols, target));
        Ok(())
    }
}
