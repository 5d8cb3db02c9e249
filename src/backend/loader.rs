//! Loading an image on a device, whoever's driver does it.

use crate::base::error::Result;
use crate::exec::Executor;
use serde::{Deserialize, Serialize};

pub trait Loader {
    /// Has the driver start while the link still runs.
    fn warm_up(&mut self) {}

    fn check(&mut self, image: &[u8], executor: &Executor) -> Result<Verdict>;
}

/// The device that loads the image, or why none does.
pub type Verdict = Result<Device, Refusal>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Refusal {
    /// The image is to blame.
    Faulty { reason: String, notes: Vec<String> },
    /// No device could judge it.
    Unavailable(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Device {
    pub name: String,
    /// Its place among the devices that the driver shows.
    pub position: usize,
    /// In bytes, if the driver was asked.
    pub free_memory: Option<u64>,
}
