//! Lists an AMDGPU module's constructors and destructors where its kernels look for them.
//!
//! LLVM's C interface writes them to `.ctors` and `.dtors`, and has no way to ask for `.init_array`.

use super::ir::IrModule;
use super::machine::Machine;
use super::value::{Linkage, Value};
use crate::base::error::Result;
use std::collections::BTreeMap;
use std::ffi::CStr;

const LISTS: [(&CStr, &str); 2] = [
    (c"llvm.global_ctors", ".init_array"),
    (c"llvm.global_dtors", ".fini_array"),
];
const DEFAULT_PRIORITY: u64 = 65535;
const POINTER_SIZE: u32 = 8;

pub fn lower(machine: &Machine, module: IrModule) -> Result<()> {
    if LISTS
        .iter()
        .all(|(list, _)| module.variable(list).is_none())
    {
        return Ok(());
    }
    // This adds the kernels that walk the arrays.
    machine.run_passes(module, "amdgpu-lower-ctor-dtor", false)?;
    for (list, section) in LISTS {
        let Some(list) = module.variable(list) else {
            continue;
        };
        for (priority, functions) in by_priority(list) {
            let section = match priority {
                DEFAULT_PRIORITY => section.to_owned(),
                _ => format!("{section}.{priority}"),
            };
            if let Some(table) = module.add_table("", &functions) {
                table.set_linkage(Linkage::PRIVATE);
                table.set_alignment(POINTER_SIZE);
                table.set_section(&section);
            }
        }
        list.delete_variable();
    }
    Ok(())
}

fn by_priority(list: Value) -> BTreeMap<u64, Vec<Value>> {
    let mut functions: BTreeMap<u64, Vec<Value>> = BTreeMap::new();
    for entry in list.operands().flat_map(Value::operands) {
        if let [priority, function, _] = entry.operands().collect::<Vec<_>>()[..]
            && let Some(priority) = priority.integer()
            && function != function.null()
        {
            functions.entry(priority).or_default().push(function);
        }
    }
    functions
}
