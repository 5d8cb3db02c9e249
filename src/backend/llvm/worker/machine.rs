//! LLVM's options, and its code generator.

use super::api::{Ref, api, llvm};
use super::ir::{IrModule, buffer_contents, c_string, message};
use crate::backend::llvm::{Isa, Settings};
use crate::base::error::{Result, fail};
use std::ffi::{CStr, CString};
use std::ptr::null_mut;

pub const NVPTX_TRIPLE: &CStr = c"nvptx64-nvidia-cuda";
const ASSEMBLY_FILE: i32 = 0;
const OBJECT_FILE: i32 = 1;

pub fn major_version() -> u32 {
    let mut major = 0;
    llvm!(GetVersion(&mut major, null_mut(), null_mut()));
    major
}

pub fn start(arguments: &[String]) {
    llvm!(EnablePrettyStackTrace());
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

pub struct Machine {
    handle: Ref,
    /// Whether the vectorisers run, where that is not left to LLVM's defaults.
    vectorises: Option<bool>,
}

impl Machine {
    pub fn for_module(settings: &Settings, module: IrModule) -> Result<Self> {
        match settings.isa {
            Isa::Nvptx => Self::for_nvptx(settings, module),
            Isa::Amdgpu => Ok(Self {
                // As in ld.lld.
                vectorises: Some(settings.level > 1),
                ..Self::new(settings, &c_string(&module.triple()), module)?
            }),
        }
    }

    /// The C interface generates code for the machine's data layout, whatever the module's. So the
    /// machine is made to have the module's size of pointers.
    fn for_nvptx(settings: &Settings, module: IrModule) -> Result<Self> {
        let had_short_pointers = module.has_short_pointers();
        if had_short_pointers && !settings.has_argument("nvptx-short-ptr") {
            set_options(["-nvptx-short-ptr"]);
        }
        let had_layout = !module.data_layout().is_empty();
        let machine = Self::new(settings, NVPTX_TRIPLE, module)?;
        if had_layout && module.has_short_pointers() != had_short_pointers {
            return fail("-nvptx-short-ptr does not agree with how the bitcode was compiled");
        }
        Ok(machine)
    }

    fn new(settings: &Settings, triple: &CStr, module: IrModule) -> Result<Self> {
        let (triple, mut target, mut error) = (triple.as_ptr(), null_mut(), std::ptr::null());
        if llvm!(GetTargetFromTriple(triple, &mut target, &mut error)) != 0 {
            return fail(message(error));
        }
        let cpu = c_string(&settings.cpu);
        let features = c_string(&settings.features.join(","));
        let (cpu, features) = (cpu.as_ptr(), features.as_ptr());
        let level = settings.codegen_level.into();
        let handle = llvm!(CreateTargetMachine(
            target, triple, cpu, features, level, 0, 0
        ));
        let layout = llvm!(CreateTargetDataLayout(handle));
        llvm!(SetModuleDataLayout(module.0, layout));
        Ok(Self {
            handle,
            vectorises: None,
        })
    }

    pub fn run_passes(&self, module: IrModule, pipeline: &str, log: bool) -> Result<()> {
        let (options, pipeline) = (llvm!(CreatePassBuilderOptions()), c_string(pipeline));
        llvm!(PassBuilderOptionsSetDebugLogging(options, log.into()));
        if let Some(vectorises) = self.vectorises.map(i32::from) {
            llvm!(PassBuilderOptionsSetLoopVectorization(options, vectorises));
            llvm!(PassBuilderOptionsSetSLPVectorization(options, vectorises));
        }
        let error = llvm!(RunPasses(module.0, pipeline.as_ptr(), self.handle, options));
        if error.is_null() {
            Ok(())
        } else {
            fail(message(llvm!(GetErrorMessage(error))))
        }
    }

    pub fn assembly(&self, module: IrModule) -> Result<&'static [u8]> {
        self.emit(module, ASSEMBLY_FILE)
    }

    pub fn object(&self, module: IrModule) -> Result<&'static [u8]> {
        self.emit(module, OBJECT_FILE)
    }

    fn emit(&self, module: IrModule, kind: i32) -> Result<&'static [u8]> {
        let (mut error, mut buffer) = (std::ptr::null(), null_mut());
        match llvm!(TargetMachineEmitToMemoryBuffer(
            self.handle,
            module.0,
            kind,
            &mut error,
            &mut buffer
        )) {
            0 => Ok(buffer_contents(buffer)),
            _ => fail(message(error)),
        }
    }
}
