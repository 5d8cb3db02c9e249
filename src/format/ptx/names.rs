//! Finds a module's functions and variables by name.

use super::Item;
use foldhash::HashMap;
use std::ops::{Index, IndexMut};

/// The position of a function or variable among those of its module. It indexes any vector that
/// has an element for each of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EntityId(usize);

impl EntityId {
    pub fn new(index: usize) -> Self {
        Self(index)
    }

    pub fn index(self) -> usize {
        self.0
    }
}

impl<T> Index<EntityId> for Vec<T> {
    type Output = T;

    fn index(&self, id: EntityId) -> &T {
        &self[id.0]
    }
}

impl<T> IndexMut<EntityId> for Vec<T> {
    fn index_mut(&mut self, id: EntityId) -> &mut T {
        &mut self[id.0]
    }
}

pub struct Names<'a> {
    ids: HashMap<&'a [u8], EntityId>,
    has_register_like_name: bool,
}

impl<'a> Names<'a> {
    pub fn new(entities: &[Item<'a>]) -> Self {
        let ids = entities.iter().enumerate();
        Self {
            ids: ids.map(|(at, item)| (item.name, EntityId(at))).collect(),
            has_register_like_name: entities.iter().any(|item| item.name.starts_with(b"%")),
        }
    }

    pub fn get(&self, name: &[u8]) -> Option<EntityId> {
        // Most names in code are registers, which this saves from hashing.
        if name.starts_with(b"%") && !self.has_register_like_name {
            return None;
        }
        self.ids.get(name).copied()
    }
}

/// `v12` as `v` and 12, which a declaration of `v<13>` would cover.
pub(super) fn split_number(name: &[u8]) -> Option<(&[u8], u64)> {
    let last_of_stem = name.iter().rposition(|byte| !byte.is_ascii_digit())?;
    let (stem, digits) = name.split_at(last_of_stem + 1);
    Some((stem, std::str::from_utf8(digits).ok()?.parse().ok()?))
}
