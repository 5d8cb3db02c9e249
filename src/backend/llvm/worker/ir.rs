//! LLVM's contexts and modules. This process has one thread, and nothing outlives its task.

use super::api::{Ref, llvm};
use super::value::Value;
use crate::base::error::{Result, fail};
use foldhash::HashSet;
use std::ffi::{CStr, CString, c_char};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering};

pub fn c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

pub fn message(text: *const c_char) -> String {
    // SAFETY: LLVM's messages are C strings.
    unsafe { CStr::from_ptr(text) }
        .to_string_lossy()
        .into_owned()
}

pub fn buffer_contents(buffer: Ref) -> &'static [u8] {
    // SAFETY: the buffer is never freed.
    unsafe {
        std::slice::from_raw_parts(llvm!(GetBufferStart(buffer)), llvm!(GetBufferSize(buffer)))
    }
}

pub fn chain(first: Ref, next: impl Fn(Ref) -> Ref) -> impl Iterator<Item = Ref> {
    let present = |handle: Ref| (!handle.is_null()).then_some(handle);
    std::iter::successors(present(first), move |handle| present(next(*handle)))
}

/// What all modules live in.
pub struct Context(Ref);

impl Context {
    pub fn new() -> Self {
        let context = llvm!(ContextCreate());
        llvm!(ContextSetDiscardValueNames(context, 1));
        Self(context)
    }

    pub fn empty_module(&self) -> IrModule {
        IrModule(llvm!(ModuleCreateWithNameInContext(
            c"lto".as_ptr(),
            self.0
        )))
    }

    /// Reads declarations only. A body is read when it is linked or materialised.
    pub fn load_lazily(&self, bitcode: &'static [u8], name: &str) -> Result<IrModule> {
        let mut module = null_mut();
        match llvm!(GetBitcodeModuleInContext2(
            self.0,
            buffer(bitcode, name),
            &mut module
        )) {
            0 => Ok(IrModule(module)),
            _ => fail("LLVM cannot read this bitcode"),
        }
    }

    /// Reads all of a module, which is when LLVM upgrades old metadata.
    pub fn load(&self, bitcode: &'static [u8], name: &str) -> Result<IrModule> {
        let mut module = null_mut();
        match llvm!(ParseBitcodeInContext2(
            self.0,
            buffer(bitcode, name),
            &mut module
        )) {
            0 => Ok(IrModule(module)),
            _ => fail("LLVM cannot read this bitcode"),
        }
    }

    /// Reads text, which LLVM does only in a context that keeps the names of values.
    pub fn parse(&self, text: &[u8]) -> Result<IrModule> {
        let buffer = llvm!(CreateMemoryBufferWithMemoryRangeCopy(
            text.as_ptr(),
            text.len(),
            c"slice".as_ptr()
        ));
        let (mut module, mut error) = (null_mut(), std::ptr::null());
        llvm!(ContextSetDiscardValueNames(self.0, 0));
        let status = llvm!(ParseIRInContext(self.0, buffer, &mut module, &mut error));
        llvm!(ContextSetDiscardValueNames(self.0, 1));
        if status == 0 {
            Ok(IrModule(module))
        } else {
            fail(message(error))
        }
    }
}

fn buffer(bytes: &'static [u8], name: &str) -> Ref {
    let name = c_string(name);
    llvm!(CreateMemoryBufferWithMemoryRange(
        bytes.as_ptr(),
        bytes.len(),
        name.as_ptr(),
        0
    ))
}

#[derive(Clone, Copy)]
pub struct IrModule(pub(super) Ref);

impl IrModule {
    pub fn set_triple(self, triple: &CStr) {
        llvm!(SetTarget(self.0, triple.as_ptr()));
    }

    pub fn take_target_of(self, other: Self) {
        llvm!(SetTarget(self.0, llvm!(GetTarget(other.0))));
        llvm!(SetDataLayout(self.0, llvm!(GetDataLayoutStr(other.0))));
    }

    pub fn triple(self) -> String {
        message(llvm!(GetTarget(self.0)))
    }

    pub fn is_for_any_system(self) -> bool {
        self.triple().ends_with("-gpulibs")
    }

    pub fn data_layout(self) -> String {
        message(llvm!(GetDataLayoutStr(self.0)))
    }

    pub fn clear_data_layout(self) {
        llvm!(SetDataLayout(self.0, c"".as_ptr()));
    }

    /// Whether its pointers into shared memory have 32 bits.
    pub fn has_short_pointers(self) -> bool {
        self.data_layout().contains("-p3:32")
    }

    /// In bytes.
    pub fn size_of(self, variable: Value) -> u64 {
        llvm!(ABISizeOfType(
            llvm!(GetModuleDataLayout(self.0)),
            llvm!(GlobalGetValueType(variable.0))
        ))
    }

    pub fn alignment_of(self, variable: Value) -> u32 {
        let layout = llvm!(GetModuleDataLayout(self.0));
        match llvm!(GetAlignment(variable.0)) {
            0 => llvm!(ABIAlignmentOfType(
                layout,
                llvm!(GlobalGetValueType(variable.0))
            )),
            stated => stated,
        }
    }

    /// Empty unless the variable is a structure.
    pub fn field_offsets(self, variable: Value) -> Vec<u64> {
        const STRUCTURE_TYPE: i32 = 10;
        let layout = llvm!(GetModuleDataLayout(self.0));
        let kind = llvm!(GlobalGetValueType(variable.0));
        if llvm!(GetTypeKind(kind)) != STRUCTURE_TYPE {
            return Vec::new();
        }
        let fields = 0..llvm!(CountStructElementTypes(kind));
        fields
            .map(|field| llvm!(OffsetOfElement(layout, kind, field)))
            .collect()
    }

    /// The bytes that follow the last field of a structure.
    pub fn tail_padding(self, variable: Value) -> u64 {
        let offsets = self.field_offsets(variable);
        let Some(start) = offsets.last() else {
            return 0;
        };
        let kind = llvm!(GlobalGetValueType(variable.0));
        let last = llvm!(StructGetTypeAtIndex(kind, offsets.len() as u32 - 1));
        let size = llvm!(ABISizeOfType(llvm!(GetModuleDataLayout(self.0)), last));
        self.size_of(variable) - start - size
    }

    pub fn copy(self) -> Self {
        Self(llvm!(CloneModule(self.0)))
    }

    /// Gives what `work` does, unless LLVM has a warning or an error, which is then not printed.
    pub fn unless_llvm_objects<T>(self, work: impl FnOnce() -> T) -> Option<T> {
        static HAS_OBJECTED: AtomicBool = AtomicBool::new(false);
        extern "C" fn note(diagnostic: Ref, _: Ref) {
            const WARNING: i32 = 1;
            if llvm!(GetDiagInfoSeverity(diagnostic)) <= WARNING {
                HAS_OBJECTED.store(true, Ordering::Relaxed);
            }
        }
        let context = llvm!(GetModuleContext(self.0));
        llvm!(ContextSetDiagnosticHandler(context, Some(note), null_mut()));
        let result = work();
        llvm!(ContextSetDiagnosticHandler(context, None, null_mut()));
        (!HAS_OBJECTED.swap(false, Ordering::Relaxed)).then_some(result)
    }

    /// Whether it has assembly outside its functions.
    pub fn has_assembly(self) -> bool {
        let mut length = 0;
        llvm!(GetModuleInlineAsm(self.0, &mut length));
        length > 0
    }

    /// What `__attribute__((used))` asks to keep as it is.
    pub fn marked_used(self) -> HashSet<Value> {
        let lists = [c"llvm.used", c"llvm.compiler.used"].map(|name| self.variable(name));
        let present = lists.into_iter().flatten();
        present.flat_map(Value::mentioned_globals).collect()
    }

    pub fn variable(self, name: &CStr) -> Option<Value> {
        let variable = llvm!(GetNamedGlobal(self.0, name.as_ptr()));
        (!variable.is_null()).then_some(Value(variable))
    }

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

    pub fn text(self) -> &'static [u8] {
        // SAFETY: LLVM returns a C string, which is never freed.
        unsafe { CStr::from_ptr(llvm!(PrintModuleToString(self.0))) }.to_bytes()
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

    fn byte(self) -> Ref {
        llvm!(Int8TypeInContext(llvm!(GetModuleContext(self.0))))
    }

    pub fn is_array_of_bytes(self, variable: Value) -> bool {
        const ARRAY_TYPE: i32 = 11;
        let kind = llvm!(GlobalGetValueType(variable.0));
        llvm!(GetTypeKind(kind)) == ARRAY_TYPE && llvm!(GetElementType(kind)) == self.byte()
    }

    pub fn replace_with_bytes(self, variable: Value, size: u64) -> Value {
        self.replace(variable, llvm!(ArrayType2(self.byte(), size)))
    }

    pub fn replace_with_vector(self, variable: Value, size: u64) -> Value {
        self.replace(variable, llvm!(VectorType(self.byte(), size as u32)))
    }

    /// Gives a nameless and uninitialised variable, with the other's linkage, alignment and metadata.
    fn replace(self, variable: Value, kind: Ref) -> Value {
        let space = variable.address_space();
        let bytes = Value(llvm!(AddGlobalInAddressSpace(
            self.0,
            kind,
            c"".as_ptr(),
            space
        )));
        llvm!(SetInitializer(bytes.0, llvm!(GetPoison(kind))));
        bytes.set_alignment(self.alignment_of(variable));
        bytes.set_linkage_alone(variable.linkage());
        bytes.take_metadata_of(variable);
        variable.replace_uses_with(bytes);
        variable.delete_variable();
        bytes
    }

    /// Adds a variable that holds the addresses of some functions.
    pub fn add_table(self, name: &str, functions: &[Value]) -> Option<Value> {
        const GLOBAL_SPACE: u32 = 1;
        let element = llvm!(TypeOf(functions.first()?.0));
        let handles: Vec<Ref> = functions.iter().map(|function| function.0).collect();
        let contents = llvm!(ConstArray2(element, handles.as_ptr(), handles.len() as u64));
        let (kind, name) = (llvm!(TypeOf(contents)), c_string(name));
        let table = llvm!(AddGlobalInAddressSpace(
            self.0,
            kind,
            name.as_ptr(),
            GLOBAL_SPACE
        ));
        llvm!(SetInitializer(table, contents));
        Some(Value(table))
    }
}
