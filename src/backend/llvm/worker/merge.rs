//! Links modules into one, as the plan says, reading only the bodies that are reached.

use super::ir::{Context, IrModule};
use super::machine::major_version;
use super::module_name;
use super::value::{Linkage, Value};
use crate::backend::llvm::{Isa, SPLIT_UNIT_FLAG};
use crate::base::error::{InputContext, Result, fail};
use crate::format::bitcode::Bitcode;
use crate::plan::Role;
use foldhash::{HashMap, HashSet};

/// LLVM walks the whole destination for each module that it links, so many are linked as a tree.
const FAN_IN: usize = 8;

/// `load` gives the module of a number, and its bitcode.
pub fn merge(
    context: &Context,
    roles: &[Vec<Role>],
    load: impl Fn(usize) -> Result<(IrModule, &'static [u8])>,
) -> Result<IrModule> {
    let mut exported = HashSet::default();
    let mut groups = Vec::new();
    let mut pointers = PointerSize::default();
    for (number, roles) in roles.iter().enumerate() {
        let (module, bitcode) = load(number)?;
        let symbols = Bitcode::parse(bitcode).and_then(|bitcode| bitcode.symbols());
        let names = symbols
            .in_file(module_name(number))?
            .into_iter()
            .map(|symbol| symbol.name);
        let roles: HashMap<&[u8], Role> = names.zip(roles.iter().copied()).collect();
        let exports = roles.iter().filter(|(_, role)| **role == Role::Export);
        exported.extend(exports.map(|(name, _)| *name));
        pointers.check(module, number)?;
        normalise(module, Isa::Nvptx);
        apply_roles(module, &roles);
        if number % FAN_IN == 0 {
            groups.push(context.empty_module());
        }
        groups[number / FAN_IN].absorb(module)?;
    }
    while groups.len() > 1 {
        groups = groups.chunks(FAN_IN).map(join).collect::<Result<_>>()?;
    }
    let mut module = groups.pop().unwrap_or_else(|| context.empty_module());
    // Older bitcode marks kernels and launch bounds here, and newer back ends no longer look.
    if module.has_metadata(c"nvvm.annotations") && major_version() >= 20 {
        module = context.load(module.bitcode(), "lto")?;
    }
    internalise(module, &exported);
    Ok(module)
}

/// Evens out what differs between modules, and would keep LLVM from linking them in silence.
pub fn normalise(module: IrModule, isa: Isa) {
    module.raise_flag(SPLIT_UNIT_FLAG);
    if isa != Isa::Nvptx {
        return;
    }
    // libdevice names another operating system and an older layout, and suits any.
    if module.is_for_any_system() {
        module.clear_data_layout();
    }
    module.set_triple(super::machine::NVPTX_TRIPLE);
}

/// The first module that states a size, and whether that is the short one.
#[derive(Default)]
struct PointerSize(Option<(usize, bool)>);

impl PointerSize {
    /// The merged module has one layout, which would change the other modules' structures.
    fn check(&mut self, module: IrModule, number: usize) -> Result<()> {
        if module.data_layout().is_empty() || module.is_for_any_system() {
            return Ok(());
        }
        let (first, is_short) = *self.0.get_or_insert((number, module.has_short_pointers()));
        if is_short == module.has_short_pointers() {
            return Ok(());
        }
        fail(format_args!(
            "its pointers differ in size from those of {}; use -fcuda-short-ptr for all or none",
            module_name(first)
        ))
    }
}

fn join(modules: &[IrModule]) -> Result<IrModule> {
    for module in &modules[1..] {
        modules[0].absorb(*module)?;
    }
    Ok(modules[0])
}

fn internalise(module: IrModule, exported: &HashSet<&[u8]>) {
    let used = module.marked_used();
    for global in module.globals() {
        let stays = used.contains(&global)
            || global.is_reserved()
            || exported.contains(&symbol_name(global)[..]);
        let has_own_body = global.is_defined() && global.linkage() != Linkage::AVAILABLE_EXTERNALLY;
        if has_own_body && !global.is_local() && !stays {
            global.set_linkage(Linkage::INTERNAL);
        }
    }
}

/// A leading 1 only tells LLVM not to mangle a name.
fn symbol_name(global: Value) -> Vec<u8> {
    let name = global.name();
    name.strip_prefix(b"\x01")
        .map(<[u8]>::to_vec)
        .unwrap_or(name)
}

fn apply_roles(module: IrModule, roles: &HashMap<&[u8], Role>) {
    let used = module.marked_used();
    for global in module
        .globals()
        .into_iter()
        .filter(|global| !global.is_local())
    {
        let Some(role) = roles.get(&symbol_name(global)[..]) else {
            continue;
        };
        match (role, global.linkage()) {
            // LLVM links these only where their own module uses them.
            (Role::Export | Role::Share, Linkage::LINK_ONCE) => global.set_linkage(Linkage::WEAK),
            (Role::Export | Role::Share, Linkage::LINK_ONCE_ODR) => {
                global.set_linkage(Linkage::WEAK_ODR)
            }
            (Role::Private, _) if !used.contains(&global) => global.set_linkage(Linkage::INTERNAL),
            (Role::Discard, _) => discard(module, global),
            (Role::Import, Linkage::EXTERNAL_WEAK) => global.set_linkage(Linkage::EXTERNAL),
            // The lists of what is used may only hold named globals.
            (Role::Null, _) if !used.contains(&global) => global.replace_uses_with(global.null()),
            _ => {}
        }
    }
}

/// Turns a definition into a reference to the one that prevails.
fn discard(module: IrModule, global: Value) {
    let aliases: Vec<Value> = global
        .users()
        .into_iter()
        .filter(|user| user.is_alias())
        .collect();
    let is_odr = matches!(global.linkage(), Linkage::LINK_ONCE_ODR | Linkage::WEAK_ODR);
    if is_odr && aliases.is_empty() && !global.is_alias() {
        // The other is promised to be the same, so this one may still be inlined.
        return global.set_linkage(Linkage::AVAILABLE_EXTERNALLY);
    }
    let name = global.name();
    global.rename(&[&name[..], b"$replaced"].concat());
    global.set_linkage(Linkage::INTERNAL);
    global.replace_uses_with(module.declare_like(global, &name));
    for alias in aliases {
        alias.set_last_operand(global);
    }
}
