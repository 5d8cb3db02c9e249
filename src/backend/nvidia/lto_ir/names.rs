//! What nvcc's names say of its variables.

/// Whether nvcc made up this local name for constant data, whose address means nothing.
pub fn is_literal(name: &[u8]) -> bool {
    const STARTS: [&[u8]; 4] = [b"$str", b"__unnamed_", b"__const_$_", b"__cudart_"];
    STARTS.iter().any(|start| name.starts_with(start))
}

/// Whether it is a table of virtual functions, or of such tables.
pub fn is_vtable(name: &[u8]) -> bool {
    const STARTS: [&[u8]; 3] = [b"_ZTV", b"_ZTT", b"_ZTC"];
    STARTS.iter().any(|start| name.starts_with(start))
}

/// Whether host code could name the variable. `--variables-used` has effect only on these, and not
/// on the statics of functions, nor on what the compiler has made up.
pub fn is_registered(name: &[u8], is_local: bool) -> bool {
    const OF_THE_COMPILER: [&[u8]; 3] = [b"_ZZ", b"_ZT", b"_ZG"];
    // The constants of a function are called by its name, a dollar sign and a number.
    let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit());
    if name[..name.len() - digits.count()].ends_with(b"$") {
        return false;
    }
    if is_local {
        return name.starts_with(b"__nv_static_");
    }
    !OF_THE_COMPILER.iter().any(|start| name.starts_with(start))
}
