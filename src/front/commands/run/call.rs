//! Which kernel the command line names, and with what arguments.

use super::Arguments;
use crate::base::error::{Diagnostic, Result, fail, list};
use crate::format::demangle;
use std::ffi::OsString;
use std::fmt::Display;

/// The size of the zeroed buffer whose first `int` is the exit status.
pub const STATUS_BUFFER: usize = 1 << 20;
const KERNELS_SHOWN: usize = 20;

pub struct Call<'a> {
    pub kernel: &'a [u8],
    words: &'a [OsString],
}

/// What a kernel is given.
pub struct Values {
    /// The first parameter points to the exit status, and the numbers follow it.
    pub takes_status: bool,
    /// Each in the low bytes.
    pub numbers: Vec<u64>,
}

impl<'a> Call<'a> {
    pub fn choose(kernels: &[&'a [u8]], arguments: &'a Arguments) -> Result<Self> {
        let words = &arguments.command[1..];
        let find = |wanted: &str| {
            kernels.iter().copied().find(|name| {
                *name == wanted.as_bytes() || demangle(name).split('(').next() == Some(wanted)
            })
        };
        let refuse = |problem: String| {
            let shown = kernels.iter().take(KERNELS_SHOWN);
            let offer = format!("it has: {}", list(shown.map(|name| demangle(name))));
            Diagnostic::new(problem).note(offer).fail()
        };
        if let Some(name) = &arguments.kernel {
            return match find(name) {
                Some(kernel) => Ok(Self { kernel, words }),
                None => refuse(format!("the image has no kernel {name}")),
            };
        }
        if let Some((first, words)) = words.split_first()
            && let Some(kernel) = first.to_str().and_then(find)
        {
            return Ok(Self { kernel, words });
        }
        match kernels {
            [kernel] => Ok(Self { kernel, words }),
            _ => refuse("name the kernel to launch".into()),
        }
    }

    /// `sizes` are those of the kernel's parameters.
    pub fn values(&self, sizes: &[usize]) -> Result<Values> {
        let takes_status = sizes.len() == self.words.len() + 1 && sizes[0] == size_of::<u64>();
        let rest = &sizes[usize::from(takes_status)..];
        if rest.len() != self.words.len() || rest.iter().any(|size| *size > size_of::<u64>()) {
            return self.refuse(sizes.len());
        }
        let numbers = self.words.iter().zip(rest);
        let numbers = numbers.map(|(word, size)| number(word, *size));
        Ok(Values {
            takes_status,
            numbers: numbers.collect::<Result<_>>()?,
        })
    }

    pub fn refuse<T>(&self, parameters: usize) -> Result<T> {
        let (kernel, numbers) = (demangle(self.kernel), self.words.len());
        let problem =
            format!("kernel {kernel} has {parameters} parameters, and got {numbers} numbers");
        Diagnostic::new(problem)
            .note("each parameter takes a number, but the first may be an int * that receives the exit status")
            .fail()
    }

    /// Turns a driver's failure into the report of a step.
    pub fn failed<F: Display>(&self, step: &'static str) -> impl Fn(F) -> Diagnostic {
        let kernel = demangle(self.kernel);
        move |failure| Diagnostic::new(format_args!("{kernel}: {step} failed with {failure}"))
    }
}

fn number(word: &OsString, size: usize) -> Result<u64> {
    let text = word.to_string_lossy();
    if let Ok(integer) = text.parse::<i128>() {
        return Ok(integer as u64);
    }
    let bits = match size {
        4 => text.parse::<f32>().map(|value| value.to_bits().into()),
        _ => text.parse::<f64>().map(f64::to_bits),
    };
    bits.or_else(|_| {
        fail(format_args!(
            "{text} is neither a number nor a kernel of the image"
        ))
    })
}

/// A status of 256 must not pass for success.
pub fn exit_status(stored: [u8; 4]) -> u8 {
    match stored {
        [0, 0, 0, 0] => 0,
        [0, ..] => 1,
        [low, ..] => low,
    }
}
