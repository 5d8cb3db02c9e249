//! Reads from what the linker wrote which nvcc modules it took.
//!
//! Each module's constructor refers to its id and to its code, so no option of any linker removes
//! either while the module is in the program.

use super::arguments::HostLine;
use super::inputs::{Input, Inputs};
use super::selection::{InputId, Taken};
use crate::format::dynamic::{self, Visibility};
use crate::format::elf::Elf;
use crate::format::host;
use crate::format::nvcc::{self, NvccModule, REGISTER_PREFIX, is_device_runtime};
use foldhash::HashSet;

pub struct Output<'a> {
    pub bytes: &'a [u8],
    pub module_ids: HashSet<&'a [u8]>,
    /// The ids that nvcc's device-link objects in it register.
    pub linked_ids: HashSet<&'a [u8]>,
}

impl<'a> Output<'a> {
    pub fn read(bytes: &'a [u8]) -> Self {
        Self {
            bytes,
            module_ids: nvcc::module_ids(bytes).into_iter().collect(),
            linked_ids: nvcc::linked_ids(bytes).into_iter().collect(),
        }
    }

    /// A script may have put the ids into a section of any name. Then we look for those we know.
    pub fn read_after(bytes: &'a [u8], line: &HostLine, inputs: &Inputs) -> Self {
        let mut output = Self::read(bytes);
        if line.scripts.is_empty() || !output.module_ids.is_empty() {
            return output;
        }
        let data = host::loaded_data(bytes);
        for input in &inputs.all {
            for id in input.ids().chain(input.linked_ids.iter().copied()) {
                let (is_module, is_linked) = nvcc::find_id(&data, id);
                if is_module {
                    output.module_ids.insert(id);
                }
                if is_linked {
                    output.linked_ids.insert(id);
                }
            }
        }
        output
    }

    /// Whether it has clang's table of the kernels and variables to register.
    pub fn has_offload_entries(&self) -> bool {
        Elf::parse(self.bytes).is_ok_and(|file| {
            file.sections()
                .any(|(name, _)| host::is_offload_table(name))
        })
    }

    /// The inputs that it holds, or else the id of a module that is in none of them.
    pub fn taken(&self, inputs: &Inputs) -> Result<Taken, &'a [u8]> {
        // One source compiled in two ways has one id, so the code must match too.
        let code: HashSet<&[u8]> = nvcc::module_code(self.bytes).into_iter().collect();
        let (mut modules, mut links) = (self.module_ids.clone(), self.linked_ids.clone());
        let mut taken = Taken::new();
        let nvcc_objects = inputs
            .all
            .iter()
            .enumerate()
            .filter(|(_, input)| input.is_nvcc());
        let mut candidates: Vec<(InputId, &Input)> = nvcc_objects.collect();
        // What is certain comes first, then an object of `ld -r` before the objects that went into it.
        candidates.sort_by_key(|(_, input)| {
            let size = input.modules.len() + input.linked_ids.len();
            (input.entry.is_optional(), std::cmp::Reverse(size))
        });
        for (id, input) in candidates {
            let is_here = |module: &NvccModule| {
                modules.contains(module.id) && (code.is_empty() || code.contains(module.entries))
            };
            let is_linked = |id: &&[u8]| links.contains(id);
            if input.nvcc_modules().all(is_here) && input.linked_ids.iter().all(is_linked) {
                for module in input.ids() {
                    modules.remove(module);
                }
                for module in &input.linked_ids {
                    links.remove(module);
                }
                taken.insert(id);
            }
        }
        match modules
            .into_iter()
            .filter(|id| !is_device_runtime(id))
            .min()
        {
            Some(unknown) => Err(unknown),
            None => Ok(taken),
        }
    }

    /// A shared library links with undefined symbols, and would fail only when it is loaded.
    pub fn unregistered_module(&self) -> Option<&'a [u8]> {
        let functions = dynamic::symbols_after(self.bytes, REGISTER_PREFIX).into_iter();
        let undefined = functions.filter(|(_, visibility)| *visibility == Visibility::Undefined);
        undefined.map(|(id, _)| id).min()
    }
}
