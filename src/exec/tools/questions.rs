//! Asks a CUDA toolkit what it accepts. Answers are kept in the cache, under the tools' identities.

use super::Tool;
use super::cuda::Toolkit;
use crate::base::target::Sm;
use crate::exec::cache::Cache;
use crate::exec::{Finished, Invocation};
use crate::format::cubin::release_in;
use std::hash::Hash;
use std::path::Path;
use std::time::Duration;

/// Each question takes milliseconds, so this only ends a tool that hangs.
const PATIENCE: Duration = Duration::from_secs(10);

const YES: &str = "yes";
const NO: &str = "no";

/// What nvlink makes of an option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NvlinkOption {
    Unknown,
    Flag,
    Value,
    /// Its value is a file, by its name or by nvlink's help.
    File,
}

/// `None` if the tool could not be run, or crashed.
fn run(tool: &Tool, words: &[&str], directory: &Path) -> Option<Finished> {
    let invocation = Invocation::new("a tool", &tool.path).args(words);
    let finished = invocation.within(directory);
    let finished = finished.capture(Some(PATIENCE), Vec::new()).ok()?;
    finished.status.code().map(|_| finished)
}

impl Toolkit {
    /// `question` holds all that the answer depends on. A failure to answer is not remembered.
    fn remembered(
        &self,
        question: impl Hash,
        ask: impl FnOnce() -> Option<String>,
    ) -> Option<String> {
        let cache = Cache::open(&self.run, None);
        let key = cache.key("question", |key| key.with(question));
        if let Some([answer]) = cache.get_parts(key) {
            return String::from_utf8(answer).ok();
        }
        let answer = ask()?;
        cache.put(key, &[&answer]);
        Some(answer)
    }

    /// All that a tool prints; empty if it does not answer.
    fn says(&self, tool: &Tool, words: &[&str]) -> String {
        let ask = || Some(run(tool, words, Path::new("."))?.text());
        self.remembered((tool, words), ask).unwrap_or_default()
    }

    /// Empty if nvlink does not say.
    pub fn architectures(&self) -> Vec<Sm> {
        let help = self.says(&self.nvlink, &["--help"]);
        let names = help.split('\'').filter(|word| word.starts_with("sm_"));
        let mut known: Vec<Sm> = names.filter_map(Sm::parse).collect();
        known.sort_unstable();
        known
    }

    /// 130 is CUDA 13.0.
    pub fn version(&self) -> Option<u32> {
        release_in(&self.says(&self.nvlink, &["--version"]))
    }

    /// The newest PTX version that ptxas takes; 88 is 8.8. Before 13.0, only its refusal tells.
    pub fn newest_ptx(&self) -> Option<u32> {
        *self.newest_ptx.get_or_init(|| {
            let words = ["--input-as-string", ".version 99.9 .target sm_90"];
            let refusal = self.says(self.ptxas.as_ref()?, &words);
            let (_, rest) = refusal.split_once("current version is '")?;
            rest.split('\'').next()?.replace('.', "").parse().ok()
        })
    }

    /// nvlink's help leaves out some options and some values, so it is given the option alone.
    /// After a flag, it goes on to complain of the same thing as after any other flag.
    pub fn option(&self, name: &str) -> NvlinkOption {
        let answer = self.says(&self.nvlink, &[name]);
        if answer.contains("argument expected") {
            let help = self.says(&self.nvlink, &["--help"]);
            let is_about_file = |line: &str| {
                let mut words = line.split([' ', '(', ')']);
                line.starts_with("--") && line.contains(" <file") && words.any(|word| word == name)
            };
            if name.ends_with("-file") || help.lines().any(is_about_file) {
                return NvlinkOption::File;
            }
            return NvlinkOption::Value;
        }
        if !answer.is_empty() && answer == self.says(&self.nvlink, &["--debug"]) {
            return NvlinkOption::Flag;
        }
        NvlinkOption::Unknown
    }

    /// Whether nvlink takes a cubin built for `code` into a link for `sm`. `None` if it cannot be
    /// asked, as when ptxas no longer knows `code`.
    pub fn links_cubin(&self, sm: Sm, code: Sm) -> Option<bool> {
        self.links(".visible .entry k() { ret; }", code, sm, "arch")
    }

    /// Whether nvlink lets a call of this function stay undefined.
    pub fn leaves_to_driver(&self, name: &str, sm: Sm) -> bool {
        let body = format!(".extern .func {name}(); .visible .entry k() {{ call {name}; ret; }}");
        self.links(&body, sm, sm, "Undefined reference") == Some(true)
    }

    /// Assembles some PTX for `code`, and links that for `sm`. Only a failure that says `refusal`
    /// counts as a no.
    fn links(&self, body: &str, code: Sm, sm: Sm, refusal: &str) -> Option<bool> {
        let (ptxas, code, sm) = (self.ptxas.as_ref()?, code.to_string(), sm.to_string());
        let ask = || {
            let (directory, version) = (tempfile::tempdir().ok()?, self.newest_ptx()?);
            let (major, minor) = (version / 10, version % 10);
            let text = format!(".version {major}.{minor} .target {code} .address_size 64 {body}");
            let words = ["-c", "-arch", &code, "-ias", &text, "-o", "in.cubin"];
            if !run(ptxas, &words, directory.path())?.status.success() {
                return None;
            }
            let words = ["-arch", &sm, "in.cubin", "-o", "out.cubin"];
            let linked = run(&self.nvlink, &words, directory.path())?;
            if linked.status.success() {
                return Some(YES.to_owned());
            }
            linked.text().contains(refusal).then(|| NO.to_owned())
        };
        let answer = self.remembered((&self.nvlink, ptxas, body, &code, &sm), ask)?;
        Some(answer == YES)
    }
}
