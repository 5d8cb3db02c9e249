//! Links a unit's modules into one, as the plan says, reading only the bodies that are reached.

use super::ir::{Linkage, Machine, Module, Value};
use crate::backend::llvm::SPLIT_UNIT_FLAG;
use crate::base::error::{InputContext, Result, say};
use crate::format::bitcode::Bitcode;
use crate::plan::Role;
use foldhash::{HashMap, HashSet};

/// LLVM walks the whole destination for each module that it links, so many are linked as a tree.
const FAN_IN: usize = 8;

pub fn merge(machine: &Machine, modules: &[&'static [u8]], roles: &[Vec<Role>]) -> Result<Module> {
    let mut exported = HashSet::default();
    let mut merged = Vec::new();
    for (number, (bitcode, roles)) in modules.iter().zip(roles).enumerate() {
        let name = crate::backend::diagnose::module_name(number);
        // If LLVM dies now, this tells the parent on which input.
        say(format_args!("{}{name}", crate::backend::diagnose::READING));
        let symbols = Bitcode::parse(bitcode)
            .and_then(|bitcode| bitcode.symbols())
            .in_file(&name)?;
        let roles: HashMap<&[u8], Role> = symbols
            .iter()
            .map(|symbol| symbol.name)
            .zip(roles.iter().copied())
            .collect();
        exported.extend(
            roles
                .iter()
                .filter(|(_, role)| **role == Role::Export)
                .map(|(name, _)| *name),
        );
        let module = machine.load_lazily(bitcode, &name)?;
        module.raise_flag(SPLIT_UNIT_FLAG);
        apply_roles(module, &roles);
        if number % FAN_IN == 0 {
            merged.push(machine.empty_module());
        }
        merged[number / FAN_IN].absorb(module)?;
    }
    say(crate::backend::diagnose::READING);
    while merged.len() > 1 {
        let join = |group: &[Module]| {
            group[1..]
                .iter()
                .try_for_each(|module| group[0].absorb(*module))
                .map(|()| group[0])
        };
        merged = merged.chunks(FAN_IN).map(join).collect::<Result<_>>()?;
    }
    let mut module = merged.pop().unwrap_or_else(|| machine.empty_module());
    // Older bitcode marks kernels and launch bounds here, and newer back ends no longer look.
    if module.has_metadata(c"nvvm.annotations") && super::ir::major_version() >= 20 {
        module = machine.reread(module)?;
    }
    let used = marked_used(module);
    for global in module
        .globals()
        .into_iter()
        .filter(|global| global.is_defined() && !global.is_local() && !used.contains(global))
    {
        let name = symbol_name(global);
        if !exported.contains(&name[..])
            && !name.starts_with(b"llvm.")
            && global.linkage() != Linkage::AVAILABLE_EXTERNALLY
        {
            global.set_linkage(Linkage::INTERNAL);
        }
    }
    Ok(module)
}

/// A leading 1 only tells LLVM not to mangle a name.
fn symbol_name(global: Value) -> Vec<u8> {
    let name = global.name();
    name.strip_prefix(b"\x01")
        .map(<[u8]>::to_vec)
        .unwrap_or(name)
}

/// What `__attribute__((used))` asks to keep as it is.
fn marked_used(module: Module) -> HashSet<Value> {
    let lists = module
        .variables()
        .filter(|variable| matches!(&variable.name()[..], b"llvm.used" | b"llvm.compiler.used"));
    lists.flat_map(Value::mentioned_globals).collect()
}

fn apply_roles(module: Module, roles: &HashMap<&[u8], Role>) {
    let used = marked_used(module);
    for global in module
        .globals()
        .into_iter()
        .filter(|global| !global.is_local())
    {
        match (roles.get(&symbol_name(global)[..]), global.linkage()) {
            // LLVM links these only where their own module uses them.
            (Some(Role::Export | Role::Share), Linkage::LINK_ONCE) => {
                global.set_linkage(Linkage::WEAK)
            }
            (Some(Role::Export | Role::Share), Linkage::LINK_ONCE_ODR) => {
                global.set_linkage(Linkage::WEAK_ODR)
            }
            (Some(Role::Private), _) if !used.contains(&global) => {
                global.set_linkage(Linkage::INTERNAL)
            }
            (Some(Role::Discard), _) => discard(module, global),
            (Some(Role::Import), Linkage::EXTERNAL_WEAK) => global.set_linkage(Linkage::EXTERNAL),
            // The lists of what is used may only hold named globals.
            (Some(Role::Null), _) if !used.contains(&global) => {
                global.replace_uses_with(global.null())
            }
            _ => {}
        }
    }
}

/// Turns a definition into a reference to the one that prevails.
fn discard(module: Module, global: Value) {
    let aliases: Vec<Value> = global
        .users()
        .into_iter()
        .filter(|user| user.is_alias())
        .collect();
    if matches!(global.linkage(), Linkage::LINK_ONCE_ODR | Linkage::WEAK_ODR)
        && aliases.is_empty()
        && !global.is_alias()
    {
        // The other is promised to be the same, so this one may still be inlined.
        return global.set_linkage(Linkage::AVAILABLE_EXTERNALLY);
    }
    let name = global.name();
    global.rename(&[&name[..], b"$replaced"].concat());
    global.set_linkage(Linkage::INTERNAL);
    global.replace_uses_with(module.declare_like(global, &name));
    aliases
        .into_iter()
        .for_each(|alias| alias.set_last_operand(global));
}
