//! Symbols, as every format presents them to the resolver.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol<'a> {
    pub name: &'a [u8],
    pub binding: Binding,
    pub kind: SymbolKind,
    /// In bytes, or zero where the format does not say.
    pub size: u64,
    pub hidden: bool,
    /// An inline definition whose address does not matter, so that each user may keep a copy.
    pub copyable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    Undefined,
    WeakUndefined,
    Weak,
    Common,
    Strong,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SymbolKind {
    Function,
    Kernel,
    Variable,
}

/// A binding that a definition in machine code is given in place of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rebinding {
    Local,
    Weak,
    Strong,
    /// It becomes a reference to another module's definition.
    Undefined,
    /// It stays a weak function or kernel, and gives way to another module's.
    Overridden,
}

impl SymbolKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Function => "function",
            Self::Kernel => "kernel",
            Self::Variable => "variable",
        }
    }
}

impl<'a> Symbol<'a> {
    pub fn new(name: &'a [u8], binding: Binding, kind: SymbolKind) -> Self {
        Self {
            name,
            binding,
            kind,
            size: 0,
            hidden: false,
            copyable: false,
        }
    }

    /// Whether those outside the link can count on finding it. Whoever uses a copyable definition,
    /// such as an inline class's vtable, has a copy of it.
    pub fn is_visible(&self) -> bool {
        !self.hidden && !self.copyable
    }

    pub fn is_defined(&self) -> bool {
        !matches!(self.binding, Binding::Undefined | Binding::WeakUndefined)
    }
}

impl Binding {
    pub fn new(defined: bool, weak: bool) -> Self {
        match (defined, weak) {
            (true, true) => Self::Weak,
            (true, false) => Self::Strong,
            (false, true) => Self::WeakUndefined,
            (false, false) => Self::Undefined,
        }
    }
}

/// Starts the suffix that a local name gets when several objects have to share it.
pub const SHARED_LOCAL_MARK: &str = "$ol$";

/// A name without the suffix that sharing gave it.
pub fn original_name(name: &[u8]) -> &[u8] {
    &name[..memchr::memmem::find(name, SHARED_LOCAL_MARK.as_bytes()).unwrap_or(name.len())]
}

/// The name as its author wrote it. What compiling and linking add to it is dropped.
pub fn demangle(name: &[u8]) -> String {
    let text = &*String::from_utf8_lossy(original_name(name));
    // ptxas calls a variable that is declared inside a function `$__NAME__NUMBER`.
    let text = text
        .strip_prefix("$__")
        .and_then(|inner| inner.rsplit_once("__"))
        .map_or(text, |(name, _)| name);
    if let Ok(rust) = rustc_demangle::try_demangle(text) {
        let readable = format!("{rust:#}");
        // C++ variables in namespaces also parse as Rust, with the same result.
        if text.starts_with("_R") || text.ends_with('E') {
            return readable;
        }
    }
    if text.starts_with("_Z")
        && let Ok(symbol) = cpp_demangle::Symbol::new(text.as_bytes())
        && let Ok(readable) = symbol.demangle()
    {
        return readable;
    }
    text.to_owned()
}
