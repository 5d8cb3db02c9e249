//! LLVM's handles as values. This process has one thread, and nothing outlives its task.

use super::api::{Ref, api};
use crate::backend::llvm::LtoSettings;
use crate::base::error::{Result, fail};
use std::ffi::{CStr, CString, c_char};
use std::ptr::null_mut;

const TRIPLE: &CStr = c"nvptx64-nvidia-cuda";

macro_rules! llvm {
    ($function:ident($($argument:expr),*)) => {{
        // SAFETY: every handle comes from LLVM and is of the kind that this function takes.
        #[allow(unused_unsafe)]
        unsafe { (api().$function)($($argument),*) }
    }};
}

fn c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

fn message(text: *const c_char) -> String {
    // SAFETY: LLVM's messages are C strings.
    unsafe { CStr::from_ptr(text) }
        .to_string_lossy()
        .into_owned()
}

fn buffer_contents(buffer: Ref) -> &'static [u8] {
    // SAFETY: the buffer is never freed.
    unsafe {
        std::slice::from_raw_parts(llvm!(GetBufferStart(buffer)), llvm!(GetBufferSize(buffer)))
    }
}

fn chain(first: Ref, next: impl Fn(Ref) -> Ref) -> impl Iterator<Item = Ref> {
    let present = |handle: Ref| (!handle.is_null()).then_some(handle);
    std::iter::successors(present(first), move |handle| present(next(*handle)))
}

pub fn major_version() -> u32 {
    let mut major = 0;
    llvm!(GetVersion(&mut major, null_mut(), null_mut()));
    major
}

/// The NVPTX code generator, and the context that all modules live in.
pub struct Machine {
    machine: Ref,
    context: Ref,
}

impl Machine {
    pub fn new(settings: &LtoSettings) -> Result<Self> {
        llvm!(EnablePrettyStackTrace());
        llvm!(InitializeNVPTXTargetInfo());
        llvm!(InitializeNVPTXTarget());
        llvm!(InitializeNVPTXTargetMC());
        llvm!(InitializeNVPTXAsmPrinter());
        let words: Vec<CString> = ["LLVM"]
            .into_iter()
            .chain(settings.arguments.iter().map(String::as_str))
            .map(c_string)
            .collect();
        let pointers: Vec<_> = words.leak().iter().map(|word| word.as_ptr()).collect();
        match api().parse_options_strictly {
            // SAFETY: the words are C strings that are never freed.
            Some(parse) => {
                unsafe { parse(pointers.len() as i32, pointers.as_ptr(), 0, 0, 0, 0, 0, 0) };
            }
            None => llvm!(ParseCommandLineOptions(
                pointers.len() as i32,
                pointers.as_ptr(),
                c"".as_ptr()
            )),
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
        let (cpu, features, level) = (
            c_string(&settings.cpu),
            c_string(&settings.features),
            settings.codegen_level.into(),
        );
        let machine = llvm!(CreateTargetMachine(
            target,
            TRIPLE.as_ptr(),
            cpu.as_ptr(),
            features.as_ptr(),
            level,
            0,
            0
        ));
        let context = llvm!(ContextCreate());
        llvm!(ContextSetDiscardValueNames(context, 1));
        Ok(Self { machine, context })
    }

    pub fn empty_module(&self) -> Module {
        Module(llvm!(ModuleCreateWithNameInContext(
            c"lto".as_ptr(),
            self.context
        )))
    }

    /// Reads declarations only. A body is read when it is linked or materialised.
    pub fn load_lazily(&self, bitcode: &'static [u8], name: &str) -> Result<Module> {
        let name = c_string(name);
        let buffer = llvm!(CreateMemoryBufferWithMemoryRange(
            bitcode.as_ptr(),
            bitcode.len(),
            name.as_ptr(),
            0
        ));
        let mut module = null_mut();
        if llvm!(GetBitcodeModuleInContext2(
            self.context,
            buffer,
            &mut module
        )) != 0
        {
            return fail("LLVM cannot read this bitcode");
        }
        // Libraries such as libdevice name another operating system, which makes no difference.
        llvm!(SetTarget(module, TRIPLE.as_ptr()));
        if message(llvm!(GetDataLayoutStr(module))).is_empty() {
            llvm!(SetModuleDataLayout(
                module,
                llvm!(CreateTargetDataLayout(self.machine))
            ));
        }
        Ok(Module(module))
    }

    /// Writes a module out and reads it back whole, which is when LLVM upgrades old metadata.
    pub fn reread(&self, module: Module) -> Result<Module> {
        let mut copy = null_mut();
        match llvm!(ParseBitcodeInContext2(
            self.context,
            llvm!(WriteBitcodeToMemoryBuffer(module.0)),
            &mut copy
        )) {
            0 => Ok(Module(copy)),
            _ => fail("LLVM cannot read its own bitcode"),
        }
    }

    pub fn run_passes(&self, module: Module, pipeline: &str, log: bool) -> Result<()> {
        let (options, pipeline) = (llvm!(CreatePassBuilderOptions()), c_string(pipeline));
        llvm!(PassBuilderOptionsSetDebugLogging(options, log.into()));
        let error = llvm!(RunPasses(
            module.0,
            pipeline.as_ptr(),
            self.machine,
            options
        ));
        if error.is_null() {
            Ok(())
        } else {
            fail(message(llvm!(GetErrorMessage(error))))
        }
    }

    pub fn assembly(&self, module: Module) -> Result<&'static [u8]> {
        let (mut error, mut buffer) = (std::ptr::null(), null_mut());
        match llvm!(TargetMachineEmitToMemoryBuffer(
            self.machine,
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

#[derive(Clone, Copy)]
pub struct Module(Ref);

impl Module {
    pub fn functions(self) -> impl Iterator<Item = Value> {
        chain(llvm!(GetFirstFunction(self.0)), |function| {
            llvm!(GetNextFunction(function))
        })
        .map(Value)
    }

    pub fn variables(self) -> impl Iterator<Item = Value> {
        chain(llvm!(GetFirstGlobal(self.0)), |variable| {
            llvm!(GetNextGlobal(variable))
        })
        .map(Value)
    }

    pub fn aliases(self) -> impl Iterator<Item = Value> {
        chain(llvm!(GetFirstGlobalAlias(self.0)), |alias| {
            llvm!(GetNextGlobalAlias(alias))
        })
        .map(Value)
    }

    /// A list, so that the caller can add to the module.
    pub fn globals(self) -> Vec<Value> {
        self.functions()
            .chain(self.variables())
            .chain(self.aliases())
            .collect()
    }

    pub fn has_metadata(self, name: &CStr) -> bool {
        llvm!(GetNamedMetadataNumOperands(self.0, name.as_ptr())) > 0
    }

    /// Sets a module flag to 1, if the module has it and LLVM would refuse to link differing values.
    pub fn raise_flag(self, name: &str) {
        let list = c"llvm.module.flags".as_ptr();
        let mut flags = vec![null_mut(); llvm!(GetNamedMetadataNumOperands(self.0, list)) as usize];
        llvm!(GetNamedMetadataOperands(self.0, list, flags.as_mut_ptr()));
        for flag in flags {
            // That behaviour is number 1, so it serves as the new value too.
            let [behaviour, key, _] = Value(flag).operands().collect::<Vec<_>>()[..] else {
                continue;
            };
            let mut length = 0;
            let text = llvm!(GetMDString(key.0, &mut length));
            // SAFETY: LLVM returns a string with its length.
            if !text.is_null()
                && unsafe { std::slice::from_raw_parts(text, length as usize) } == name.as_bytes()
            {
                llvm!(ReplaceMDNodeOperandWith(
                    flag,
                    2,
                    llvm!(ValueAsMetadata(behaviour.0))
                ));
            }
        }
    }

    /// Moves what is needed of `source` into this module, and destroys `source`.
    pub fn absorb(self, source: Self) -> Result<()> {
        if llvm!(LinkModules2(self.0, source.0)) == 0 {
            Ok(())
        } else {
            fail("LLVM cannot link these modules")
        }
    }

    /// Reads the bodies of a lazily loaded module, as running no passes over them does.
    pub fn materialise(self) {
        let manager = llvm!(CreateFunctionPassManagerForModule(self.0));
        for function in self.functions().filter(|function| function.is_defined()) {
            llvm!(RunFunctionPassManager(manager, function.0));
        }
    }

    pub fn bitcode(self) -> &'static [u8] {
        buffer_contents(llvm!(WriteBitcodeToMemoryBuffer(self.0)))
    }

    /// Adds an external declaration with the type of `model`.
    pub fn declare_like(self, model: Value, name: &[u8]) -> Value {
        const FUNCTION_TYPE: i32 = 9;
        let value_type = llvm!(GlobalGetValueType(model.0));
        let declaration = if llvm!(GetTypeKind(value_type)) == FUNCTION_TYPE {
            llvm!(AddFunction(self.0, c"".as_ptr(), value_type))
        } else {
            llvm!(AddGlobalInAddressSpace(
                self.0,
                value_type,
                c"".as_ptr(),
                model.address_space()
            ))
        };
        if model.is_variable() {
            llvm!(SetAlignment(declaration, llvm!(GetAlignment(model.0))));
            llvm!(SetGlobalConstant(
                declaration,
                llvm!(IsGlobalConstant(model.0))
            ));
        }
        Value(declaration).rename(name);
        Value(declaration)
    }

    /// Adds a variable that holds the addresses of some functions.
    pub fn add_table(self, name: &str, functions: &[Value]) {
        const GLOBAL_SPACE: u32 = 1;
        let Some(first) = functions.first() else {
            return;
        };
        let (handles, name): (Vec<Ref>, _) = (
            functions.iter().map(|function| function.0).collect(),
            c_string(name),
        );
        let table = llvm!(ConstArray2(
            llvm!(TypeOf(first.0)),
            handles.as_ptr(),
            handles.len() as u64
        ));
        llvm!(SetInitializer(
            llvm!(AddGlobalInAddressSpace(
                self.0,
                llvm!(TypeOf(table)),
                name.as_ptr(),
                GLOBAL_SPACE
            )),
            table
        ));
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Linkage(i32);

impl Linkage {
    pub const EXTERNAL: Self = Self(0);
    pub const AVAILABLE_EXTERNALLY: Self = Self(1);
    pub const LINK_ONCE: Self = Self(2);
    pub const LINK_ONCE_ODR: Self = Self(3);
    pub const WEAK: Self = Self(5);
    pub const WEAK_ODR: Self = Self(6);
    pub const INTERNAL: Self = Self(8);
    pub const PRIVATE: Self = Self(9);
    pub const EXTERNAL_WEAK: Self = Self(12);
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value(Ref);

impl Value {
    pub fn name(self) -> Vec<u8> {
        let mut length = 0;
        let start = llvm!(GetValueName2(self.0, &mut length));
        // SAFETY: LLVM returns a name with its length.
        if length == 0 {
            Vec::new()
        } else {
            unsafe { std::slice::from_raw_parts(start, length) }.to_vec()
        }
    }

    /// LLVM adds a number if the name is taken.
    pub fn rename(self, name: &[u8]) {
        llvm!(SetValueName2(self.0, name.as_ptr(), name.len()));
    }

    pub fn linkage(self) -> Linkage {
        Linkage(llvm!(GetLinkage(self.0)))
    }

    /// Also takes it out of any comdat, which PTX lacks.
    pub fn set_linkage(self, linkage: Linkage) {
        llvm!(SetVisibility(self.0, 0));
        llvm!(SetLinkage(self.0, linkage.0));
        if !self.is_alias() {
            llvm!(SetComdat(self.0, null_mut()));
        }
    }

    /// An intrinsic, or a list such as `llvm.used`.
    pub fn is_reserved(self) -> bool {
        self.name().starts_with(b"llvm.")
    }

    pub fn is_local(self) -> bool {
        matches!(self.linkage(), Linkage::INTERNAL | Linkage::PRIVATE)
    }

    pub fn is_defined(self) -> bool {
        llvm!(IsDeclaration(self.0)) == 0
    }

    pub fn is_global(self) -> bool {
        !llvm!(IsAGlobalValue(self.0)).is_null()
    }

    pub fn is_variable(self) -> bool {
        !llvm!(IsAGlobalVariable(self.0)).is_null()
    }

    pub fn is_alias(self) -> bool {
        !llvm!(IsAGlobalAlias(self.0)).is_null()
    }

    pub fn address_space(self) -> u32 {
        llvm!(GetPointerAddressSpace(llvm!(TypeOf(self.0))))
    }

    pub fn operands(self) -> impl DoubleEndedIterator<Item = Self> {
        (0..llvm!(GetNumOperands(self.0)) as u32)
            .map(move |index| Self(llvm!(GetOperand(self.0, index))))
    }

    pub fn set_last_operand(self, value: Self) {
        llvm!(SetOperand(
            self.0,
            llvm!(GetNumOperands(self.0)) as u32 - 1,
            value.0
        ));
    }

    pub fn users(self) -> Vec<Self> {
        chain(llvm!(GetFirstUse(self.0)), |used| llvm!(GetNextUse(used)))
            .map(|used| Self(llvm!(GetUser(used))))
            .collect()
    }

    /// The globals that a variable's initialiser or an alias mentions, through any constants.
    pub fn mentioned_globals(self) -> Vec<Self> {
        let inner = |value: &Self| {
            if value.is_global() {
                Vec::new()
            } else {
                value.operands().collect()
            }
        };
        crate::base::graph::reachable(self.operands(), inner)
            .into_iter()
            .filter(|value| value.is_global())
            .collect()
    }

    /// The function that this is an instruction of, if it is one.
    pub fn enclosing_function(self) -> Option<Self> {
        (!llvm!(IsAInstruction(self.0)).is_null()).then(|| {
            Self(llvm!(GetBasicBlockParent(llvm!(GetInstructionParent(
                self.0
            )))))
        })
    }

    /// Whether this is a plain call of `function`, which does not also pass its address.
    pub fn is_call_of(self, function: Self) -> bool {
        let mut operands = self.operands().rev();
        !llvm!(IsACallInst(self.0)).is_null()
            && llvm!(GetCalledFunctionType(self.0)) == llvm!(GlobalGetValueType(function.0))
            && operands.next() == Some(function)
            && operands.all(|argument| argument != function)
    }

    /// Whether this floating-point call may be approximated.
    pub fn allows_approximation(self) -> bool {
        const APPROXIMATE_FUNCTIONS: u32 = 1 << 6;
        llvm!(GetFastMathFlags(self.0)) & APPROXIMATE_FUNCTIONS != 0
    }

    pub fn instruction_count(self) -> usize {
        let blocks = chain(llvm!(GetFirstBasicBlock(self.0)), |block| {
            llvm!(GetNextBasicBlock(block))
        });
        blocks
            .map(|block| {
                chain(llvm!(GetFirstInstruction(block)), |instruction| {
                    llvm!(GetNextInstruction(instruction))
                })
                .count()
            })
            .sum()
    }

    pub fn replace_uses_with(self, other: Self) {
        llvm!(ReplaceAllUsesWith(self.0, other.0));
    }

    pub fn null(self) -> Self {
        Self(llvm!(ConstNull(llvm!(TypeOf(self.0)))))
    }

    /// For a variable that nothing uses. The handle is dead afterwards.
    pub fn delete_variable(self) {
        llvm!(DeleteGlobal(self.0));
    }
}
