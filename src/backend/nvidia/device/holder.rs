//! The process that holds the CUDA contexts, and answers links one at a time.

use super::judge::Judge;
use super::lifetime::{self, InUse};
use super::{HEARTBEAT, Refusal, Request, Verdict, receive, send};
use crate::base::error::{Result, fail};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Instant;

pub const COMMAND: &str = "--internal-holder";
/// Standard input is a listening socket.
pub const SHARED: &str = "shared";
/// Standard input is the one connection.
pub const PRIVATE: &str = "private";

static JUDGE: LazyLock<Mutex<Judge>> = LazyLock::new(Mutex::default);

pub fn serve(arguments: &[std::ffi::OsString]) -> Result<()> {
    // SAFETY: nothing here owns a descriptor yet. Those inherited are the build's pipes and its
    // jobserver, which must not stay open; and the build's terminal is not ours either.
    unsafe {
        libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0);
        libc::signal(libc::SIGHUP, libc::SIG_IGN);
    }
    let socket: OwnedFd = std::io::stdin()
        .as_fd()
        .try_clone_to_owned()
        .or_else(fail)?;
    if arguments != [SHARED] {
        converse(socket.into());
        return Ok(());
    }
    lifetime::watch();
    for stream in UnixListener::from(socket).incoming().map_while(Result::ok) {
        let in_use = InUse::new();
        std::thread::spawn(move || {
            converse(stream);
            drop(in_use);
        });
    }
    Ok(())
}

fn converse(mut stream: UnixStream) {
    // A link that does not read must not keep us from watching the driver.
    let _ = stream.set_write_timeout(Some(HEARTBEAT));
    while answer(&mut stream).is_ok() {}
}

enum Progress {
    /// The request has left the queue.
    Started,
    Judged {
        verdict: Verdict,
        is_spoiled: bool,
    },
}

fn answer(stream: &mut UnixStream) -> io::Result<()> {
    let request: Request = serde_json::from_slice(&receive(stream)?)?;
    let (image, limit) = (receive(stream)?, request.limit);
    let (sender, progress) = mpsc::channel();
    std::thread::Builder::new().spawn(move || judge_in_turn(&request, &image, &sender))?;
    let mut started: Option<Instant> = None;
    let (verdict, must_leave) = loop {
        match progress.recv_timeout(HEARTBEAT) {
            Ok(Progress::Started) => started = Some(Instant::now()),
            Ok(Progress::Judged {
                verdict,
                is_spoiled,
            }) => break (verdict, is_spoiled),
            Err(RecvTimeoutError::Disconnected) => lifetime::leave(),
            Err(RecvTimeoutError::Timeout) => {
                if started.is_some_and(|started| started.elapsed() >= limit) {
                    let reason = format!(
                        "the driver did not load it within {} seconds",
                        limit.as_secs()
                    );
                    break (Err(Refusal::Unavailable(reason)), true);
                }
                let _ = send(stream, b"");
            }
        }
    };
    let sent = send(stream, &serde_json::to_vec(&verdict)?);
    if must_leave {
        // The links that wait will start a new holder.
        lifetime::leave();
    }
    sent
}

fn judge_in_turn(request: &Request, image: &[u8], progress: &Sender<Progress>) {
    let mut judge = JUDGE.lock().unwrap_or_else(PoisonError::into_inner);
    let _ = progress.send(Progress::Started);
    let verdict = judge
        .judge(request, image)
        .unwrap_or_else(|reason| Err(Refusal::Unavailable(reason)));
    let is_spoiled = judge.is_spoiled;
    if is_spoiled {
        // It stays locked, or the next image would be blamed before the process has left.
        std::mem::forget(judge);
    }
    let _ = progress.send(Progress::Judged {
        verdict,
        is_spoiled,
    });
}
