//! Edits that leave a cubin's code and data where they are.

use crate::format::bytes::Fields;
use crate::format::elf::{Elf, RawSymbol};
use crate::format::{Parsed, Rebinding};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{LittleEndian as Le, SectionIndex, elf};
use std::collections::BTreeMap;

/// Gives defined symbols the binding that `binding_of` returns for their names.
pub fn rebind(bytes: &[u8], binding_of: impl Fn(&[u8]) -> Option<Rebinding>) -> Parsed<Vec<u8>> {
    const INFO_OFFSET: usize = 4;
    /// The section's index and the value.
    const PLACE: std::ops::Range<usize> = 6..16;
    let file = Elf::parse(bytes)?;
    let mut patched = bytes.to_vec();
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
                    Rebinding::Weak => elf::STB_WEAK,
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

/// Gives every symbol and section the name that `new_name` makes of its own.
///
/// Other sections hold offsets into the tables of names. So each table keeps what it has, gains the
/// new names, and moves to the end of the file.
pub fn rename(bytes: &[u8], new_name: impl Fn(&str) -> String) -> Parsed<Vec<u8>> {
    let file = Elf::parse(bytes)?;
    let offset_of = |field: *const u8| field.addr() - bytes.as_ptr().addr();
    // Each name's field, with the index of its table.
    let mut fields = Vec::new();
    let section_names = file.header.shstrndx(Le, bytes)? as usize;
    for (name, section) in file.sections() {
        fields.push((&section.sh_name, section_names));
        if name.ends_with(b".symtab") {
            let symbols = section.data_as_array::<RawSymbol, _>(Le, bytes)?.iter();
            fields.extend(symbols.map(|symbol| (&symbol.st_name, section.sh_link(Le) as usize)));
        }
    }
    let mut patched = bytes.to_vec();
    let mut tables: BTreeMap<usize, Vec<u8>> = BTreeMap::new();
    for (field, index) in fields {
        let old = file.data(file.table.section(SectionIndex(index))?)?;
        let name = Fields::new(old, "table of names").c_string(field.get(Le).into())?;
        let Ok(name) = str::from_utf8(name) else {
            continue;
        };
        let new = new_name(name);
        if new != name {
            let table = tables.entry(index).or_insert_with(|| old.to_vec());
            let at = offset_of(std::ptr::from_ref(field).cast());
            patched[at..][..4].copy_from_slice(&(table.len() as u32).to_le_bytes());
            table.extend(new.bytes().chain([0]));
        }
    }
    for (index, table) in tables {
        let header = file.table.section(SectionIndex(index))?;
        for (field, value) in [
            (&header.sh_offset, patched.len()),
            (&header.sh_size, table.len()),
        ] {
            let at = offset_of(std::ptr::from_ref(field).cast());
            patched[at..][..8].copy_from_slice(&(value as u64).to_le_bytes());
        }
        patched.extend(table);
    }
    Ok(patched)
}
