//! Remembers results by the content of what made them. No fault of the cache fails or changes a link.

pub mod entry;
mod store;

pub use store::Store;

use crate::base::digest::{Digest, Key};
use crate::exec::variable;
use crate::link::options::Options;

/// What happened to a link, as `offload-link cache` counts it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Hit,
    Miss,
    SavedTemporaries,
    UnseenFiles,
}

impl Event {
    pub const ALL: [Self; 4] = [
        Self::Hit,
        Self::Miss,
        Self::SavedTemporaries,
        Self::UnseenFiles,
    ];

    pub fn description(self) -> &'static str {
        match self {
            Self::Hit => "hits",
            Self::Miss => "misses",
            Self::SavedTemporaries => "bypassed for saved temporaries",
            Self::UnseenFiles => "bypassed for an option that names files",
        }
    }
}

pub struct Cache {
    store: Option<Store>,
    mode: CacheMode,
    /// What every key starts with.
    base: Key,
}

impl Cache {
    /// `bypass` is a reason, beyond those in `options`, why this link must not use the cache.
    pub fn open(options: &Options, bypass: Option<Event>) -> Self {
        let mode = if options.run.dry_run {
            CacheMode::Off
        } else {
            options.run.cache
        };
        let store = (mode != CacheMode::Off)
            .then(Store::locate)
            .and_then(Result::ok);
        // The executable stands for our version, so that no build reads another's entries.
        let ourselves = store
            .as_ref()
            .map(|_| crate::exec::tools::identity("/proc/self/exe".as_ref()));
        let base = Key::new(env!("CARGO_PKG_VERSION"))
            .with(ourselves)
            .with(variable("OFFLOAD_LINK_CACHE_SALT"));
        let mut cache = Self { store, mode, base };
        let bypass = (options.run.save_temps.then_some(Event::SavedTemporaries))
            .or(options
                .forwarded
                .touches_files
                .then_some(Event::UnseenFiles))
            .or(bypass);
        if let Some(reason) = bypass {
            cache.count(reason);
            cache.store = None;
        }
        cache
    }

    /// `describe` adds all that a result depends on. It is not called when there is no cache.
    pub fn key(&self, purpose: &str, describe: impl FnOnce(Key) -> Key) -> Option<Digest> {
        self.store
            .as_ref()
            .map(|_| describe(self.base.clone().with(purpose)).digest())
    }

    pub fn get(&self, key: Option<Digest>) -> Option<Vec<Vec<u8>>> {
        self.store
            .as_ref()
            .filter(|_| self.mode != CacheMode::Refresh)?
            .read(key?, self.mode == CacheMode::On)
    }

    /// An entry that has a fixed number of parts.
    pub fn get_parts<const N: usize>(&self, key: Option<Digest>) -> Option<[Vec<u8>; N]> {
        self.get(key)?.try_into().ok()
    }

    fn writable(&self) -> Option<&Store> {
        self.store
            .as_ref()
            .filter(|_| self.mode != CacheMode::ReadOnly)
    }

    pub fn put(&self, key: Option<Digest>, contents: &[impl AsRef<[u8]>]) {
        if let (Some(store), Some(key)) = (self.writable(), key) {
            let _ = store.write(key, contents);
        }
    }

    pub fn count(&self, event: Event) {
        if let Some(store) = self.writable() {
            let _ = store.count(event);
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum CacheMode {
    #[default]
    On,
    Off,
    ReadOnly,
    Refresh,
}
