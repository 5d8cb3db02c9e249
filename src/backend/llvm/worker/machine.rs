//! LLVM's options, and the NVPTX code generator.

use super::api::{Ref, api, llvm};
use super::ir::{IrModule, buffer_contents, c_string, message};
use crate::backend::llvm::Settings;
use crate::base::error::{Result, fail};
use std::ffi::{CStr, CString};
use std::ptr::null_mut;

pub const TRIPLE: &CStr = c"nvptx64-nvidia-cuda";

pub fn major_version() -> u32 {
    let mut major = 0;
    llvm!(GetVersion(&mut major, null_mut(), null_mut()));
    major
}

pub fn start(arguments: &[String]) {
    llvm!(EnablePrettyStackTrace());
    llvm!(InitializeNVPTXTargetInfo());
    llvm!(InitializeNVPTXTarget());
    llvm!(InitializeNVPTXTargetMC());
    llvm!(InitializeNVPTXAsmPrinter());
    set_options(arguments.iter().map(String::as_str));
}

fn set_options<'a>(options: impl IntoIterator<Item = &'a str>) {
    let words: Vec<CString> = ["LLVM"].into_iter().chain(options).map(c_string).collect();
    let pointers: Vec<_> = words.leak().iter().map(|word| word.as_ptr()).collect();
    let (count, words) = (pointers.len() as i32, pointers.as_ptr());
    match api().parse_options_strictly {
        // SAFETY: the words are C strings that are never freed.
        Some(parse) => unsafe {
            parse(count, words, 0, 0, 0, 0, 0, 0);
        },
        None => llvm!(ParseCommandLineOptions(count, words, c"".as_ptr())),
    }
}

pub struct Machine(Ref);

impl Machine {
    /// The C interface generates code for the machine's data layout, whatever the module's. So the
    /// machine is made to have the module's size of pointers.
    pub fn for_module(settings: &Settings, module: IrModule) -> Result<Self> {
        if module.has_short_pointers() && !settings.has_argument("nvptx-short-ptr") {
            set_options(["-nvptx-short-ptr"]);
        }
        let (mut target, mut error) = (null_mut(), std::ptr::null());
        if llvm!(GetTargetFromTriple(
            TRIPLE.as_ptr(),
            &mut target,
            &mut error
        )) != 0
        {
            return fail(message(error));
        }
        let (cpu, features) = (
            c_string(&settings.cpu),
            c_string(&settings.features.join(",")),
        );
        let (cpu, features, level) = (
            cpu.as_ptr(),
            features.as_ptr(),
            settings.codegen_level.into(),
        );
        let machine = llvm!(CreateTargetMachine(
            target,
            TRIPLE.as_ptr(),
            cpu,
            features,
            level,
            0,
            0
        ));
        let had_short_pointers = module.has_short_pointers();
        let had_layout = !module.data_layout().is_empty();
        llvm!(SetModuleDataLayout(
            module.0,
            llvm!(CreateTargetDataLayout(machine))
        ));
        if had_layout && module.has_short_pointers() != had_short_pointers {
            return fail("-nvptx-short-ptr does not agree with how the bitcode was compiled");
        }
        Ok(Self(machine))
    }

    pub fn run_passes(&self, module: IrModule, pipeline: &str, log: bool) -> Result<()> {
        let (options, pipeline) = (llvm!(CreatePassBuilderOptions()), c_string(pipeline));
        llvm!(PassBuilderOptionsSetDebugLogging(options, log.into()));
        let error = llvm!(RunPasses(module.0, pipeline.as_ptr(), self.0, options));
        if error.is_null() {
            Ok(())
        } else {
            fail(message(llvm!(GetErrorMessage(error))))
        }
    }

    pub fn assembly(&self, module: IrModule) -> Result<&'static [u8]> {
        let (mut error, mut buffer) = (std::ptr::null(), null_mut());
        match llvm!(TargetMachineEmitToMemoryBuffer(
            self.0,
            module.0,
            0,
            &mut error,
            &mut buffer
        )) {
            0 => Ok(buffer_contents(buffer)),
            _ => fail(message(error)),
        }
    }
}
