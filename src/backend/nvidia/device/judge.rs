//! Loads an image and its kernels, and says whom a failure is to be blamed on.

use super::cuda::{Context, Driver, Failure, Gpu};
use super::{Request, Verdict};
use crate::base::error::list;
use crate::base::target::Sm;
use crate::format::cubin::{Cubin, Space};
use crate::format::{SymbolKind, demangle};

#[derive(Default)]
pub struct Judge {
    driver: Option<Result<Driver, String>>,
    contexts: Vec<Context>,
    /// A failed load has left a context unusable.
    pub is_spoiled: bool,
}

impl Judge {
    /// Fails with the reason why no GPU can judge the image.
    pub fn judge(&mut self, request: &Request, image: &[u8]) -> Result<Verdict, String> {
        let driver = self.driver.get_or_insert_with(Driver::open).clone()?;
        let gpu = driver.gpu_for(Sm::parse(&request.sm).ok_or("unknown architecture")?)?;
        if gpu.is_exclusive && !request.insist {
            return Err(format!("{} is in exclusive mode", gpu.name));
        }
        let context = match self
            .contexts
            .iter()
            .position(|context| context.gpu.ordinal == gpu.ordinal)
        {
            Some(position) => self.contexts.swap_remove(position),
            None => Context::new(gpu.clone())
                .map_err(|failure| format!("cannot use {}: {failure}", gpu.name))?,
        };
        let verdict = context
            .make_current()
            .map_err(|failure| failure.to_string())
            .and_then(|()| load(driver, &context, image));
        self.is_spoiled =
            !matches!(verdict, Ok(Verdict::Loads { .. })) && context.synchronise().is_err();
        if !gpu.is_exclusive {
            self.contexts.push(context);
        }
        verdict
    }
}

fn load(driver: Driver, context: &Context, image: &[u8]) -> Result<Verdict, String> {
    let Gpu {
        name: gpu, memory, ..
    } = &context.gpu;
    if image.is_empty() {
        return Ok(Verdict::Loads {
            gpu: gpu.clone(),
            free_memory: context
                .free_memory()
                .map_err(|failure| failure.to_string())?,
        });
    }
    let faulty = |reason: String, notes| Ok(Verdict::Faulty { reason, notes });
    let Ok((cubin, graph)) =
        Cubin::parse(image).and_then(|cubin| cubin.graph().map(|graph| (cubin, graph)))
    else {
        return faulty("it is not a whole cubin".into(), Vec::new());
    };
    if cubin
        .provenance()
        .is_some_and(|made| made.toolkit / 10 > driver.version / 1000)
    {
        return Err(format!(
            "the driver, for CUDA {}, is older than the toolkit",
            driver.version / 1000
        ));
    }
    let variables = || {
        graph
            .defined(SymbolKind::Variable)
            .filter(|variable| variable.space == Space::Global)
    };
    let needed = variables().fold(0, |sum: u64, variable| sum.saturating_add(variable.size));
    if needed > *memory
        && let Some(largest) = variables().max_by_key(|variable| variable.size)
    {
        let note = format!(
            "the largest is {}, {} bytes",
            demangle(largest.name),
            largest.size
        );
        return faulty(
            format!("its variables need {needed} bytes, and {gpu} has {memory}"),
            vec![note],
        );
    }
    // The driver's error log is empty, so the explanation has to come from the image.
    let blame = |failure: Failure, step: String| match failure {
        _ if !failure.is_about_image() => Err(format!("{gpu} cannot take it now: {failure}")),
        Failure::NOT_FOUND => {
            let open = list(
                cubin
                    .open_references()
                    .unwrap_or_default()
                    .into_iter()
                    .map(demangle),
            );
            faulty(
                format!("{step} on {gpu} fails with {failure}"),
                vec![format!(
                    "the driver lacks one of the routines that the image leaves to it: {open}"
                )],
            )
        }
        _ => faulty(format!("{step} on {gpu} fails with {failure}"), Vec::new()),
    };
    let module = match context.load(image) {
        Ok(module) => module,
        Err(failure) => return blame(failure, "loading the module".into()),
    };
    // Under lazy loading, the default, a module loads although its kernels cannot.
    for kernel in graph.defined(SymbolKind::Kernel) {
        if let Err(failure) = module.kernel(kernel.name) {
            return blame(failure, format!("loading kernel {}", demangle(kernel.name)));
        }
    }
    Ok(Verdict::Loads {
        gpu: gpu.clone(),
        free_memory: 0,
    })
}
