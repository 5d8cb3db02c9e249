//! Loads an image and its kernels, and says whom a failure is to be blamed on.

use super::Request;
use super::cuda::{Context, Driver, Failure, Gpu};
use crate::backend::{Device, Refusal, Verdict};
use crate::base::error::list;
use crate::base::target::Sm;
use crate::exec::tools::cuda::version_name;
use crate::format::cubin::{Cubin, Graph, Node, Space};
use crate::format::{Parsed, SymbolKind, demangle};

#[derive(Default)]
pub struct Judge {
    contexts: Vec<Context>,
    /// A failed load has left a context unusable.
    pub is_spoiled: bool,
}

impl Judge {
    /// Fails with the reason why no GPU can judge the image.
    pub fn judge(&mut self, request: &Request, bytes: &[u8]) -> Result<Verdict, String> {
        let driver = Driver::open()?;
        let gpus = driver.gpus_for(Sm::parse(&request.sm).ok_or("unknown architecture")?)?;
        if bytes.is_empty() {
            return self.first_verdict(gpus, request, offer);
        }
        let Ok(image) = Image::parse(bytes) else {
            return Ok(faulty("it is not a whole cubin".into(), None));
        };
        let toolkit = image.cubin.provenance().map_or(0, |made| made.toolkit);
        let too_old = format!(
            "the driver, for {}, is older than the toolkit",
            version_name(driver.version)
        );
        if toolkit / 10 > driver.version / 10 {
            return Err(too_old);
        }
        let largest = gpus.iter().max_by_key(|gpu| gpu.memory);
        if let Some(verdict) = largest.and_then(|gpu| image.overflows(gpu)) {
            return Ok(verdict);
        }
        match self.first_verdict(gpus, request, |context| image.load(context))? {
            // An older minor version loads most images, but lacks the newer routines.
            Err(Refusal::Faulty { reason, .. }) if toolkit > driver.version => {
                Err(format!("{too_old}, and {reason}"))
            }
            verdict => Ok(verdict),
        }
    }

    /// Tries each GPU until one is in a state to judge.
    fn first_verdict(
        &mut self,
        gpus: Vec<Gpu>,
        request: &Request,
        test: impl Fn(&Context) -> Result<Verdict, String>,
    ) -> Result<Verdict, String> {
        let mut reasons = Vec::new();
        for gpu in gpus {
            if gpu.is_exclusive && !request.insist {
                reasons.push(format!("{} is in exclusive mode", gpu.name));
                continue;
            }
            match self.try_on(gpu, &test) {
                Ok(verdict) => return Ok(verdict),
                Err(reason) => reasons.push(reason),
            }
        }
        Err(reasons.join("; "))
    }

    fn try_on(
        &mut self,
        gpu: Gpu,
        test: impl Fn(&Context) -> Result<Verdict, String>,
    ) -> Result<Verdict, String> {
        let name = gpu.name.clone();
        let unusable = |failure: Failure| format!("cannot use {name}: {failure}");
        let is_its_own = |context: &Context| context.gpu.ordinal == gpu.ordinal;
        let context = match self.contexts.iter().position(is_its_own) {
            Some(position) => self.contexts.swap_remove(position),
            None => Context::new(gpu).map_err(unusable)?,
        };
        let current = context.make_current().map_err(unusable);
        let verdict = current.and_then(|()| test(&context));
        self.is_spoiled |= !matches!(verdict, Ok(Ok(_))) && context.synchronise().is_err();
        if !context.gpu.is_exclusive {
            self.contexts.push(context);
        }
        verdict
    }
}

fn faulty(reason: String, note: Option<String>) -> Verdict {
    let notes = Vec::from_iter(note);
    Err(Refusal::Faulty { reason, notes })
}

fn loads(gpu: &Gpu, free_memory: Option<u64>) -> Verdict {
    Ok(Device {
        name: gpu.name.clone(),
        position: gpu.position,
        free_memory,
    })
}

fn offer(context: &Context) -> Result<Verdict, String> {
    let free = context.free_memory();
    let free = free.map_err(|failure| failure.to_string())?;
    Ok(loads(&context.gpu, Some(free)))
}

fn total_size<'a>(variables: impl Iterator<Item = &'a Node<'a>>) -> u64 {
    variables.fold(0, |sum, variable| sum.saturating_add(variable.size))
}

struct Image<'a> {
    bytes: &'a [u8],
    cubin: Cubin<'a>,
    graph: Graph<'a>,
    managed: Vec<&'a [u8]>,
}

impl<'a> Image<'a> {
    fn parse(bytes: &'a [u8]) -> Parsed<Self> {
        let cubin = Cubin::parse(bytes)?;
        Ok(Self {
            bytes,
            graph: cubin.graph()?,
            managed: cubin.managed_variables()?,
            cubin,
        })
    }

    fn variables(&self) -> impl Iterator<Item = &Node<'a>> {
        let variables = self.graph.defined(SymbolKind::Variable);
        variables.filter(|variable| variable.space == Space::Global)
    }

    /// Managed variables can be paged out to the host, so only the others have to fit.
    fn overflows(&self, gpu: &Gpu) -> Option<Verdict> {
        let is_resident = |variable: &&Node| !self.managed.contains(&variable.name);
        let resident = || self.variables().filter(is_resident);
        let (needed, memory) = (total_size(resident()), gpu.memory);
        if needed <= memory {
            return None;
        }
        let largest = resident().max_by_key(|variable| variable.size)?;
        let (name, size) = (demangle(largest.name), largest.size);
        Some(faulty(
            format!(
                "its variables need {needed} bytes, and {} has {memory}",
                gpu.name
            ),
            Some(format!("the largest is {name}, {size} bytes")),
        ))
    }

    fn load(&self, context: &Context) -> Result<Verdict, String> {
        let gpu = &context.gpu;
        // A check must not make the driver page that much memory.
        if total_size(self.variables()) > gpu.memory {
            return Err(format!("its variables are larger than {}", gpu.name));
        }
        let module = match context.load(self.bytes) {
            Ok(module) => module,
            Err(failure) => return self.blame(gpu, failure, "loading the module"),
        };
        // Under lazy loading, the default, a module loads although its kernels cannot.
        for kernel in self.graph.defined(SymbolKind::Kernel) {
            if let Err(failure) = module.kernel(kernel.name) {
                let step = format!("loading kernel {}", demangle(kernel.name));
                return self.blame(gpu, failure, &step);
            }
        }
        Ok(loads(gpu, None))
    }

    /// The driver's error log is empty, so the explanation has to come from the image.
    fn blame(&self, gpu: &Gpu, failure: Failure, step: &str) -> Result<Verdict, String> {
        if !failure.is_about_image() {
            return Err(format!("{} cannot take it now: {failure}", gpu.name));
        }
        let mut note = None;
        if failure == Failure::NOT_FOUND {
            let open = self.cubin.open_references().unwrap_or_default();
            note = Some(format!(
                "the driver lacks one of the routines that the image leaves to it: {}",
                list(open.into_iter().map(demangle))
            ));
        }
        let reason = format!("{step} on {} fails with {failure}", gpu.name);
        Ok(faulty(reason, note))
    }
}
