//! Tells apart the translation units that `ld -r` has joined.
//!
//! clang stores each build by itself, and nothing marks which are alternatives for one unit. To
//! take two units for one would lose code, as a link takes only one build of a unit. So builds go
//! together only if that is known, or if they could not both be linked.

use super::bitcode::Bitcode;
use super::{Binding, Format, Parsed, TranslationUnit};
use crate::base::digest::{Digest, Key};
use foldhash::HashMap;

/// What is known about where some builds came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    OneCompilation,
    Unknown,
}

/// Merges those of `images` that are builds of one unit.
pub fn group(images: Vec<TranslationUnit>, origin: Origin) -> Parsed<Vec<TranslationUnit>> {
    if images.len() <= 1 {
        return Ok(images);
    }
    if origin == Origin::Unknown {
        return group_by_definitions(vec![images]);
    }
    let mut units: Vec<TranslationUnit> = Vec::new();
    for image in images {
        match units.last_mut() {
            Some(unit) if !share_a_target(unit, &image) => unit.builds.extend(image.builds),
            _ => units.push(image),
        }
    }
    Ok(units)
}

/// Each of `lists` is in the order of its units, and the result keeps that order.
pub fn group_by_definitions(lists: Vec<Vec<TranslationUnit>>) -> Parsed<Vec<TranslationUnit>> {
    // Each unit has a number, since inserting one moves the others.
    let mut units: Vec<(usize, TranslationUnit)> = Vec::new();
    let mut owners: HashMap<Digest, Vec<usize>> = HashMap::default();
    for list in lists {
        let mut next = 0;
        for image in list {
            let marks = marks(&image)?;
            let known = marks.iter().filter_map(|mark| owners.get(mark));
            let mut candidates: Vec<usize> = known.flatten().copied().collect();
            candidates.sort_unstable();
            let same = units.iter().position(|(number, unit)| {
                candidates.binary_search(number).is_ok() && !share_a_target(unit, &image)
            });
            let position = same.unwrap_or(next);
            if same.is_none() {
                units.insert(position, (units.len(), TranslationUnit::default()));
            }
            let (number, unit) = &mut units[position];
            unit.builds.extend(image.builds);
            for mark in marks {
                owners.entry(mark).or_default().push(*number);
            }
            next = next.max(position + 1);
        }
    }
    Ok(units.into_iter().map(|(_, unit)| unit).collect())
}

fn share_a_target(first: &TranslationUnit, second: &TranslationUnit) -> bool {
    first.builds.iter().any(|one| {
        second
            .builds
            .iter()
            .any(|other| one.label == other.label && one.format.vendor() == other.format.vendor())
    })
}

/// Images with a mark in common are builds of one unit. Each strong definition is a mark, since
/// only one unit can have it. An image without any must match in all that can be seen of it.
fn marks(image: &TranslationUnit) -> Parsed<Vec<Digest>> {
    let mut marks = Vec::new();
    for build in &image.builds {
        let code = build.payload.bytes()?;
        let (mut strong, mut weak) = (Vec::new(), Vec::new());
        for symbol in build.format.symbols(&code)? {
            if symbol.binding == Binding::Strong {
                strong.push(Digest::of(symbol.name));
            } else if symbol.is_defined() {
                weak.push(symbol.name);
            }
        }
        if strong.is_empty() {
            weak.sort_unstable();
            let mut key = Key::new("unit").with(weak);
            if matches!(build.format, Format::Bitcode(_)) {
                key = key.with(Bitcode::parse(&code)?.source_name()?);
            }
            marks.push(key.digest());
        }
        marks.extend(strong);
    }
    Ok(marks)
}
