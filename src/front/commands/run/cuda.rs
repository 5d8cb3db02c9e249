//! Launches one kernel of a cubin, between its constructors and destructors.

use super::Arguments;
use super::call::{Call, STATUS_BUFFER, Values, exit_status};
use crate::backend::nvidia::device::cuda::{Context, Driver, Failure, Gpu, Module};
use crate::base::error::{InputContext, Result, fail};
use crate::base::target::Sm;
use crate::format::SymbolKind;
use crate::format::cubin::{Cubin, Graph};

pub fn launch(sm: Sm, image: &[u8], arguments: &Arguments) -> Result<u8> {
    let name = arguments.image().display();
    let cubin = Cubin::parse(image).in_file(&name)?;
    let graph = cubin.graph().in_file(&name)?;
    let kernels = graph.defined(SymbolKind::Kernel).map(|kernel| kernel.name);
    let kernels = Vec::from_iter(kernels.filter(|name| !name.starts_with(b"nvptx$device$")));
    let call = Call::choose(&kernels, arguments)?;
    let values = call.values(&cubin.parameter_sizes(call.kernel).in_file(&name)?)?;

    let gpus = Driver::open().and_then(|driver| driver.gpus_for(sm));
    let mut gpus = gpus.or_else(fail)?.into_iter();
    while let Some(gpu) = gpus.next() {
        // A GPU that is taken or too full leaves the run to the next.
        let may_pass = |failure: &Failure| !failure.is_about_image() && gpus.len() > 0;
        let context = match current_context(gpu) {
            Err(failure) if may_pass(&failure) => continue,
            context => context.map_err(call.failed("making a context"))?,
        };
        let module = match context.load(image) {
            Err(failure) if may_pass(&failure) => continue,
            module => module.map_err(call.failed("loading the image"))?,
        };
        return run(&context, &module, &graph, &call, values, arguments);
    }
    unreachable!("the last GPU passes nothing on")
}

fn current_context(gpu: Gpu) -> Result<Context, Failure> {
    let context = Context::new(gpu)?;
    context.make_current()?;
    Ok(context)
}

fn run(
    context: &Context,
    module: &Module,
    graph: &Graph,
    call: &Call,
    values: Values,
    arguments: &Arguments,
) -> Result<u8> {
    let kernel = module.kernel(call.kernel);
    let kernel = kernel.map_err(call.failed("loading the kernel"))?;
    let mut status = None;
    if values.takes_status {
        let buffer = context.upload(&vec![0; STATUS_BUFFER]);
        status = Some(buffer.map_err(call.failed("allocating memory"))?);
    }
    let words = Vec::from_iter(status.into_iter().chain(values.numbers));
    run_initialisers(context, module, graph, "init").map_err(call.failed("a constructor"))?;
    kernel
        .launch(arguments.blocks, arguments.threads, &words)
        .and_then(|()| context.synchronise())
        .map_err(call.failed("the launch"))?;
    run_initialisers(context, module, graph, "fini").map_err(call.failed("a destructor"))?;
    let Some(address) = status else {
        return Ok(0);
    };
    let stored = context.read(address);
    Ok(exit_status(
        stored.map_err(call.failed("reading the status"))?,
    ))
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
