# rustc links rlibs through us into PTX that ptxas takes.
# needs: llvm rustc
put mini.rs <<'EOF'
#![feature(no_core, lang_items)]
#![no_core]
#![allow(internal_features)]
#[lang = "pointee_sized"] pub trait PointeeSized {}
#[lang = "meta_sized"] pub trait MetaSized: PointeeSized {}
#[lang = "sized"] pub trait Sized: MetaSized {}
#[lang = "copy"] pub trait Copy {}
impl Copy for u32 {}
#[inline(never)] pub fn mark() -> u32 { 0x5a17c0d1 }
#[inline(never)] pub fn unused() -> u32 { 0x6b28d1e2 }
EOF
put kernel.rs <<'EOF'
#![feature(no_core, abi_ptx)]
#![no_core]
extern crate mini;
#[no_mangle] pub unsafe extern "ptx-kernel" fn entry(p: *mut u32) { *p = mini::mark(); }
EOF
rust() { RUSTC_BOOTSTRAP=1 rustc --target nvptx64-nvidia-cuda -Ctarget-cpu=sm_80 -O "$@"; }
rust --crate-type rlib mini.rs
rust --crate-type cdylib -L. -Clinker="$LINKER" kernel.rs -o kernel.ptx
want grep -F '.visible .entry entry' kernel.ptx; want not grep -F $((0x6b28d1e2)) kernel.ptx
link kernel.ptx; want_ok; want_mark 5a17c0d1
