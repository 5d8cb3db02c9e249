//! Edits that leave a cubin's code and data where they are.

use super::graph::address_taken_records;
use crate::base::memory;
use crate::format::elf::{Elf, RawSymbol};
use crate::format::elf_edit::replace_section;
use crate::format::offset_in;
use crate::format::{Parsed, Rebinding, malformed};
use object::read::elf::{SectionHeader, Sym};
use object::{LittleEndian as Le, SectionIndex, SymbolIndex, elf};
use std::borrow::Cow;

// The fields of a symbol.
const INFO_OFFSET: usize = 4;
/// The section's index and the value.
const PLACE: std::ops::Range<usize> = 6..16;

/// Gives defined symbols the binding that `binding_of` returns for their names.
pub fn rebind(bytes: &[u8], binding_of: impl Fn(&[u8]) -> Option<Rebinding>) -> Parsed<Vec<u8>> {
    let file = Elf::parse(bytes)?;
    let mut patched = memory::join(&[bytes]);
    // From sm_100 on there is a second table, `.nv.merc.symtab`.
    for (_, section) in file
        .sections()
        .filter(|(name, _)| name.ends_with(b".symtab"))
    {
        let strings = file
            .table
            .strings(Le, bytes, SectionIndex(section.sh_link(Le) as usize))?;
        for (index, symbol) in section
            .data_as_array::<RawSymbol, _>(Le, bytes)?
            .iter()
            .enumerate()
        {
            if symbol.st_bind() == elf::STB_LOCAL || symbol.is_undefined(Le) {
                continue;
            }
            if let Some(binding) = binding_of(symbol.name(Le, strings)?) {
                let bind = match binding {
                    Rebinding::Local => elf::STB_LOCAL,
                    Rebinding::Weak | Rebinding::Overridden => elf::STB_WEAK,
                    Rebinding::Strong | Rebinding::Undefined => elf::STB_GLOBAL,
                };
                let entry =
                    &mut patched[section.sh_offset(Le) as usize + index * size_of::<RawSymbol>()..];
                entry[INFO_OFFSET] = bind.0 << 4 | symbol.st_type().0;
                if binding == Rebinding::Undefined {
                    entry[PLACE].fill(0);
                }
            }
        }
    }
    Ok(patched)
}

/// Ends each name that holds `suffix` where the suffix begins.
pub fn cut_names(bytes: &[u8], suffix: &str) -> Parsed<Vec<u8>> {
    let file = Elf::parse(bytes)?;
    let mut patched = bytes.to_vec();
    for (_, section) in file
        .sections()
        .filter(|(_, section)| section.sh_type(Le) == elf::SHT_STRTAB)
    {
        for at in memchr::memmem::find_iter(file.data(section)?, suffix) {
            patched[section.sh_offset(Le) as usize + at] = 0;
        }
    }
    Ok(patched)
}

/// Keeps weak definitions that have lost from spoiling the winners in nvlink (13.0 to 13.5).
pub fn give_way(bytes: &[u8], is_overridden: impl Fn(&[u8]) -> bool) -> Parsed<Cow<'_, [u8]>> {
    let (file, mut patched) = (Elf::parse(bytes)?, Cow::Borrowed(bytes));
    // A loser's bank of parameters would be appended to a strong winner's.
    for (name, section) in file.sections() {
        if name
            .strip_prefix(b".nv.constant0.")
            .is_some_and(&is_overridden)
        {
            owned(&mut patched)[offset_in(bytes, &section.sh_size)..][..8].fill(0);
        }
    }
    declare_taken_addresses(&file, is_overridden, &mut patched)?;
    Ok(patched)
}

/// nvlink skips the record that a loser's address is taken. It then leaves the winner out of what an
/// indirect call may reach, or drops it and leaves the pointer null. So each such record is made to
/// name a new, undefined symbol.
fn declare_taken_addresses(
    file: &Elf,
    is_overridden: impl Fn(&[u8]) -> bool,
    patched: &mut Cow<[u8]>,
) -> Parsed<()> {
    let bytes = file.bytes;
    let table = file.symbol_table()?;
    let (mut records, mut declarations) = (Vec::new(), Vec::new());
    // From sm_100 on, CUDA 13.5 has a second call graph, in `.nv.merc.nv.callgraph`.
    let mut taken = Vec::new();
    for (name, section) in file.sections() {
        if name.ends_with(b".nv.callgraph") {
            let calls = file.data(section)?;
            let place = |(offset, index)| (offset_in(bytes, &calls[offset]), index);
            taken.extend(address_taken_records(calls).map(place));
        }
    }
    for (at, index) in taken {
        let symbol = table.symbol(SymbolIndex(index))?;
        if symbol.is_weak() && is_overridden(table.symbol_name(Le, symbol)?) {
            let mut entry = object::bytes_of(symbol).to_vec();
            entry[INFO_OFFSET] = elf::STB_GLOBAL.0 << 4 | elf::STT_FUNC.0;
            entry[PLACE.start..].fill(0);
            declarations.extend(entry);
            records.push(at);
        }
    }
    if records.is_empty() {
        return Ok(());
    }
    let patched = owned(patched);
    for (number, at) in records.iter().enumerate() {
        patched[*at..][..4].copy_from_slice(&((table.len() + number) as u32).to_le_bytes());
    }
    for (name, section) in file.sections() {
        let mut contents = Vec::new();
        if name.ends_with(b".symtab") {
            contents.extend(file.data(section)?);
            if contents.len() > table.len() * size_of::<RawSymbol>() {
                return malformed("its tables of symbols disagree");
            }
            contents.resize(table.len() * size_of::<RawSymbol>(), 0);
            contents.extend(&declarations);
        } else if name.ends_with(b".symtab_shndx") {
            contents.extend(file.data(section)?);
            contents.resize((table.len() + records.len()) * size_of::<u32>(), 0);
        } else {
            continue;
        }
        replace_section(patched, bytes, section, &contents);
    }
    Ok(())
}

/// Like `to_mut`, but quicker for a large file.
fn owned<'a>(bytes: &'a mut Cow<[u8]>) -> &'a mut Vec<u8> {
    if let Cow::Borrowed(original) = bytes {
        *bytes = memory::join(&[original]).into();
    }
    bytes.to_mut()
}
