//! Launches one kernel of a SPIR-V module.

use super::call::{Call, STATUS_BUFFER, exit_status};
use super::{Arguments, skip};
use crate::backend::Refusal;
use crate::backend::spirv::device::build_on_any;
use crate::backend::spirv::opencl::Device;
use crate::base::error::{Diagnostic, InputContext, Result};
use crate::format::spirv::{self, Parameter};

pub fn launch(image: &[u8], arguments: &Arguments) -> Result<u8> {
    let name = arguments.image().display();
    let devices = match Device::taking(spirv::version(image).in_file(&name)?) {
        Ok(devices) => devices,
        Err(reason) => return Ok(skip(arguments, &reason)),
    };
    let call = Call::choose(&spirv::kernels(image).in_file(&name)?, arguments)?;
    let parameters = spirv::parameters(image, call.kernel).in_file(&name)?;
    let size = |(position, parameter): (usize, &Parameter)| match parameter {
        Parameter::Number(size) => Ok(*size),
        Parameter::Buffer if position == 0 => Ok(size_of::<u64>()),
        _ => call.refuse(parameters.len()),
    };
    let sizes = parameters.iter().enumerate().map(size);
    let sizes: Vec<usize> = sizes.collect::<Result<_>>()?;
    let values = call.values(&sizes)?;
    if values.takes_status != (parameters.first() == Some(&Parameter::Buffer)) {
        return call.refuse(parameters.len());
    }

    let built = match build_on_any(&devices, image, &[]) {
        Ok(built) => built,
        Err(Refusal::Faulty { reason, notes }) => {
            let problem = format!("{name} does not load: {reason}");
            return Diagnostic::new(problem).notes(notes).fail();
        }
        Err(Refusal::Unavailable(reason)) => return Ok(skip(arguments, &reason)),
    };
    let kernel = built.program.kernel(call.kernel);
    let kernel = kernel.map_err(call.failed("creating the kernel"))?;
    let unset = call.failed("setting an argument");
    let mut status = None;
    if values.takes_status {
        let buffer = built.context.upload(&vec![0; STATUS_BUFFER]);
        let buffer = buffer.map_err(call.failed("allocating memory"))?;
        kernel.set_buffer(0, buffer).map_err(&unset)?;
        status = Some(buffer);
    }
    for (index, number) in (usize::from(values.takes_status)..).zip(values.numbers) {
        let bytes = &number.to_le_bytes()[..sizes[index]];
        kernel.set_number(index, bytes).map_err(&unset)?;
    }
    let queue = built.context.queue();
    let queue = queue.map_err(call.failed("making a queue"))?;
    let ran = queue.run(&kernel, arguments.blocks, arguments.threads);
    ran.map_err(call.failed("the launch"))?;
    let Some(buffer) = status else {
        return Ok(0);
    };
    let stored = queue.read(buffer);
    Ok(exit_status(
        stored.map_err(call.failed("reading the status"))?,
    ))
}
