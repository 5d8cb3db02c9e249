//! Works out from the inputs what a link is for.

use super::{Entry, Inputs, Name};
use crate::base::error::{Diagnostic, InputContext, Result, list};
use crate::base::target::{Sm, Target, Vendor};
use crate::format::{self, Format};
use std::collections::{BTreeMap, BTreeSet};

/// For a link with no device code at all. Both CUDA 12 and 13 have it.
const PLACEHOLDER: Target = Target::Nvptx(Sm::plain(75));

/// One build of one input.
struct Evidence {
    name: Name,
    format: Format,
    target: Option<Target>,
}

fn gather<'a>(
    entries: impl Iterator<Item = &'a Entry>,
    vendor: Option<Vendor>,
) -> Result<Vec<Evidence>> {
    let mut evidence = Vec::new();
    for entry in entries {
        for build in format::read(entry.bytes)
            .in_file(entry.name)?
            .modules
            .iter()
            .flat_map(|module| &module.builds)
        {
            if vendor.is_none_or(|vendor| vendor == build.format.vendor()) {
                evidence.push(Evidence {
                    name: entry.name,
                    format: build.format,
                    target: build.built_for().in_file(entry.name)?,
                });
            }
        }
    }
    Ok(evidence)
}

fn listing<K: Ord + std::fmt::Display>(groups: impl Iterator<Item = (K, Name)>) -> Vec<String> {
    let mut names: BTreeMap<K, Vec<Name>> = BTreeMap::new();
    groups.for_each(|(key, name)| names.entry(key).or_default().push(name));
    let line = |(key, mut names): (K, Vec<Name>)| {
        names.dedup();
        let more = if names.len() > 3 {
            format!(" and {} more", names.len() - 3)
        } else {
            String::new()
        };
        format!("{key}: {}{more}", list(names.iter().take(3)))
    };
    names.into_iter().map(line).collect()
}

/// The objects decide. Libraries, which may serve several targets, count only if those say nothing.
pub fn infer(inputs: &Inputs, vendor: Option<Vendor>) -> Result<Target> {
    let is_object = |entry: &&Entry| entry.name.member.is_none() && !entry.lazy;
    let mut evidence = gather(inputs.entries.iter().filter(is_object), vendor)?;
    let vendors: BTreeSet<Vendor> = evidence.iter().map(|found| found.format.vendor()).collect();
    if vendors.len() < 2 && evidence.iter().all(|found| found.target.is_none()) {
        evidence.extend(gather(
            inputs.entries.iter().filter(|entry| !is_object(entry)),
            vendor.or(vendors.first().copied()),
        )?);
    }
    let vendors = listing(
        evidence
            .iter()
            .map(|found| (found.format.vendor(), found.name)),
    );
    if vendors.len() > 1 {
        return Diagnostic::new("the inputs are for different vendors")
            .notes(vendors)
            .note("name the targets with -arch or --offload-arch")
            .fail();
    }
    let has_machine_code = evidence.iter().any(|found| found.format.is_machine_code());
    let deciding = || {
        evidence
            .iter()
            .filter(|found| found.format.is_machine_code() == has_machine_code)
            .filter_map(|found| Some((found.target.as_ref()?, found.name)))
    };
    let mut candidates: BTreeSet<&Target> = deciding().map(|(target, _)| target).collect();
    let disagreement =
        || Diagnostic::new("the inputs are for different architectures").notes(listing(deciding()));
    // sm_90 with sm_90a, or gfx90a with gfx90a:xnack+, mean the more particular one.
    let refines = |particular: &Target, other: &Target| match (particular, other) {
        (Target::Nvptx(particular), Target::Nvptx(other)) => particular.number == other.number,
        (Target::Amdgpu(particular), Target::Amdgpu(other)) => particular.links_object(other),
        _ => true,
    };
    match (candidates.pop_last(), evidence.first()) {
        (Some(target), _) if candidates.iter().all(|other| refines(target, other)) => {
            Ok(target.clone())
        }
        // PTX and bitcode can be compiled for a newer architecture than their own.
        (Some(target @ Target::Nvptx(_)), _) if !has_machine_code => {
            disagreement()
                .note(format_args!(
                    "linking for {target}; choose another with -arch"
                ))
                .warn();
            Ok(target.clone())
        }
        (Some(_), _) => disagreement()
            .note("choose one with -arch, or several with --offload-arch")
            .fail(),
        (None, Some(found)) => {
            Diagnostic::new(format_args!("{} names no architecture", found.name))
                .note("give one with -arch")
                .fail()
        }
        (None, None) => match vendor {
            Some(Vendor::Spirv) => Ok(Target::Spirv),
            Some(Vendor::Amd) => Diagnostic::new("no input names an AMDGPU processor")
                .note("give one with -arch")
                .fail(),
            _ => Ok(PLACEHOLDER),
        },
    }
}
