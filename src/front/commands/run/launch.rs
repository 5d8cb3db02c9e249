//! Launches one kernel, between an image's constructors and destructors.

use super::Arguments;
use crate::backend::nvidia::device::cuda::{Context, Driver, Failure, Module};
use crate::base::error::{Diagnostic, Result, fail, list};
use crate::base::target::Sm;
use crate::format::cubin::{Cubin, Graph};
use crate::format::{SymbolKind, demangle};
use std::ffi::OsString;

/// The size of the zeroed buffer whose first `int` is the exit status.
const STATUS_BUFFER: usize = 1 << 20;

pub fn launch(sm: Sm, image: &[u8], arguments: &Arguments, mut words: &[OsString]) -> Result<u8> {
    let graph = Cubin::parse(image)
        .and_then(|cubin| cubin.graph())
        .or_else(fail)?;
    let name = choose_kernel(&graph, arguments.kernel.as_deref(), &mut words)?;
    let failed = |step: &'static str| {
        move |failure: Failure| {
            Diagnostic::new(format_args!(
                "{}: {step} failed with {failure}",
                demangle(name)
            ))
        }
    };
    let gpu = Driver::open()
        .and_then(|driver| driver.gpu_for(sm))
        .or_else(fail)?;
    let context = Context::new(gpu)
        .and_then(|context| context.make_current().map(|()| context))
        .map_err(failed("making a context"))?;
    let module = context.load(image).map_err(failed("loading the image"))?;
    let kernel = module.kernel(name).map_err(failed("loading the kernel"))?;
    let sizes = kernel
        .parameter_sizes()
        .map_err(failed("reading its parameters"))?;
    let takes_status = sizes.len() == words.len() + 1 && sizes[0] == size_of::<u64>();
    if sizes.len() != words.len() + usize::from(takes_status)
        || sizes.iter().any(|size| *size > size_of::<u64>())
    {
        let problem = Diagnostic::new(format_args!(
            "kernel {} has {} parameters, and got {} numbers",
            demangle(name),
            sizes.len(),
            words.len()
        ));
        return problem
            .note("each parameter takes a number, but the first may be an int * that receives the exit status")
            .fail();
    }
    let status = takes_status
        .then(|| context.upload(&vec![0; STATUS_BUFFER]))
        .transpose()
        .map_err(failed("allocating memory"))?;
    let numbers = words
        .iter()
        .zip(&sizes[usize::from(takes_status)..])
        .map(|(word, size)| number(word, *size));
    let values: Vec<u64> = status
        .map(Ok)
        .into_iter()
        .chain(numbers)
        .collect::<Result<_>>()?;
    run_initialisers(&context, &module, &graph, "init").map_err(failed("a constructor"))?;
    kernel
        .launch(arguments.blocks, arguments.threads, &values)
        .and_then(|()| context.synchronise())
        .map_err(failed("the launch"))?;
    run_initialisers(&context, &module, &graph, "fini").map_err(failed("a destructor"))?;
    let status = status
        .map_or(Ok(0), |address| {
            context.read(address).map(i32::from_le_bytes)
        })
        .map_err(failed("reading the status"))?;
    // A status of 256 must not pass for success.
    Ok(if status != 0 && status as u8 == 0 {
        1
    } else {
        status as u8
    })
}

fn choose_kernel<'a>(
    graph: &Graph<'a>,
    named: Option<&str>,
    words: &mut &[OsString],
) -> Result<&'a [u8]> {
    let kernels: Vec<&[u8]> = graph
        .defined(SymbolKind::Kernel)
        .map(|kernel| kernel.name)
        .filter(|name| !name.starts_with(b"nvptx$device$"))
        .collect();
    let find = |wanted: &str| {
        kernels.iter().copied().find(|name| {
            *name == wanted.as_bytes() || demangle(name).split('(').next() == Some(wanted)
        })
    };
    let found = match (
        named,
        words.first().and_then(|first| find(first.to_str()?)),
        &kernels[..],
    ) {
        (Some(name), ..) => find(name),
        (_, Some(kernel), _) => {
            *words = &words[1..];
            Some(kernel)
        }
        (.., [only]) => Some(*only),
        _ => None,
    };
    let problem = || {
        Diagnostic::new(
            named.map_or("name the kernel to launch".to_owned(), |name| {
                format!("the image has no kernel {name}")
            }),
        )
    };
    found.ok_or_else(|| {
        problem()
            .note(format_args!(
                "it has: {}",
                list(kernels.iter().take(20).map(|name| demangle(name)))
            ))
            .into()
    })
}

fn number(word: &OsString, size: usize) -> Result<u64> {
    let text = word.to_string_lossy();
    let float = || {
        if size == size_of::<f32>() {
            text.parse::<f32>().ok().map(|value| value.to_bits().into())
        } else {
            text.parse::<f64>().ok().map(f64::to_bits)
        }
    };
    text.parse::<i128>()
        .ok()
        .map(|value| value as u64)
        .or_else(float)
        .map_or_else(
            || {
                fail(format_args!(
                    "{text} is neither a number nor a kernel of the image"
                ))
            },
            Ok,
        )
}

/// nvlink builds no `.init_array`. LLVM leaves a variable for each entry, whose name ends in its
/// priority, and a kernel that walks the array once the loader has put it together.
fn run_initialisers(
    context: &Context,
    module: &Module,
    graph: &Graph,
    kind: &str,
) -> Result<(), Failure> {
    let prefix = format!("__{kind}_array_object_");
    let mut entries: Vec<&[u8]> = graph
        .defined(SymbolKind::Variable)
        .map(|entry| entry.name)
        .filter(|name| name.starts_with(prefix.as_bytes()))
        .collect();
    if entries.is_empty() {
        return Ok(());
    }
    entries.sort_by_key(|name| {
        String::from_utf8_lossy(name)
            .rsplit('_')
            .next()
            .and_then(|priority| priority.parse::<u32>().ok())
    });
    let pointers = entries
        .iter()
        .map(|name| context.read::<8>(module.variable(name)?))
        .collect::<Result<Vec<_>, _>>()?
        .concat();
    let start = context.upload(&pointers)?;
    for (bound, address) in [("start", start), ("end", start + pointers.len() as u64)] {
        context.write(
            module.variable(format!("__{kind}_array_{bound}").as_bytes())?,
            &address.to_le_bytes(),
        )?;
    }
    module
        .kernel(format!("nvptx$device${kind}").as_bytes())?
        .launch(1, 1, &[])?;
    context.synchronise()
}
