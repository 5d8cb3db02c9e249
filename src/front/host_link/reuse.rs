//! Device-link objects that are already among the inputs. `resolve::covered` decides which of them
//! serve; this gives it those that the host link could use, and checks that theirs will register.
//!
//! nvcc's device-link object registers its image when each of its modules has checked in exactly
//! once. It counts the calls, from whichever library they come.

use super::inputs::{Input, Inputs};
use super::output::Output;
use super::selection::{DeviceSide, InputId, Taken};
use crate::base::error::{Diagnostic, Result};
use crate::format::dynamic::{self, Visibility};
use crate::format::nvcc::{self, REGISTER_PREFIX, WRAPPER_PREFIX, is_device_runtime};
use crate::load::{DeviceLink, Entry};
use crate::resolve::covered::{self, Covered};
use foldhash::{HashMap, HashSet};

const LEAVE_OUT: &str = "this linker does the device link itself";

/// A shared library that holds a module.
struct Holder<'a> {
    library: &'a Input,
    /// How the module reaches the function with which it checks in.
    check_in: Visibility,
}

/// For each id, the first shared library that holds its module.
fn holders<'a>(inputs: &'a Inputs) -> HashMap<&'static [u8], Holder<'a>> {
    let mut holders = HashMap::default();
    for library in inputs.shared_libraries() {
        if !library.has_relocatable_code() {
            continue;
        }
        let functions = dynamic::symbols_after(library.entry.bytes, REGISTER_PREFIX);
        let definitions = library
            .host_symbols()
            .iter()
            .filter(|symbol| symbol.is_defined());
        for id in
            definitions.filter_map(|symbol| symbol.name.strip_prefix(WRAPPER_PREFIX.as_bytes()))
        {
            let check_in = functions.get(id).copied().unwrap_or(Visibility::Private);
            holders.entry(id).or_insert(Holder { library, check_in });
        }
    }
    holders
}

#[derive(Default)]
pub struct Links<'a> {
    /// Every device-link object that the linker might take, usable or not.
    all: Vec<InputId>,
    pub usable: Vec<DeviceLink>,
    inputs: &'a [Input],
    /// For each id, the object that has its module.
    members: HashMap<&'static [u8], InputId>,
    holders: HashMap<&'static [u8], Holder<'a>>,
}

impl<'a> Links<'a> {
    pub fn find(inputs: &'a Inputs, taken: &Taken) -> Self {
        let mut links = Self {
            inputs: &inputs.all,
            ..Self::default()
        };
        if inputs.all.iter().all(|input| input.linked_ids.is_empty()) {
            return links;
        }
        links.holders = holders(inputs);
        for id in taken.iter().copied().chain(0..inputs.all.len()) {
            for module in inputs.all[id].ids() {
                links.members.entry(module).or_insert(id);
            }
        }
        let mut seen = HashSet::default();
        for (id, input) in inputs.all.iter().enumerate() {
            // One that `ld -r` has joined to modules comes and goes with them.
            let is_absent = input.has_modules() && !taken.contains(&id);
            let is_repeated = !seen.insert(&input.linked_ids) && input.entry.is_optional();
            if input.linked_ids.is_empty() || is_absent || is_repeated {
                continue;
            }
            links.all.push(id);
            let mut link = DeviceLink {
                entry: input.entry,
                ids: input.linked_ids.clone(),
            };
            if input.has_modules() {
                link.entry.whole_archive = true;
            } else if input.entry.is_optional() {
                if !links.can_serve(&link, taken, inputs.device_runtime) {
                    continue;
                }
            } else if input.entry.name.member.is_none()
                && input.words.is_some()
                && covered::is_empty(&link)
            {
                // We can take it off the command line.
                link.entry = Entry {
                    lazy: true,
                    whole_archive: false,
                    ..link.entry
                };
            }
            links.usable.push(link);
        }
        links
    }

    /// Whether the program has some of its modules, and can get all the others.
    fn can_serve(&self, link: &DeviceLink, taken: &Taken, device_runtime: Option<Entry>) -> bool {
        let is_available = |id: &&[u8]| {
            let is_here = self.members.contains_key(id)
                || (is_device_runtime(id) && device_runtime.is_some());
            is_here && !self.holders.contains_key(id)
        };
        let mut members = link.ids.iter().filter_map(|id| self.members.get(id));
        members.any(|member| taken.contains(member)) && link.ids.iter().all(is_available)
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    fn is_used(&self, id: InputId, covered: &Covered) -> bool {
        let input = &self.inputs[id];
        covered
            .link_of(input.linked_ids[0])
            .is_some_and(|link| link.entry.name == input.entry.name)
    }

    pub fn passed_over(&self, covered: &Covered) -> Taken {
        self.all
            .iter()
            .copied()
            .filter(|id| !self.is_used(*id, covered))
            .collect()
    }

    pub fn members_of(&self, links: &Taken) -> impl Iterator<Item = InputId> {
        let ids = links.iter().flat_map(|link| &self.inputs[*link].linked_ids);
        ids.filter_map(|id| self.members.get(id).copied())
    }

    /// The device-link objects that are used, and the modules that they wait for.
    pub fn needs(&self, covered: &Covered) -> Vec<InputId> {
        let mut needed = Vec::new();
        for link in self
            .all
            .iter()
            .copied()
            .filter(|id| self.is_used(*id, covered))
        {
            needed.push(link);
            for id in &self.inputs[link].linked_ids {
                let holder = self.holders.get(id);
                if holder.is_none_or(|holder| !holder.check_in.can_be_replaced()) {
                    needed.extend(self.members.get(id));
                }
            }
        }
        needed
    }

    /// Fails if a device-link object that cannot be passed over does not serve.
    pub fn check(&self, sides: &[DeviceSide], covered: &Covered) -> Result<()> {
        for link in self.usable.iter().filter(|link| !link.entry.is_optional()) {
            let name = link.entry.name;
            let other = link
                .ids
                .iter()
                .filter_map(|id| covered.link_of(id))
                .find(|other| other.entry.name != name);
            if let Some(other) = other {
                return Diagnostic::new("two device-link objects cover the same code")
                    .notes([name, other.entry.name])
                    .note(format_args!("leave both out: {LEAVE_OUT}"))
                    .fail();
            }
            if covered::is_empty(link) && covered::lacks_kernels(link, sides) {
                return Diagnostic::new(format_args!(
                    "the device-link object {name} holds no kernel"
                ))
                .note("it was probably linked for another architecture than its objects have")
                .note(format_args!("leave {name} out: {LEAVE_OUT}"))
                .fail();
            }
        }
        Ok(())
    }
}

/// Fails if a shared library would upset the count of a device-link object in the output.
pub fn check_counts(
    inputs: &Inputs,
    taken: &Taken,
    output: &Output,
    is_shared: bool,
) -> Result<()> {
    if output.linked_ids.is_empty() {
        return Ok(());
    }
    let holders = holders(inputs);
    let exported = dynamic::symbols_after(output.bytes, REGISTER_PREFIX);
    for link in taken.iter().map(|id| &inputs.all[*id]) {
        // Without modules of its own here, it is there for the libraries, if they want it.
        if !link
            .linked_ids
            .iter()
            .any(|id| output.module_ids.contains(id))
        {
            continue;
        }
        for id in &link.linked_ids {
            let Some(Holder { library, check_in }) = holders.get(id) else {
                continue;
            };
            let (link, library) = (link.entry.name, library.entry.name);
            let problem = if output.module_ids.contains(id) {
                if !check_in.can_be_replaced() || !exported.contains_key(id) {
                    continue;
                }
                format!("both this link and {library} hold it, so it would be registered twice")
            } else {
                // A program's definitions replace a library's; a plug-in's come too late.
                let is_replaced = check_in.can_be_replaced() && !is_shared;
                if *check_in == Visibility::Undefined || is_replaced {
                    continue;
                }
                format!(
                    "{library} holds it and registers it itself, so {link} would wait for it for ever"
                )
            };
            return Diagnostic::new(format_args!("the kernels that {link} has linked would not be registered"))
                .note(format_args!("it covers {}", nvcc::describe_id(id)))
                .note(problem)
                .note(format_args!("leave {link} out, and link the objects or archives that it was made from: {LEAVE_OUT}"))
                .fail();
        }
    }
    Ok(())
}
