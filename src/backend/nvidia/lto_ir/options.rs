//! What the command line and the objects ask of device LTO, and which run of a tool gets it.

use crate::backend::Settings;
use crate::load::Module;
use crate::plan::slices::Undivided;
use crate::resolve::Program;
use std::ffi::OsString;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reader {
    Optimiser,
    FinalLink,
    /// It has decided which kernels the slices have.
    Division,
}

/// The options of nvlink's that a divided link can honour, with whether each has a value.
const KNOWN: [(&str, bool, Reader); 15] = [
    ("--Xnvvm", true, Reader::Optimiser),
    ("--split-compile", true, Reader::Optimiser),
    ("--kernels-used", true, Reader::Division),
    ("--use-host-info", false, Reader::Division),
    ("--ignore-host-info", false, Reader::Division),
    ("--cpu-arch", true, Reader::FinalLink),
    ("--disable-infos", false, Reader::FinalLink),
    ("--disable-warnings", false, Reader::FinalLink),
    ("--dump-callgraph", false, Reader::FinalLink),
    ("--dump-callgraph-no-demangle", false, Reader::FinalLink),
    ("--extra-warnings", false, Reader::FinalLink),
    ("--report-arch", false, Reader::FinalLink),
    ("--suppress-arch-warning", false, Reader::FinalLink),
    ("--suppress-debug-info", false, Reader::FinalLink),
    ("--suppress-stack-size-warning", false, Reader::FinalLink),
];

pub struct Options {
    /// For the nvlink that optimises a slice.
    pub optimiser: Vec<OsString>,
    /// For ptxas, and for the link of what it makes.
    pub later: Settings,
}

impl Options {
    pub fn new(program: &Program, settings: &Settings) -> Result<Self, Undivided> {
        if !settings.makes_finished_image() || settings.debug {
            return Err("the link is for debugging, or does not give a finished image".into());
        }
        let mut options = Self {
            optimiser: Vec::new(),
            later: settings.clone(),
        };
        options.later.nvcc.device_lto = false;
        options.later.forwarded.nvlink.clear();
        let mut words = settings.forwarded.nvlink.iter();
        while let Some(word) = words.next() {
            let Some((_, has_value, reader)) = KNOWN.iter().find(|(name, ..)| word == name) else {
                return Err(format!("{} is given", word.display()).into());
            };
            let value = if *has_value { words.next() } else { None };
            let option = [word].into_iter().chain(value).cloned();
            match reader {
                Reader::Optimiser => options.optimiser.extend(option),
                Reader::FinalLink => options.later.forwarded.nvlink.extend(option),
                Reader::Division => {}
            }
        }
        options.limit_registers(program)?;
        Ok(options)
    }

    /// nvlink gives ptxas the limit of its command line, or else the one that any object has.
    fn limit_registers(&mut self, program: &Program) -> Result<(), Undivided> {
        let ptxas = &mut self.later.forwarded.ptxas;
        let given = ptxas.iter().rev().find_map(|word| {
            let word = word.to_str()?;
            word.strip_prefix("--maxrregcount=")
        });
        if let Some(count) = given {
            self.optimiser
                .extend(["--maxrregcount".into(), count.into()]);
            return Ok(());
        }
        let lto_ir = program.chosen().filter(|(_, module)| module.is_opaque());
        let mut limits = lto_ir.filter_map(|(_, module)| recorded_limit(module));
        let Some(limit) = limits.next() else {
            return Ok(());
        };
        if limits.any(|other| other != limit) {
            return Err("its objects have different register limits".into());
        }
        // Of two limits, ptxas takes the later.
        ptxas.insert(0, format!("--maxrregcount={limit}").into());
        Ok(())
    }
}

fn recorded_limit(module: &Module) -> Option<&'static str> {
    let mut words = std::str::from_utf8(module.recorded_options())
        .ok()?
        .split(' ');
    words.find(|word| *word == "-maxreg")?;
    words.next()
}
