//! What the dynamic loader reads to find a program's libraries and bind its symbols.

use super::Parsed;
use super::bytes::Fields;
use super::elf::Elf;
use foldhash::{HashMap, HashSet};
use object::LittleEndian as Le;
use object::elf::{DT_NEEDED, DT_RPATH, DT_RUNPATH, SHT_DYNSYM};
use object::read::elf::{SectionHeader, Sym};

/// The dynamic section of a program or a library.
#[derive(Default)]
pub struct Dynamic<'a> {
    pub needed: Vec<&'a [u8]>,
    pub rpath: &'a [u8],
    pub run_path: Option<&'a [u8]>,
}

impl<'a> Dynamic<'a> {
    pub fn read(bytes: &'a [u8]) -> Parsed<Self> {
        let table = Elf::parse(bytes)?.table.dynamic_table(Le, bytes)?;
        let mut dynamic = Self::default();
        for entry in table.iter() {
            match entry.tag {
                DT_NEEDED => dynamic.needed.push(table.string(entry)?),
                DT_RPATH => dynamic.rpath = table.string(entry)?,
                DT_RUNPATH => dynamic.run_path = Some(table.string(entry)?),
                _ => {}
            }
        }
        Ok(dynamic)
    }
}

/// What the loader does about a symbol of a program or a library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    /// It must find it elsewhere.
    Undefined,
    /// The file defines it, but uses the first definition that the loader finds.
    Preemptible,
    /// The file uses its own definition.
    Private,
}

impl Visibility {
    pub fn can_be_replaced(self) -> bool {
        self != Self::Private
    }
}

/// The dynamic symbols whose names start with `prefix`, by the rest of their names.
pub fn symbols_after<'a>(bytes: &'a [u8], prefix: &str) -> HashMap<&'a [u8], Visibility> {
    read_symbols_after(bytes, prefix.as_bytes()).unwrap_or_default()
}

fn read_symbols_after<'a>(bytes: &'a [u8], prefix: &[u8]) -> Parsed<HashMap<&'a [u8], Visibility>> {
    let file = Elf::parse(bytes)?;
    let mut symbols = HashMap::default();
    if memchr::memmem::find(file.section(".dynstr")?, prefix).is_none() {
        return Ok(symbols);
    }
    let table = file.table.symbols(Le, bytes, SHT_DYNSYM)?;
    let mut relocated = HashSet::default();
    for section in file.table.iter() {
        if let Some((relocations, symbols)) = section.rela(Le, bytes)?
            && symbols == table.section()
        {
            relocated.extend(
                relocations
                    .iter()
                    .map(|entry| entry.r_sym(Le, false) as usize),
            );
        }
    }
    for (index, symbol) in table.iter().enumerate() {
        let Some(rest) = table.symbol_name(Le, symbol)?.strip_prefix(prefix) else {
            continue;
        };
        let visibility = if symbol.is_undefined(Le) {
            Visibility::Undefined
        } else if relocated.contains(&index) {
            Visibility::Preemptible
        } else {
            Visibility::Private
        };
        symbols.insert(rest, visibility);
    }
    Ok(symbols)
}

/// The index of libraries that `ldconfig` writes.
pub struct LoaderCache<'a>(Fields<'a>);

impl<'a> LoaderCache<'a> {
    const MAGIC: &'static [u8] = b"glibc-ld.so.cache1.1";
    const COUNT: u64 = 20;
    const FIRST_ENTRY: u64 = 48;
    const ENTRY_SIZE: u64 = 24;
    const NAME: u64 = 4;
    const PATH: u64 = 8;

    pub fn new(bytes: &'a [u8]) -> Self {
        // Before glibc 2.32, an index in an older format comes first.
        let start = memchr::memmem::find(bytes, Self::MAGIC).unwrap_or(bytes.len());
        Self(Fields::new(&bytes[start..], "loader cache"))
    }

    /// The libraries of this name, for any machine, in the loader's order.
    pub fn paths_of(self, name: &[u8]) -> impl Iterator<Item = &'a [u8]> {
        let cache = self.0;
        let entries = (0..cache.u32(Self::COUNT).unwrap_or(0)).map_while(move |index| {
            cache
                .from(Self::FIRST_ENTRY + index * Self::ENTRY_SIZE)
                .ok()
        });
        let string = move |entry: Fields, field| cache.c_string(entry.u32(field).ok()?).ok();
        entries
            .filter(move |entry| string(*entry, Self::NAME) == Some(name))
            .filter_map(move |entry| string(entry, Self::PATH))
    }
}
