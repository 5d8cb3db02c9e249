//! A linker driver for GPU code. `docs/architecture.md` walks through it.
//!
//! This library serves the `offload-link` program and its tests; its interface is not stable.
//!
//! Each layer uses only those before it: `base`, `format`, `exec`, `load`, `resolve`, `plan`,
//! `backend`, `link`, `front`.

pub mod backend;
pub mod base;
pub mod exec;
pub mod format;
pub mod front;
mod link;
mod load;
mod plan;
pub mod resolve;

pub use front::run;
