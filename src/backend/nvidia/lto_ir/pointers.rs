//! Makes the shards of a slice agree on the values of function pointers.
//!
//! In a whole program, ptxas (CUDA 12.9 to 13.5) gives each kernel a copy of every function whose
//! address is taken. If the file has several kernels, a pointer is the offset of an entry in each
//! kernel's own table of those copies. The entries are in the order in which ptxas meets the
//! addresses. So each shard gets all those functions, a spare kernel, and first of all a function
//! that takes every address. A variable that holds them all shows what ptxas has made of that.

use crate::backend::nvidia::ptx::Prologue;
use crate::format::cubin::Cubin;
use crate::format::ptx::{EntityId, Graph};
use crate::plan::slices::Undivided;
use memchr::memmem;

const WITNESS: &str = "$ol$functions";
const ENTRY_SIZE: u64 = 8;

/// The functions whose address any of these takes, in the order of their names.
pub fn targets(graph: &Graph, code: &[EntityId]) -> Vec<EntityId> {
    let entity = |id: &EntityId| &graph.entities[*id];
    let taken = code.iter().flat_map(|id| &entity(id).addresses).copied();
    let mut targets: Vec<EntityId> = taken.filter(|id| entity(id).is_function()).collect();
    targets.sort_unstable_by_key(|id| entity(id).item.name);
    targets.dedup();
    targets
}

/// Whether it makes a function pointer, or calls through one.
pub fn are_used_by(graph: &Graph, id: EntityId) -> bool {
    let entity = &graph.entities[id];
    let mut taken = entity.addresses.iter();
    entity.calls_indirectly || taken.any(|id| graph.entities[*id].is_function())
}

/// No real kernel's name is a part of the spare one's, so `--kernels-used` drops it again.
pub fn prologue(graph: &Graph, targets: &[EntityId]) -> Prologue {
    let name = |id: &EntityId| String::from_utf8_lossy(graph.entities[*id].item.name);
    let names: Vec<_> = targets.iter().map(name).collect();
    let take = |name| format!("mov.u64 %address, {name};\n");
    let moves: String = names.iter().map(take).collect();
    let (count, list) = (names.len(), names.join(", "));
    let text = format!(
        ".visible .func $ol$order() {{ .reg .b64 %address;\n{moves}ret; }}\n\
         .entry $0() {{ ret; }}\n\
         .global .align 8 .u64 {WITNESS}[{count}] = {{{list}}};\n"
    );
    Prologue {
        text: text.into_bytes(),
        uses: targets.to_vec(),
    }
}

pub fn has_prologue(shard: &[u8]) -> bool {
    memmem::find(shard, WITNESS.as_bytes()).is_some()
}

/// `cubin` is that of a shard with a prologue. The first entry of a table is for null.
pub fn check(cubin: &[u8]) -> Result<(), Undivided> {
    let value = Cubin::parse(cubin)?.initial_value(WITNESS.as_bytes())?;
    let pointers = value.as_chunks().0.iter().copied().map(u64::from_le_bytes);
    let mut numbered = pointers.zip(1..);
    if !value.is_empty() && numbered.all(|(pointer, entry)| pointer == entry * ENTRY_SIZE) {
        return Ok(());
    }
    Err("ptxas would give its function pointers other values in each shard".into())
}
