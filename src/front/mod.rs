//! The ways in: command lines, the host link, and the other commands.

pub mod cli;
mod commands;
mod dispatch;
mod host_link;

pub use dispatch::run;
