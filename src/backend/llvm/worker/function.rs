//! A function's attributes, calls and instructions.

use super::api::{Ref, llvm};
use super::ir::{IrModule, c_string, chain};
use super::value::Value;
use crate::format::llvm_ir;
use std::ffi::CStr;
use std::ptr::null_mut;

const FUNCTION_ITSELF: u32 = u32::MAX;
const AMDGPU_KERNEL: u32 = 91;
const VOID_TYPE: i32 = 0;

/// The attributes that are a key and a value, in LLVM's order.
pub type Attributes = Vec<(String, String)>;

pub(super) enum Callee {
    Function(Value),
    Assembly,
    Pointer,
}

fn kind_of(attribute: &CStr) -> u32 {
    let length = attribute.count_bytes();
    llvm!(GetEnumAttributeKindForName(attribute.as_ptr(), length))
}

fn text(get: impl Fn(&mut u32) -> *const u8) -> String {
    let mut length = 0;
    let start = get(&mut length);
    if length == 0 {
        return String::new();
    }
    // SAFETY: LLVM returns a string with its length.
    String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(start, length as usize) }).into()
}

impl IrModule {
    pub fn function(self, name: &str) -> Option<Value> {
        let function = llvm!(GetNamedFunction(self.0, c_string(name).as_ptr()));
        (!function.is_null()).then_some(Value(function))
    }

    /// The function of that name that passes nothing, declared if need be.
    pub fn procedure(self, name: &str) -> Value {
        self.function(name).unwrap_or_else(|| {
            let nothing = llvm!(VoidTypeInContext(llvm!(GetModuleContext(self.0))));
            let kind = llvm!(FunctionType(nothing, null_mut(), 0, 0));
            Value(llvm!(AddFunction(self.0, c_string(name).as_ptr(), kind)))
        })
    }

    /// The text for a [`llvm_ir::Listing`], in which no type can be taken for a value.
    pub fn listing(self) -> &'static [u8] {
        let text = self.text();
        if !llvm_ir::has_nameless_types(text) {
            return text;
        }
        let prefix = char::from(llvm_ir::VALUE_PREFIX);
        for function in self.functions().filter(|function| function.is_defined()) {
            llvm!(ContextSetDiscardValueNames(function.context(), 0));
            for (number, value) in function.local_values().enumerate() {
                value.rename(format!("{prefix}{number}").as_bytes());
            }
        }
        llvm_ir::name_types(self.text()).leak()
    }

    /// Those that a listing gave them would end up in a kernel's metadata.
    pub fn drop_names_of_parameters(self) {
        for parameter in self.functions().flat_map(Value::parameters) {
            parameter.rename(b"");
        }
    }
}

impl Value {
    fn context(self) -> Ref {
        llvm!(GetTypeContext(llvm!(TypeOf(self.0))))
    }

    pub fn is_amdgpu_kernel(self) -> bool {
        llvm!(GetFunctionCallConv(self.0)) == AMDGPU_KERNEL
    }

    /// Whether it has neither parameters nor a result.
    pub fn passes_nothing(self) -> bool {
        let result = llvm!(GetReturnType(llvm!(GlobalGetValueType(self.0))));
        llvm!(CountParams(self.0)) == 0 && llvm!(GetTypeKind(result)) == VOID_TYPE
    }

    fn blocks(self) -> impl Iterator<Item = Ref> {
        let first = llvm!(GetFirstBasicBlock(self.0));
        chain(first, |block| llvm!(GetNextBasicBlock(block)))
    }

    fn parameters(self) -> impl Iterator<Item = Self> {
        let positions = 0..llvm!(CountParams(self.0));
        positions.map(move |at| Self(llvm!(GetParam(self.0, at))))
    }

    /// Its parameters, its blocks, and the instructions that have a result.
    fn local_values(self) -> impl Iterator<Item = Self> {
        let blocks = self.blocks().map(|block| llvm!(BasicBlockAsValue(block)));
        let has_result = |value: &Self| llvm!(GetTypeKind(llvm!(TypeOf(value.0)))) != VOID_TYPE;
        let results = self.instructions().filter(has_result);
        self.parameters().chain(blocks.map(Self)).chain(results)
    }

    pub fn instructions(self) -> impl Iterator<Item = Self> {
        let instructions = self.blocks().flat_map(|block| {
            let first = llvm!(GetFirstInstruction(block));
            chain(first, |instruction| llvm!(GetNextInstruction(instruction)))
        });
        instructions.map(Self)
    }

    /// `None` unless this is a call. One of another type than its function's is through a pointer.
    pub(super) fn callee(self) -> Option<Callee> {
        if llvm!(IsACallInst(self.0)).is_null() {
            return None;
        }
        let called = llvm!(GetCalledValue(self.0));
        if !llvm!(IsAInlineAsm(called)).is_null() {
            return Some(Callee::Assembly);
        }
        let is_direct = !llvm!(IsAFunction(called)).is_null()
            && llvm!(GetCalledFunctionType(self.0)) == llvm!(GlobalGetValueType(called));
        Some(if is_direct {
            Callee::Function(Self(called))
        } else {
            Callee::Pointer
        })
    }

    pub fn is_address_taken(self) -> bool {
        self.users().iter().any(|user| !user.is_call_of(self))
    }

    pub fn is_tail_call(self) -> bool {
        !llvm!(IsACallInst(self.0)).is_null() && llvm!(IsTailCall(self.0)) != 0
    }

    /// One that must be a tail call stays one.
    pub fn remove_tail_mark(self) {
        const MAY_BE_TAIL: i32 = 1;
        if self.is_tail_call() && llvm!(GetTailCallKind(self.0)) == MAY_BE_TAIL {
            llvm!(SetTailCall(self.0, 0));
        }
    }

    pub fn remove_metadata(self, kind: &CStr) {
        let length = kind.count_bytes() as u32;
        let kind = llvm!(GetMDKindIDInContext(self.context(), kind.as_ptr(), length));
        llvm!(SetMetadata(self.0, kind, null_mut()));
    }

    pub fn has_flag(self, name: &CStr) -> bool {
        !llvm!(GetEnumAttributeAtIndex(
            self.0,
            FUNCTION_ITSELF,
            kind_of(name)
        ))
        .is_null()
    }

    /// Adds or removes an attribute that has no value.
    pub fn set_flag(self, name: &CStr, is_set: bool) {
        if is_set {
            let flag = llvm!(CreateEnumAttribute(self.context(), kind_of(name), 0));
            llvm!(AddAttributeAtIndex(self.0, FUNCTION_ITSELF, flag));
        } else {
            llvm!(RemoveEnumAttributeAtIndex(
                self.0,
                FUNCTION_ITSELF,
                kind_of(name)
            ));
        }
    }

    pub fn attributes(self) -> Attributes {
        let count = llvm!(GetAttributeCountAtIndex(self.0, FUNCTION_ITSELF));
        let mut all = vec![null_mut(); count as usize];
        llvm!(GetAttributesAtIndex(
            self.0,
            FUNCTION_ITSELF,
            all.as_mut_ptr()
        ));
        all.retain(|attribute| llvm!(IsStringAttribute(*attribute)) != 0);
        let pair = |attribute: Ref| {
            let key = text(|length| llvm!(GetStringAttributeKind(attribute, length)));
            let value = text(|length| llvm!(GetStringAttributeValue(attribute, length)));
            (key, value)
        };
        all.into_iter().map(pair).collect()
    }

    pub fn remove_attribute(self, key: &str) {
        let (start, length) = (key.as_ptr(), key.len() as u32);
        llvm!(RemoveStringAttributeAtIndex(
            self.0,
            FUNCTION_ITSELF,
            start,
            length
        ));
    }

    pub fn set_attributes(self, attributes: &Attributes) {
        for (key, _) in self.attributes() {
            self.remove_attribute(&key);
        }
        for (key, value) in attributes {
            self.set_attribute(key, value);
        }
    }

    pub fn attribute(self, key: &str) -> Option<String> {
        let mut attributes = self.attributes().into_iter();
        Some(attributes.find(|(other, _)| other == key)?.1)
    }

    pub fn set_attribute(self, key: &str, value: &str) {
        let attribute = llvm!(CreateStringAttribute(
            self.context(),
            key.as_ptr(),
            key.len() as u32,
            value.as_ptr(),
            value.len() as u32
        ));
        llvm!(AddAttributeAtIndex(self.0, FUNCTION_ITSELF, attribute));
    }

    /// Gives a declaration a body that only calls `callee`, and returns that call.
    pub fn define_as_call_of(self, callee: Self) -> Self {
        let builder = llvm!(CreateBuilderInContext(self.context()));
        let block = llvm!(AppendBasicBlockInContext(
            self.context(),
            self.0,
            c"".as_ptr()
        ));
        llvm!(PositionBuilderAtEnd(builder, block));
        Self(llvm!(BuildUnreachable(builder))).insert_call_of(callee)
    }

    /// Calls a function that passes nothing before this instruction, and returns that call.
    pub fn insert_call_of(self, callee: Self) -> Self {
        let builder = llvm!(CreateBuilderInContext(self.context()));
        llvm!(PositionBuilderBefore(builder, self.0));
        let kind = llvm!(GlobalGetValueType(callee.0));
        Self(llvm!(BuildCall2(
            builder,
            kind,
            callee.0,
            null_mut(),
            0,
            c"".as_ptr()
        )))
    }

    /// For one that nothing uses. The handle is dead afterwards.
    pub fn delete_function(self) {
        llvm!(DeleteFunction(self.0));
    }

    /// The handle is dead afterwards.
    pub fn delete_instruction(self) {
        llvm!(InstructionEraseFromParent(self.0));
    }
}
