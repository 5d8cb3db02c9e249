//! Edits to a relocatable ELF file that leave its other sections where they are.

use super::bytes::Fields;
use super::elf::{Elf, RawSymbol, Section};
use super::{Parsed, offset_in};
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as Le, SectionIndex};
use std::collections::BTreeMap;

/// Gives every symbol and section the name that `new_name` makes of its own.
///
/// Other sections hold offsets into the tables of names. So each table keeps what it has, gains the
/// new names, and moves to the end of the file.
pub fn rename(bytes: &[u8], new_name: impl Fn(&str) -> String) -> Parsed<Vec<u8>> {
    let file = Elf::parse(bytes)?;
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
            let at = offset_in(bytes, field);
            patched[at..][..4].copy_from_slice(&(table.len() as u32).to_le_bytes());
            table.extend(new.bytes().chain([0]));
        }
    }
    for (index, table) in tables {
        replace_section(
            &mut patched,
            bytes,
            file.table.section(SectionIndex(index))?,
            &table,
        );
    }
    Ok(patched)
}

/// Puts a section's new contents at the end of `patched`, a copy of `original`.
pub(super) fn replace_section(
    patched: &mut Vec<u8>,
    original: &[u8],
    header: &Section,
    contents: &[u8],
) {
    patched.resize(patched.len().next_multiple_of(8), 0);
    let fields = [
        (&header.sh_offset, patched.len()),
        (&header.sh_size, contents.len()),
    ];
    for (field, value) in fields {
        patched[offset_in(original, field)..][..8].copy_from_slice(&(value as u64).to_le_bytes());
    }
    patched.extend(contents);
}
