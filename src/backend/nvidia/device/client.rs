//! A link's side of device validation.

use super::connection::Connection;
use super::{Refusal, Request, Verdict, view};
use crate::backend::Loader;
use crate::base::error::Result;
use crate::base::target::Sm;
use crate::exec::Executor;
use std::fs::File;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::time::Duration;

const DEFAULT_LIMIT: Duration = Duration::from_secs(30);
const SHARED_ATTEMPTS: usize = 2;

pub struct Client {
    request: Vec<u8>,
    connection: Option<Connection>,
}

impl Client {
    pub fn new(sm: Sm, insist: bool, limit: Option<Duration>) -> Self {
        let request = serde_json::to_vec(&Request {
            sm: sm.to_string(),
            insist,
            limit: limit.unwrap_or(DEFAULT_LIMIT),
        })
        .unwrap_or_default();
        Self {
            request,
            connection: None,
        }
    }

    /// With an empty image, only asks whether a GPU could run one.
    pub fn ask(&mut self, image: &[u8]) -> Verdict {
        // The shared holder may be just leaving, or have been killed, or have died of another's image.
        for _ in 0..SHARED_ATTEMPTS {
            let Ok(mut connection) = self.connection.take().map_or_else(Connection::shared, Ok)
            else {
                break;
            };
            if let Ok(verdict) = connection.ask(&self.request, image) {
                return verdict;
            }
        }
        self.ask_alone(image).unwrap_or_else(|error| {
            let reason = format!("cannot start a process to load it: {error}");
            Err(Refusal::Unavailable(reason))
        })
    }

    /// Links that cannot share take turns, by locking a file that all of them can open.
    fn ask_alone(&self, image: &[u8]) -> io::Result<Verdict> {
        let turn = File::open("/proc/self/exe")?;
        let _ = turn.lock();
        let (mut connection, mut child) = Connection::private()?;
        let answer = match connection.ask(&self.request, b"") {
            Ok(Ok(_)) => connection.ask(&self.request, image).ok(),
            Ok(other) => Some(other),
            Err(_) => Some(Err(Refusal::Unavailable(
                "the CUDA driver crashed or hung while starting".into(),
            ))),
        };
        let _ = child.kill();
        // One that had crashed keeps the status of its crash.
        let was_killed = child
            .wait()
            .is_ok_and(|status| status.signal() == Some(libc::SIGKILL));
        Ok(match answer {
            Some(verdict) => verdict,
            None if was_killed => Err(Refusal::Unavailable(
                "the process that loaded it hung or was killed".into(),
            )),
            None => Err(Refusal::Faulty {
                reason: "the CUDA driver crashed on it".into(),
                notes: Vec::new(),
            }),
        })
    }
}

impl Loader for Client {
    fn warm_up(&mut self) {
        if self.connection.is_none()
            && let Ok(mut connection) = Connection::shared()
        {
            connection.warm_up(&self.request);
            self.connection = Some(connection);
        }
    }

    /// A good verdict is remembered by image, GPU and driver, where the system tells the last two.
    fn check(&mut self, image: &[u8], executor: &Executor) -> Result<Verdict> {
        let cache = &executor.cache;
        let key = hardware().and_then(|hardware| {
            cache.key("verdict", |key| {
                key.with(view().digest()).with(hardware).with(image)
            })
        });
        if let Some(verdict) = cache
            .get(key)
            .and_then(|parts| serde_json::from_slice(parts.first()?).ok())
        {
            return Ok(verdict);
        }
        let verdict = self.ask(image);
        if let (Ok(_), Ok(text)) = (&verdict, serde_json::to_vec(&verdict)) {
            cache.put(key, &[text]);
        }
        Ok(verdict)
    }
}

/// The kernel driver's version and the GPUs that it has.
fn hardware() -> Option<Vec<Vec<u8>>> {
    let root = Path::new("/proc/driver/nvidia");
    let mut gpus: Vec<_> = root
        .join("gpus")
        .read_dir()
        .ok()?
        .flatten()
        .map(|gpu| gpu.file_name())
        .collect();
    gpus.sort();
    // Reading a GPU's description wakes it, which is slow. A card cannot change within one boot.
    let files = [
        root.join("version"),
        "/proc/sys/kernel/random/boot_id".into(),
    ]
    .map(|file| std::fs::read(file).ok());
    files
        .into_iter()
        .chain(gpus.into_iter().map(|gpu| Some(gpu.into_encoded_bytes())))
        .collect()
}
