//! A linker driver for GPU code. `docs/architecture.md` walks through it.
//!
//! This library serves the `offload-link` program and its tests; its interface is not stable.

pub mod cache;
pub mod cli;
mod commands;
pub mod compile;
mod diagnose;
pub mod digest;
mod dispatch;
mod driver;
pub mod error;
pub mod format;
mod graph;
mod host_link;
mod input;
mod link;
mod plan;
mod report;
pub mod resolve;
mod system;
pub mod target;
mod tools;
mod validate;

pub use dispatch::run;
