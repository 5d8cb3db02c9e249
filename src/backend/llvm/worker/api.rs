//! The part of LLVM's C interface that we use, looked up at run time. It is the same in 19 and 22.

use crate::backend::llvm::Isa;
use crate::base::error::{Result, fail};
use std::ffi::{c_char, c_int, c_uint, c_void};
use std::path::Path;
use std::sync::OnceLock;

/// Any of LLVM's handles.
pub type Ref = *mut c_void;
type Text = *const c_char;
type Bool = c_int;

/// The C interface ignores an option that LLVM does not know. `cl::ParseCommandLineOptions` reports
/// it and exits. Its parameters differ by version, but after the first two all may be zero.
type ParseOptions =
    unsafe extern "C" fn(c_int, *const Text, usize, usize, usize, usize, usize, usize) -> bool;
const STRICT_PARSERS: [&str; 2] = [
    "_ZN4llvm2cl23ParseCommandLineOptionsEiPKPKcNS_9StringRefEPNS_11raw_ostreamES2_b",
    "_ZN4llvm2cl23ParseCommandLineOptionsEiPKPKcNS_9StringRefEPNS_11raw_ostreamEPNS_3vfs10FileSystemES2_b",
];

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        pub struct Api {
            pub parse_options_strictly: Option<ParseOptions>,
            $(pub $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        /// # Safety
        /// `library` is LLVM, and stays loaded.
        unsafe fn look_up(library: &libloading::Library) -> Result<Api, libloading::Error> {
            // SAFETY: each signature is that of LLVM's headers.
            let strict = STRICT_PARSERS.iter().find_map(|name| unsafe { library.get::<ParseOptions>(*name) }.ok());
            Ok(Api {
                parse_options_strictly: strict.map(|parser| *parser),
                $($name: *unsafe { library.get(concat!("LLVM", stringify!($name))) }?,)*
            })
        }
    };
}

functions! {
    GetVersion(*mut c_uint, *mut c_uint, *mut c_uint);
    EnablePrettyStackTrace();
    GetEnumAttributeKindForName(Text, usize) -> c_uint;
    RemoveEnumAttributeAtIndex(Ref, c_uint, c_uint);
    ParseCommandLineOptions(c_int, *const Text, Text);
    GetTargetFromTriple(Text, *mut Ref, *mut Text) -> Bool;
    CreateTargetMachine(Ref, Text, Text, Text, c_int, c_int, c_int) -> Ref;
    CreateTargetDataLayout(Ref) -> Ref;
    TargetMachineEmitToMemoryBuffer(Ref, Ref, c_int, *mut Text, *mut Ref) -> Bool;
    CreatePassBuilderOptions() -> Ref;
    PassBuilderOptionsSetDebugLogging(Ref, Bool);
    RunPasses(Ref, Text, Ref, Ref) -> Ref;
    GetErrorMessage(Ref) -> Text;
    CreateFunctionPassManagerForModule(Ref) -> Ref;
    RunFunctionPassManager(Ref, Ref) -> Bool;
    ContextCreate() -> Ref;
    ContextSetDiscardValueNames(Ref, Bool);
    CreateMemoryBufferWithMemoryRange(*const u8, usize, Text, Bool) -> Ref;
    CreateMemoryBufferWithMemoryRangeCopy(*const u8, usize, Text) -> Ref;
    ParseIRInContext(Ref, Ref, *mut Ref, *mut Text) -> Bool;
    PrintModuleToString(Ref) -> Text;
    GetBufferStart(Ref) -> *const u8;
    GetBufferSize(Ref) -> usize;
    GetBitcodeModuleInContext2(Ref, Ref, *mut Ref) -> Bool;
    ParseBitcodeInContext2(Ref, Ref, *mut Ref) -> Bool;
    WriteBitcodeToMemoryBuffer(Ref) -> Ref;
    ModuleCreateWithNameInContext(Text, Ref) -> Ref;
    LinkModules2(Ref, Ref) -> Bool;
    SetTarget(Ref, Text);
    GetTarget(Ref) -> Text;
    SetDataLayout(Ref, Text);
    GetModuleDataLayout(Ref) -> Ref;
    ABISizeOfType(Ref, Ref) -> u64;
    GetModuleInlineAsm(Ref, *mut usize) -> Text;
    GetNamedGlobal(Ref, Text) -> Ref;
    SetExternallyInitialized(Ref, Bool);
    GetDataLayoutStr(Ref) -> Text;
    SetModuleDataLayout(Ref, Ref);
    GetNamedMetadataNumOperands(Ref, Text) -> c_uint;
    GetNamedMetadataOperands(Ref, Text, *mut Ref);
    GetMDString(Ref, *mut c_uint) -> *const u8;
    ValueAsMetadata(Ref) -> Ref;
    ReplaceMDNodeOperandWith(Ref, c_uint, Ref);
    GetFirstFunction(Ref) -> Ref;
    GetNextFunction(Ref) -> Ref;
    GetFirstGlobal(Ref) -> Ref;
    GetNextGlobal(Ref) -> Ref;
    GetFirstGlobalAlias(Ref) -> Ref;
    GetNextGlobalAlias(Ref) -> Ref;
    GetFirstBasicBlock(Ref) -> Ref;
    GetNextBasicBlock(Ref) -> Ref;
    GetFirstInstruction(Ref) -> Ref;
    GetNextInstruction(Ref) -> Ref;
    GetInstructionParent(Ref) -> Ref;
    GetBasicBlockParent(Ref) -> Ref;
    GetFirstUse(Ref) -> Ref;
    GetNextUse(Ref) -> Ref;
    GetUser(Ref) -> Ref;
    GetNumOperands(Ref) -> c_int;
    GetOperand(Ref, c_uint) -> Ref;
    SetOperand(Ref, c_uint, Ref);
    GetCalledFunctionType(Ref) -> Ref;
    GetFastMathFlags(Ref) -> c_uint;
    IsAInstruction(Ref) -> Ref;
    IsACallInst(Ref) -> Ref;
    IsAGlobalValue(Ref) -> Ref;
    IsAGlobalVariable(Ref) -> Ref;
    IsAGlobalAlias(Ref) -> Ref;
    IsDeclaration(Ref) -> Bool;
    GetValueName2(Ref, *mut usize) -> *const u8;
    SetValueName2(Ref, *const u8, usize);
    GetLinkage(Ref) -> c_int;
    SetLinkage(Ref, c_int);
    SetVisibility(Ref, c_int);
    SetComdat(Ref, Ref);
    GetAlignment(Ref) -> c_uint;
    SetAlignment(Ref, c_uint);
    IsGlobalConstant(Ref) -> Bool;
    SetGlobalConstant(Ref, Bool);
    SetInitializer(Ref, Ref);
    AddFunction(Ref, Text, Ref) -> Ref;
    AddGlobalInAddressSpace(Ref, Ref, Text, c_uint) -> Ref;
    DeleteGlobal(Ref);
    ReplaceAllUsesWith(Ref, Ref);
    TypeOf(Ref) -> Ref;
    GlobalGetValueType(Ref) -> Ref;
    GetTypeKind(Ref) -> c_int;
    GetPointerAddressSpace(Ref) -> c_uint;
    ConstNull(Ref) -> Ref;
    ConstArray2(Ref, *const Ref, u64) -> Ref;
    PassBuilderOptionsSetLoopVectorization(Ref, Bool);
    PassBuilderOptionsSetSLPVectorization(Ref, Bool);
    ConstIntGetZExtValue(Ref) -> u64;
    SetSection(Ref, Text);
    GetModuleContext(Ref) -> Ref;
    Int8TypeInContext(Ref) -> Ref;
    ArrayType2(Ref, u64) -> Ref;
    VectorType(Ref, c_uint) -> Ref;
    GetElementType(Ref) -> Ref;
    GetPoison(Ref) -> Ref;
    VoidTypeInContext(Ref) -> Ref;
    FunctionType(Ref, *mut Ref, c_uint, Bool) -> Ref;
    PositionBuilderBefore(Ref, Ref);
    DeleteFunction(Ref);
    IsAConstantInt(Ref) -> Ref;
    GetTypeContext(Ref) -> Ref;
    GetNamedFunction(Ref, Text) -> Ref;
    GetFunctionCallConv(Ref) -> c_uint;
    GetReturnType(Ref) -> Ref;
    CountParams(Ref) -> c_uint;
    GetParam(Ref, c_uint) -> Ref;
    BasicBlockAsValue(Ref) -> Ref;
    GetCalledValue(Ref) -> Ref;
    IsAInlineAsm(Ref) -> Ref;
    IsAFunction(Ref) -> Ref;
    IsTailCall(Ref) -> Bool;
    GetTailCallKind(Ref) -> c_int;
    SetTailCall(Ref, Bool);
    GetMDKindIDInContext(Ref, Text, c_uint) -> c_uint;
    SetMetadata(Ref, c_uint, Ref);
    GetEnumAttributeAtIndex(Ref, c_uint, c_uint) -> Ref;
    CreateEnumAttribute(Ref, c_uint, u64) -> Ref;
    CreateStringAttribute(Ref, *const u8, c_uint, *const u8, c_uint) -> Ref;
    AddAttributeAtIndex(Ref, c_uint, Ref);
    RemoveStringAttributeAtIndex(Ref, c_uint, *const u8, c_uint);
    GetAttributeCountAtIndex(Ref, c_uint) -> c_uint;
    GetAttributesAtIndex(Ref, c_uint, *mut Ref);
    IsStringAttribute(Ref) -> Bool;
    GetStringAttributeKind(Ref, *mut c_uint) -> *const u8;
    GetStringAttributeValue(Ref, *mut c_uint) -> *const u8;
    CreateBuilderInContext(Ref) -> Ref;
    AppendBasicBlockInContext(Ref, Ref, Text) -> Ref;
    PositionBuilderAtEnd(Ref, Ref);
    BuildCall2(Ref, Ref, Ref, *mut Ref, c_uint, Text) -> Ref;
    BuildUnreachable(Ref) -> Ref;
    InstructionEraseFromParent(Ref);
    ABIAlignmentOfType(Ref, Ref) -> c_uint;
    CountStructElementTypes(Ref) -> c_uint;
    OffsetOfElement(Ref, Ref, c_uint) -> u64;
    StructGetTypeAtIndex(Ref, c_uint) -> Ref;
    GlobalCopyAllMetadata(Ref, *mut usize) -> Ref;
    ValueMetadataEntriesGetKind(Ref, c_uint) -> c_uint;
    ValueMetadataEntriesGetMetadata(Ref, c_uint) -> Ref;
    GlobalSetMetadata(Ref, c_uint, Ref);
    CloneModule(Ref) -> Ref;
    GetDiagInfoSeverity(Ref) -> c_int;
    ContextSetDiagnosticHandler(Ref, Option<extern "C" fn(Ref, Ref)>, Ref);
}

static API: OnceLock<Api> = OnceLock::new();

/// # Safety
/// The file is LLVM's library.
unsafe fn open(path: &Path, isa: Isa) -> Result<Api, libloading::Error> {
    // SAFETY: the library is never unloaded, and each of these functions takes nothing.
    unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(path)?));
        // A vendor's LLVM has no other vendor's back end.
        for part in isa.components() {
            let name = format!("LLVMInitialize{}{part}", isa.name());
            library.get::<unsafe extern "C" fn()>(name)?();
        }
        look_up(library)
    }
}

pub fn load(path: &Path, isa: Isa) -> Result<()> {
    // SAFETY: the user's LLVM is trusted as their compiler is.
    match unsafe { open(path, isa) } {
        Ok(api) => {
            API.get_or_init(|| api);
            Ok(())
        }
        Err(error) => {
            let cause = std::error::Error::source(&error)
                .map_or_else(|| error.to_string(), ToString::to_string);
            fail(format_args!(
                "cannot use {}, which must include the {} back end: {cause}",
                path.display(),
                isa.name()
            ))
        }
    }
}

pub fn api() -> &'static Api {
    API.get().expect("LLVM is loaded before any handle exists")
}

macro_rules! llvm {
    ($function:ident($($argument:expr),*)) => {{
        // SAFETY: every handle comes from LLVM and is of the kind that this function takes.
        #[allow(unused_unsafe)]
        unsafe { ($crate::backend::llvm::worker::api::api().$function)($($argument),*) }
    }};
}

pub(super) use llvm;
