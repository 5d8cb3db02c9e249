//! Summarises bitcode from the text that LLVM prints for it.

use super::{Global, Reference, Summary, Traits, Usage};
use crate::base::ids::GlobalId;
use crate::format::llvm_ir::{self, Kind, Linkage, Listing, Mention};
use crate::format::{SymbolKind, openmp};
use foldhash::HashMap;

const SHARED_SPACE: u32 = 3;
/// LLVM inlines functions of up to about this many instructions on a GPU.
const LARGEST_INLINED: usize = 500;

impl<'a> Summary<'a> {
    /// Its globals are the listing's, in order, and then those that are only implied.
    pub fn of_listing(listing: &Listing<'a>) -> Self {
        let globals = listing
            .globals
            .iter()
            .map(|global| summarise(listing, global))
            .collect();
        let mut summary = Self { globals };
        let mut ids: HashMap<&[u8], GlobalId> = GlobalId::each(&listing.globals)
            .map(|(id, global)| (global.name, id))
            .collect();
        for (id, global) in GlobalId::each(&listing.globals) {
            let mut implied: Vec<_> = global
                .assembly_words
                .iter()
                .map(|word| (*word, Usage::Named))
                .collect();
            if global.name == openmp::KERNEL_START && global.has_body {
                implied.extend(openmp::ADDED_CALLS.map(|name| (name, Usage::Call)));
            }
            for (name, usage) in implied {
                let global = *ids.entry(name).or_insert_with(|| summary.imply(name));
                summary.globals[id]
                    .references
                    .push(Reference { global, usage });
            }
        }
        summary
    }

    fn imply(&mut self, name: &'a [u8]) -> GlobalId {
        self.globals.push(Global {
            name,
            kind: SymbolKind::Function,
            is_local: false,
            is_defined: false,
            is_retained: false,
            calls_indirectly: false,
            references: Vec::new(),
            traits: Traits {
                is_implied: true,
                ..Traits::default()
            },
        });
        GlobalId::new(self.globals.len() - 1)
    }
}

fn summarise<'a>(listing: &Listing, global: &llvm_ir::Global<'a>) -> Global<'a> {
    let is_borrowed = global.linkage == Linkage::AvailableExternally;
    let lists_constructors = matches!(global.name, b"llvm.global_ctors" | b"llvm.global_dtors");
    let reference = |(id, mention): &(GlobalId, Mention)| Reference {
        global: *id,
        usage: if global.kind == Kind::Alias {
            Usage::Call
        } else {
            usage(listing, *id, *mention)
        },
    };
    Global {
        name: global.name,
        kind: match global.kind {
            Kind::Function | Kind::Alias => SymbolKind::Function,
            Kind::Kernel => SymbolKind::Kernel,
            Kind::Variable => SymbolKind::Variable,
        },
        is_local: matches!(global.linkage, Linkage::Local | Linkage::Appending),
        is_defined: global.has_body && !is_borrowed,
        is_retained: global.is_used || lists_constructors,
        calls_indirectly: global.calls_indirectly && !openmp::is_entry_point(global.name),
        references: global.mentions.iter().map(reference).collect(),
        traits: traits(listing, global),
    }
}

fn usage(listing: &Listing, id: GlobalId, mention: Mention) -> Usage {
    let is_function = listing.globals[id].kind == Kind::Function;
    match mention {
        Mention::Callee => Usage::Call,
        Mention::Loaded => Usage::Load,
        Mention::ArgumentOf(callee)
            if is_function && openmp::is_entry_point(listing.globals[callee].name) =>
        {
            Usage::Call
        }
        Mention::ArgumentOf(_) | Mention::Other => Usage::Address,
    }
}

fn traits(listing: &Listing, global: &llvm_ir::Global) -> Traits {
    let weight = global.weight();
    // The OpenMP runtime is written to fold away in each kernel.
    let folds_away =
        openmp::is_runtime(global.name) || listing.has_attribute(global, "alwaysinline");
    let is_never_inlined = listing.has_attribute(global, "noinline");
    let stays = weight > LARGEST_INLINED || is_never_inlined;
    Traits {
        weight,
        is_out_of_line: global.kind == Kind::Function && stays && !folds_away,
        is_entry_of_table: is_never_inlined && global.passes_nothing(),
        is_alias: global.kind == Kind::Alias,
        is_shared_memory: global.address_space == SHARED_SPACE,
        is_constant: global.is_constant,
        is_externally_initialised: global.is_externally_initialised,
        has_unnamed_address: global.has_unnamed_address,
        is_interposable: matches!(global.linkage, Linkage::Weak | Linkage::Common),
        is_handle: global.kind == Kind::Variable && global.is_annotated,
        has_borrowed_body: global.linkage == Linkage::AvailableExternally,
        is_implied: false,
    }
}
