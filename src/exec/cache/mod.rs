//! Remembers results by the content of what made them. No fault of the cache fails or changes a link.

pub mod entry;
mod store;

pub use store::Store;

use super::Settings;
use super::tools::Tool;
use crate::base::digest::{Digest, Key};
use crate::base::error::say;
use crate::exec::variable;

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

/// Why a link must not use the cache.
pub enum Bypass<'a> {
    SavedTemporaries,
    /// With this option, a tool may read or write files that no key covers.
    UnseenFiles(&'a str),
}

impl Cache {
    pub fn open(settings: &Settings, bypass: Option<Bypass>) -> Self {
        let mode = match settings.cache {
            CacheMode::On if settings.dry_run => CacheMode::ReadOnly,
            CacheMode::Refresh if settings.dry_run => CacheMode::Off,
            mode => mode,
        };
        let mut cache = Self {
            store: None,
            mode,
            base: Key::new(env!("CARGO_PKG_VERSION")),
        };
        if mode == CacheMode::Off {
            return cache;
        }
        cache.store = Store::locate().ok();
        // The executable stands for our version, so that no build reads another's entries.
        cache.base = cache
            .base
            .with(Tool::ourselves())
            .with(variable("OFFLOAD_LINK_CACHE_SALT"));
        match bypass {
            None => return cache,
            Some(Bypass::SavedTemporaries) => cache.count(Event::SavedTemporaries),
            Some(Bypass::UnseenFiles(option)) => {
                cache.count(Event::UnseenFiles);
                if settings.explains() {
                    say(format_args!(
                        "offload-link: the cache is not used: {option} may name a file"
                    ));
                }
            }
        }
        cache.store = None;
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
