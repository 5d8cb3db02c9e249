//! Explains nvlink's errors out of the cubins that it was given.

use super::pieces::Piece;
use crate::backend::messages::{PLACES_SHOWN, quoted, readable, readable_lines};
use crate::backend::undefined::all_undefined;
use crate::base::error::{Diagnostic, ERRORS_SHOWN, Error};
use crate::base::graph::{reachable, shortest_path};
use crate::base::target::Target;
use crate::exec::Failed;
use crate::exec::tools::cuda::{Toolkit, version_name};
use crate::format::cubin::{Cubin, Graph, Node, Space};
use crate::format::{SymbolKind, demangle};
use crate::resolve::Program;
use foldhash::{HashMap, HashSet};

const VARIABLES_SHOWN: usize = 8;

/// A piece, and a node of its graph.
type Place = (usize, usize);

/// The graphs of all pieces, joined by their global names.
struct Linked<'a> {
    program: &'a Program<'a>,
    graphs: Vec<(&'a Piece, Graph<'a>)>,
    definitions: HashMap<&'a [u8], Place>,
}

pub fn explain(program: &Program, toolkit: &Toolkit, pieces: &[Piece], failed: &Failed) -> Error {
    let linked = Linked::new(program, pieces);
    let mut problems: Vec<Diagnostic> = Vec::new();
    let (mut missing, mut seen) = (Vec::new(), HashSet::default());
    for line in failed
        .messages
        .lines()
        .filter_map(|line| line.strip_prefix("nvlink error"))
    {
        let line = line.trim_start_matches([' ', ':']);
        if line.contains("Undefined reference")
            && let Some(name) = quoted(line).next()
        {
            missing.push(name.as_bytes());
            continue;
        }
        let mut problem = None;
        if problems.len() < ERRORS_SHOWN {
            problem = linked.explain(line);
        }
        let problem = problem.unwrap_or_else(|| Diagnostic::new(readable(program, line)));
        if seen.insert(problem.clone()) {
            problems.push(problem);
        }
    }
    // nvlink repeats a name for each file that refers to it.
    let mut names = HashSet::default();
    missing.retain(|name| names.insert(*name));
    problems.extend(all_undefined(program, missing));
    if failed.messages.contains("cannot link accelerated arch") {
        problems.extend(specific_builds(program));
    }
    if problems.is_empty() {
        let version = toolkit.version();
        let skew = version.and_then(|version| linked.version_skew(version, &toolkit.describe()));
        problems
            .push(skew.unwrap_or_else(|| failed.report(readable_lines(program, &failed.messages))));
    }
    Error::Reported(problems)
}

/// From 13.1 on, nvlink refuses an sm_90a cubin in a link for sm_90, and does not say which.
fn specific_builds(program: &Program) -> Vec<Diagnostic> {
    let mut problems = Vec::new();
    for (_, module) in program.chosen() {
        if let (Ok(Some(Target::Nvptx(code))), Target::Nvptx(sm)) =
            (module.built_for(), program.target)
            && !sm.always_takes(code)
        {
            let problem = format!(
                "{} is built for {code}, which this nvlink does not take for {sm}",
                module.name()
            );
            problems.push(
                Diagnostic::new(problem)
                    .note(format_args!("link for {code}, or rebuild it for {sm}")),
            );
        }
    }
    problems
}

impl<'a> Linked<'a> {
    fn new(program: &'a Program<'a>, pieces: &'a [Piece]) -> Self {
        let graph = |piece: &'a Piece| {
            Some((
                piece,
                Cubin::parse(&piece.code)
                    .and_then(|cubin| cubin.graph())
                    .ok()?,
            ))
        };
        let mut linked = Self {
            program,
            graphs: pieces.iter().filter_map(graph).collect(),
            definitions: HashMap::default(),
        };
        for place in linked.places().collect::<Vec<_>>() {
            let (name, defined, local) = (
                linked.node(place).name,
                linked.node(place).defined,
                linked.node(place).local,
            );
            if defined && !local {
                linked.definitions.entry(name).or_insert(place);
            }
        }
        linked
    }

    fn places(&self) -> impl Iterator<Item = Place> {
        let all = self
            .graphs
            .iter()
            .enumerate()
            .flat_map(|(piece, (_, graph))| (0..graph.nodes.len()).map(move |node| (piece, node)));
        all.filter(|place| self.node(*place).kind.is_some())
    }

    fn node(&self, (piece, node): Place) -> &Node<'a> {
        &self.graphs[piece].1.nodes[node]
    }

    fn named(&self, name: &'a str) -> impl Iterator<Item = Place> {
        self.places()
            .filter(move |place| self.node(*place).name == name.as_bytes())
    }

    fn resolve(&self, place: Place) -> Place {
        if self.node(place).local {
            place
        } else {
            self.definitions
                .get(self.node(place).name)
                .copied()
                .unwrap_or(place)
        }
    }

    fn mentions(&self, place: Place) -> impl Iterator<Item = Place> {
        self.node(place)
            .mentions
            .iter()
            .map(move |node| self.resolve((place.0, *node)))
    }

    /// The input that a node came from. In a unit, that is the first module with such a symbol.
    fn input(&self, place: Place) -> String {
        let (node, modules) = (self.node(place), &self.graphs[place.0].0.modules);
        let name = crate::format::original_name(node.name);
        let mut modules = modules
            .iter()
            .map(|index| &self.program.loaded.device[*index]);
        let bearer = modules.clone().find(|module| {
            module
                .symbol(name)
                .is_some_and(|symbol| symbol.is_defined() == node.defined)
        });
        bearer
            .or_else(|| modules.next())
            .map(|module| module.name().to_string())
            .unwrap_or_default()
    }

    fn explain(&self, line: &'a str) -> Option<Diagnostic> {
        let names: Vec<&str> = quoted(line).collect();
        let says = |words: &str| line.contains(words);
        Some(match names[..] {
            [name, ..] if says("Prototype doesn't match") => {
                self.both_sides("prototypes", name, |node| node.prototype.map(prototype))
            }
            [name, ..] if says("Size doesn't match") => {
                self.both_sides("sizes", name, |node| Some(format!("{} bytes", node.size)))
            }
            [_, ..] if says("not declared __global__") => self.kernel_declared_as_function()?,
            [kernel, callee, ..] if says("with max regcount") => {
                self.register_limit(line, kernel, callee)?
            }
            [kernel, ..] if says("too much shared data") => {
                let reached = reachable(
                    self.named(kernel).filter(|place| self.node(*place).defined),
                    |place| self.mentions(*place),
                );
                self.overflow(
                    line,
                    &format!(
                        "kernel {} uses too much shared memory",
                        demangle(kernel.as_bytes())
                    ),
                    Space::Shared,
                    reached,
                )
            }
            _ if says("too much global constant data") => {
                let prevailing = self
                    .places()
                    .filter(|place| self.resolve(*place) == *place)
                    .collect();
                self.overflow(
                    line,
                    "the image uses too much constant memory",
                    Space::Constant,
                    prevailing,
                )
            }
            _ => return None,
        })
    }

    fn both_sides(
        &self,
        what: &str,
        name: &'a str,
        describe: impl Fn(&Node) -> Option<String>,
    ) -> Diagnostic {
        let mut sides: Vec<(Place, String)> = self
            .named(name)
            .filter_map(|place| Some((place, describe(self.node(place))?)))
            .collect();
        sides.sort_by_key(|(place, _)| !self.node(*place).defined);
        let first = sides.first().map(|(_, description)| description.clone());
        let mut shown = sides.iter().take(1).chain(
            sides
                .iter()
                .filter(|(_, description)| Some(description) != first.as_ref()),
        );
        let note = |(place, description): &(Place, String)| {
            format!(
                "{} {} it as {description}",
                self.input(*place),
                if self.node(*place).defined {
                    "defines"
                } else {
                    "declares"
                }
            )
        };
        Diagnostic::new(format_args!(
            "{} has different {what} in different inputs",
            demangle(name.as_bytes())
        ))
        .some_notes(1 + PLACES_SHOWN, shown.by_ref().map(note))
        .note("make every declaration match the definition")
    }

    /// nvlink's own message has the name demangled, and no file.
    fn kernel_declared_as_function(&self) -> Option<Diagnostic> {
        let is_kernel = |place: Place| self.node(place).kind == Some(SymbolKind::Kernel);
        let declaration = self
            .places()
            .find(|place| !is_kernel(*place) && is_kernel(self.resolve(*place)))?;
        let name = demangle(self.node(declaration).name);
        let problem = Diagnostic::new(format_args!(
            "kernel {name} is declared as a plain function"
        ))
        .note(format_args!(
            "{} defines it as a kernel",
            self.input(self.resolve(declaration))
        ))
        .note(format_args!(
            "{} declares it, as clang does with another file's kernel",
            self.input(declaration)
        ));
        Some(
            problem.note(
                "compile both with -foffload-lto, or launch it from the file that defines it",
            ),
        )
    }

    fn register_limit(&self, line: &str, kernel: &'a str, callee: &'a str) -> Option<Diagnostic> {
        let mut counts = line
            .split("regcount of ")
            .skip(1)
            .filter_map(|rest| rest.split(' ').next());
        let (limit, needed) = (counts.next()?, counts.next()?);
        let start = self.named(kernel).find(|place| self.node(*place).defined)?;
        let is_callee = |place: &Place| self.node(*place).name == callee.as_bytes();
        let path = shortest_path(start, |place| self.mentions(*place), is_callee);
        let end = path
            .as_ref()
            .and_then(|path| path.last().copied())
            .or_else(|| self.named(callee).find(|place| self.node(*place).defined))?;
        let name = |place: Place| demangle(self.node(place).name);
        let chain = path.map_or_else(
            || vec![name(start), "(an indirect call)".into(), name(end)],
            |path| path.into_iter().map(name).collect(),
        );
        Some(
            Diagnostic::new(format_args!(
                "kernel {} may use {limit} registers, but {} needs {needed}",
                name(start),
                name(end)
            ))
            .note(format_args!(
                "{} calls it: {}",
                self.input(start),
                chain.join(" -> ")
            ))
            .note(format_args!(
                "rebuild {} with -maxrregcount={limit}, or relax the kernel's launch bounds",
                self.input(end)
            )),
        )
    }

    fn overflow(
        &self,
        line: &str,
        problem: &str,
        space: Space,
        mut places: Vec<Place>,
    ) -> Diagnostic {
        let mut sizes = line
            .split("0x")
            .skip(1)
            .filter_map(|rest| u64::from_str_radix(rest.split(' ').next()?, 16).ok());
        let amounts = sizes
            .next()
            .zip(sizes.next())
            .map(|(used, limit)| format!(": {used} bytes, where {limit} fit"));
        places.retain(|place| {
            self.node(*place).defined
                && self.node(*place).kind == Some(SymbolKind::Variable)
                && self.node(*place).space == space
        });
        places.sort_by_key(|place| std::cmp::Reverse(self.node(*place).size));
        let note = |place: Place| {
            format!(
                "{:>8} bytes  {} in {}",
                self.node(place).size,
                demangle(self.node(place).name),
                self.input(place)
            )
        };
        Diagnostic::new(format_args!("{problem}{}", amounts.unwrap_or_default()))
            .some_notes(VARIABLES_SHOWN, places.into_iter().map(note))
    }

    fn version_skew(&self, version: u32, toolkit: &str) -> Option<Diagnostic> {
        let made_by = |piece: &Piece| Some(Cubin::parse(&piece.code).ok()?.provenance()?.toolkit);
        let (piece, newer) = self.graphs.iter().find_map(|(piece, _)| {
            Some((piece, made_by(piece).filter(|made_by| *made_by > version)?))
        })?;
        let name = self.program.loaded.device[piece.modules[0]].name();
        Some(
            Diagnostic::new(format_args!(
                "{name} was built by {}, which is newer than this nvlink",
                version_name(newer)
            ))
            .note(format_args!("nvlink is from {toolkit}"))
            .note("link with the newer toolkit (--cuda-path), or rebuild the input with this one"),
        )
    }
}

/// ptxas writes the result, then each parameter: `#ill` is `i32 (i64, i64)`.
fn prototype(code: &[u8]) -> String {
    let code = String::from_utf8_lossy(code);
    let code = code.split('|').next().unwrap_or_default();
    let name = |letter: char| match letter {
        'v' => Some("void"),
        'c' => Some("i8"),
        's' => Some("i16"),
        'i' => Some("i32"),
        'l' => Some("i64"),
        _ => None,
    };
    match code
        .trim_start_matches('#')
        .chars()
        .map(name)
        .collect::<Option<Vec<_>>>()
        .as_deref()
    {
        Some([result, parameters @ ..]) => format!("{result} ({})", parameters.join(", ")),
        _ => format!("{code} (in ptxas's notation)"),
    }
}
