//! A link's side of device validation.

use super::{Request, Verdict, holder, meeting_place, receive, send, view};
use crate::base::target::Sm;
use crate::exec::cache::Cache;
use crate::exec::{Invocation, die_with_parent};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

/// A holder that does not even acknowledge a request in this time has hung.
const ACKNOWLEDGEMENT_LIMIT: Duration = Duration::from_secs(3);
const DEFAULT_LIMIT: Duration = Duration::from_secs(30);
const SHARED_ATTEMPTS: usize = 2;

pub struct Client {
    request: Vec<u8>,
    limit: Duration,
    connection: Option<Connection>,
}

/// While one is open, the holder stays.
struct Connection {
    stream: UnixStream,
    holder: i32,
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

impl Connection {
    /// Connects to the user's holder, starting one if there is none.
    fn shared() -> io::Result<Self> {
        let name = view()
            .with(crate::exec::Stamp::of(Path::new("/proc/self/exe")))
            .digest()
            .number();
        let socket = meeting_place()
            .ok_or(io::ErrorKind::PermissionDenied)?
            .join(format!("holder-{name:x}"));
        // The lock file also says which process the holder is.
        let mut record = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(socket.with_extension("pid"))?;
        record.lock()?;
        let connected = Self::connect_or_start(&socket, &mut record);
        record.unlock()?;
        connected
    }

    fn connect_or_start(socket: &Path, record: &mut File) -> io::Result<Self> {
        if let Ok(stream) = UnixStream::connect(socket) {
            let mut holder = String::new();
            record.read_to_string(&mut holder)?;
            return Ok(Self {
                stream,
                holder: holder.trim().parse().unwrap_or(0),
                is_warming_up: false,
            });
        }
        let _ = std::fs::remove_file(socket);
        // Since we listen for it, nobody has to wait for the holder to start.
        let holder = holder_command(holder::SHARED, UnixListener::bind(socket)?.into())
            .process_group(0)
            .spawn()?
            .id();
        record.rewind()?;
        write!(record, "{holder:<12}")?;
        Ok(Self {
            stream: UnixStream::connect(socket)?,
            holder: holder as i32,
            is_warming_up: false,
        })
    }

    fn private() -> io::Result<(Self, std::process::Child)> {
        let (stream, other_end) = UnixStream::pair()?;
        let mut command = holder_command(holder::PRIVATE, other_end.into());
        die_with_parent(&mut command);
        let child = command.spawn()?;
        Ok((
            Self {
                stream,
                holder: child.id() as i32,
                is_warming_up: false,
            },
            child,
        ))
    }

    fn send(&mut self, request: &[u8], image: &[u8]) -> io::Result<()> {
        self.stream.set_write_timeout(Some(ACKNOWLEDGEMENT_LIMIT))?;
        send(&mut self.stream, request).and_then(|()| send(&mut self.stream, image))
    }

    fn verdict(&mut self, limit: Duration) -> io::Result<Verdict> {
        self.stream.set_read_timeout(Some(ACKNOWLEDGEMENT_LIMIT))?;
        receive(&mut self.stream)?;
        self.stream.set_read_timeout(Some(limit))?;
        Ok(serde_json::from_slice(&receive(&mut self.stream)?)?)
    }

    fn ask(&mut self, request: &[u8], image: &[u8], limit: Duration) -> io::Result<Verdict> {
        let earlier = if std::mem::take(&mut self.is_warming_up) {
            self.verdict(limit).map(drop)
        } else {
            Ok(())
        };
        let answer = earlier
            .and_then(|()| self.send(request, image))
            .and_then(|()| self.verdict(limit));
        if answer.as_ref().is_err_and(is_timeout) && self.holder > 1 {
            // SAFETY: kill touches no memory. The open connection shows that the holder still lives.
            unsafe { libc::kill(self.holder, libc::SIGKILL) };
            self.await_end();
        }
        answer
    }

    /// A killed holder's socket stays open for a moment, and must not be joined again.
    fn await_end(&mut self) {
        let _ = self
            .stream
            .set_read_timeout(Some(ACKNOWLEDGEMENT_LIMIT))
            .and_then(|()| self.stream.read_to_end(&mut Vec::new()));
    }
}

fn is_timeout(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut
    )
}

impl Client {
    pub fn new(sm: Sm, insist: bool, limit: Option<Duration>) -> Self {
        let request = serde_json::to_vec(&Request {
            sm: sm.to_string(),
            insist,
        })
        .unwrap_or_default();
        Self {
            request,
            limit: limit.unwrap_or(DEFAULT_LIMIT),
            connection: None,
        }
    }

    pub fn warm_up(&mut self) {
        if self.connection.is_none()
            && let Ok(mut connection) = Connection::shared()
        {
            connection.is_warming_up = connection.send(&self.request, b"").is_ok();
            self.connection = Some(connection);
        }
    }

    /// A good verdict is remembered by image, GPU and driver, where the system tells the last two.
    pub fn check(&mut self, image: &[u8], cache: &Cache) -> Verdict {
        let key = hardware().and_then(|hardware| {
            cache.key("verdict", |key| {
                key.with(view().digest()).with(hardware).with(image)
            })
        });
        if let Some(verdict) = cache
            .get(key)
            .and_then(|parts| serde_json::from_slice(parts.first()?).ok())
        {
            return verdict;
        }
        let verdict = self.ask(image);
        if let (Verdict::Loads { .. }, Ok(text)) = (&verdict, serde_json::to_vec(&verdict)) {
            cache.put(key, &[text]);
        }
        verdict
    }

    /// With an empty image, only asks whether a GPU could run one.
    pub fn ask(&mut self, image: &[u8]) -> Verdict {
        // The shared holder may be just leaving, or have been killed, or have died of another's image.
        for _ in 0..SHARED_ATTEMPTS {
            let Ok(mut connection) = self.connection.take().map_or_else(Connection::shared, Ok)
            else {
                break;
            };
            if let Ok(verdict) = connection.ask(&self.request, image, self.limit) {
                return verdict;
            }
        }
        self.ask_alone(image).unwrap_or_else(|error| {
            Verdict::Unavailable(format!("cannot start a process to load it: {error}"))
        })
    }

    /// Links that cannot share take turns, by locking a file that all of them can open.
    fn ask_alone(&self, image: &[u8]) -> io::Result<Verdict> {
        let turn = File::open("/proc/self/exe")?;
        let _ = turn.lock();
        let (mut connection, mut child) = Connection::private()?;
        let verdict = match connection.ask(&self.request, b"", self.limit) {
            Ok(Verdict::Loads { .. }) => connection
                .ask(&self.request, image, self.limit)
                .unwrap_or_else(|error| match is_timeout(&error) {
                    true => Verdict::Unavailable(format!(
                        "the driver did not load it within {} seconds",
                        self.limit.as_secs()
                    )),
                    false => Verdict::Faulty {
                        reason: "the CUDA driver crashed on it".into(),
                        notes: Vec::new(),
                    },
                }),
            Ok(other) => other,
            Err(_) => Verdict::Unavailable("the CUDA driver crashed or hung while starting".into()),
        };
        let _ = child.kill().and_then(|()| child.wait());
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
