//! LLVM's globals, constants and instructions, and how they use one another.

use super::api::{Ref, llvm};
use super::ir::{c_string, chain};
use std::ptr::null_mut;

pub const SHARED_SPACE: u32 = 3;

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
pub struct Value(pub(super) Ref);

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
        self.set_linkage_alone(linkage);
        if !self.is_alias() {
            llvm!(SetComdat(self.0, null_mut()));
        }
    }

    pub fn set_linkage_alone(self, linkage: Linkage) {
        llvm!(SetLinkage(self.0, linkage.0));
    }

    /// Makes it known to the other slices, and to nothing outside the image.
    pub fn make_hidden(self) {
        const HIDDEN: i32 = 1;
        self.set_linkage(Linkage::EXTERNAL);
        llvm!(SetVisibility(self.0, HIDDEN));
    }

    pub fn set_section(self, name: &str) {
        llvm!(SetSection(self.0, c_string(name).as_ptr()));
    }

    pub fn set_alignment(self, bytes: u32) {
        llvm!(SetAlignment(self.0, bytes));
    }

    /// For globals.
    pub fn take_metadata_of(self, other: Self) {
        let mut count = 0;
        let entries = llvm!(GlobalCopyAllMetadata(other.0, &mut count));
        for at in 0..count as u32 {
            let kind = llvm!(ValueMetadataEntriesGetKind(entries, at));
            let node = llvm!(ValueMetadataEntriesGetMetadata(entries, at));
            llvm!(GlobalSetMetadata(self.0, kind, node));
        }
    }

    /// An intrinsic, or a list such as `llvm.used`.
    pub fn is_reserved(self) -> bool {
        self.name().starts_with(b"llvm.")
    }

    pub fn is_local(self) -> bool {
        matches!(self.linkage(), Linkage::INTERNAL | Linkage::PRIVATE)
    }

    /// Whether it is a local variable in shared memory.
    pub fn is_local_shared(self) -> bool {
        self.is_local() && self.address_space() == SHARED_SPACE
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

    pub fn is_constant(self) -> bool {
        llvm!(IsGlobalConstant(self.0)) != 0
    }

    pub fn mark_externally_initialised(self) {
        llvm!(SetExternallyInitialized(self.0, 1));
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

    /// Itself if it is a global, or else those of a constant.
    pub fn globals_within(self) -> Vec<Self> {
        if self.is_global() {
            vec![self]
        } else {
            self.mentioned_globals()
        }
    }

    pub fn integer(self) -> Option<u64> {
        let is_integer = !llvm!(IsAConstantInt(self.0)).is_null();
        is_integer.then(|| llvm!(ConstIntGetZExtValue(self.0)))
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
        self.instructions().count()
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
