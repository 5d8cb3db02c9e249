//! Loads images on the GPU.
//!
//! A CUDA context takes a fifth of a second and half a gigabyte, and a load a millisecond. So one
//! process of the user's, the holder, keeps the context, and links send it their images.

mod client;
mod connection;
pub mod cuda;
pub mod holder;
mod judge;
mod library;
mod lifetime;

pub use client::Client;

use crate::backend::{Refusal, Verdict};
use crate::base::digest::Key;
use crate::exec::Stamp;
use library::own_drivers;
use serde::{Deserialize, Serialize};
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::Duration;

/// Until its verdict, the holder sends an empty message this often to show that it lives.
const HEARTBEAT: Duration = Duration::from_millis(250);
/// A shared holder that has not run for this long is killed, by a timer of its own.
const FROZEN_LIMIT: Duration = Duration::from_secs(3);
/// A link gives up a holder that has said nothing for this long.
const SILENCE_LIMIT: Duration = Duration::from_secs(5);

/// An image follows. Without one, this only asks for a GPU to be made ready.
#[derive(Serialize, Deserialize)]
struct Request {
    sm: String,
    /// Use even a GPU in exclusive mode, where our context would lock others out.
    insist: bool,
    /// How long the driver may take, from when it is this request's turn.
    limit: Duration,
}

fn send(stream: &mut impl Write, message: &[u8]) -> io::Result<()> {
    crate::base::parts::write(stream, &[message])
}

fn receive(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let (mut length, mut message) = ([0; 8], Vec::new());
    stream.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    if stream.take(length).read_to_end(&mut message)? as u64 == length {
        Ok(message)
    } else {
        Err(io::ErrorKind::UnexpectedEof.into())
    }
}

/// A check that costs nothing, so that a machine without a GPU never starts the holder.
pub fn may_be_present() -> bool {
    let is_hidden = std::env::var_os("CUDA_VISIBLE_DEVICES")
        .is_some_and(|visible| visible.is_empty() || visible == "-1");
    let has_device = || {
        ["/dev/nvidiactl", "/dev/dxg"]
            .iter()
            .any(|device| Path::new(device).exists())
    };
    !is_hidden && (has_device() || !own_drivers().is_empty())
}

/// What decides which GPUs and which driver a process sees.
pub fn view() -> Key {
    let drivers = own_drivers().into_iter().map(|driver| Stamp::of(&driver));
    let key = Key::new("gpu view").with(Vec::from_iter(drivers));
    key.with(["CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"].map(std::env::var_os))
}
