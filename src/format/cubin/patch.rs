//! Edits that keep a cubin's layout.

use crate::format::elf::{Elf, RawSymbol};
use crate::format::{Parsed, Rebinding};
use object::read::elf::{SectionHeader, Sym};
use object::{LittleEndian as Le, SectionIndex, elf};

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
