//! Reaches a holder, starting one if need be.

use super::{SILENCE_LIMIT, Verdict, holder, receive, send, view};
use crate::exec::{Invocation, Stamp, die_with_parent};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

/// While one is open, the holder stays.
pub struct Connection {
    stream: UnixStream,
    /// A shared holder's socket, as it was when we connected.
    socket: Option<(PathBuf, Option<Stamp>)>,
    /// The reply to a warm-up is still to be read.
    is_warming_up: bool,
}

fn holder_command(mode: &str, socket: OwnedFd) -> Command {
    let ourselves = Invocation {
        alias: Some("offload-link"),
        ..Invocation::new("holder", Path::new("/proc/self/exe"))
    };
    let mut command = ourselves
        .args([holder::COMMAND, mode])
        .within(Path::new("/"))
        .command();
    // One connection halves the time that a context takes.
    command
        .stdin(socket)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .env("CUDA_DEVICE_MAX_CONNECTIONS", "1");
    command
}

/// Runs `work` while no other link can start or give up the holder of `socket`. It gets the lock
/// file, which also shows a curious user which process the holder is.
fn exclusively<T>(socket: &Path, work: impl FnOnce(&File) -> io::Result<T>) -> io::Result<T> {
    let record = File::options()
        .write(true)
        .create(true)
        .truncate(false)
        .open(socket.with_extension("pid"))?;
    record.lock()?;
    let result = work(&record);
    record.unlock()?;
    result
}

fn start_shared(socket: &Path, mut record: &File) -> io::Result<UnixStream> {
    let _ = fs::remove_file(socket);
    // Since we listen for it, nobody has to wait for the holder to start.
    let holder = holder_command(holder::SHARED, UnixListener::bind(socket)?.into())
        .process_group(0)
        .spawn()?
        .id();
    write!(record, "{holder:<12}")?;
    UnixStream::connect(socket)
}

impl Connection {
    fn new(stream: UnixStream, socket: Option<(PathBuf, Option<Stamp>)>) -> io::Result<Self> {
        stream.set_read_timeout(Some(SILENCE_LIMIT))?;
        stream.set_write_timeout(Some(SILENCE_LIMIT))?;
        Ok(Self {
            stream,
            socket,
            is_warming_up: false,
        })
    }

    /// Connects to the user's holder, starting one if there is none.
    pub fn shared() -> io::Result<Self> {
        let ourselves = Stamp::of(Path::new("/proc/self/exe"));
        let name = view().with(ourselves).digest().number();
        let socket = crate::exec::runtime_directory()
            .ok_or(io::ErrorKind::PermissionDenied)?
            .join(format!("holder-{name:x}"));
        exclusively(&socket, |record| {
            let stream = UnixStream::connect(&socket).or_else(|_| start_shared(&socket, record))?;
            Self::new(stream, Some((socket.clone(), Stamp::of(&socket))))
        })
    }

    pub fn private() -> io::Result<(Self, Child)> {
        let (stream, other_end) = UnixStream::pair()?;
        let mut command = holder_command(holder::PRIVATE, other_end.into());
        die_with_parent(&mut command);
        Ok((Self::new(stream, None)?, command.spawn()?))
    }

    /// Asks for a GPU to be made ready, without waiting for that.
    pub fn warm_up(&mut self, request: &[u8]) {
        self.is_warming_up = self.send(request, b"").is_ok();
    }

    pub fn ask(&mut self, request: &[u8], image: &[u8]) -> io::Result<Verdict> {
        let answer = self.exchange(request, image);
        if answer.is_err() {
            self.give_up_holder();
        }
        answer
    }

    fn exchange(&mut self, request: &[u8], image: &[u8]) -> io::Result<Verdict> {
        if std::mem::take(&mut self.is_warming_up) {
            let _unneeded = self.verdict()?;
        }
        self.send(request, image)?;
        self.verdict()
    }

    fn send(&mut self, request: &[u8], image: &[u8]) -> io::Result<()> {
        send(&mut self.stream, request)?;
        send(&mut self.stream, image)
    }

    /// Waits for as long as the holder shows that it lives. The time limit is the holder's to keep.
    fn verdict(&mut self) -> io::Result<Verdict> {
        loop {
            let message = receive(&mut self.stream)?;
            if !message.is_empty() {
                return Ok(serde_json::from_slice(&message)?);
            }
        }
    }

    /// A hung or dying holder's socket stays open, and must not be joined again.
    fn give_up_holder(&self) {
        let Some((socket, stamp)) = &self.socket else {
            return;
        };
        let _ = exclusively(socket, |_| {
            // Another link may have started its successor already.
            if Stamp::of(socket) == *stamp {
                fs::remove_file(socket)?;
            }
            Ok(())
        });
    }
}
