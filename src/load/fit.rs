//! Decides whether code suits a target, by asking the toolkit where its releases differ.

use crate::base::target::{Sm, Target};
use crate::exec::tools::ToolPaths;
use crate::exec::tools::cuda::Toolkit;
use crate::format::Format;
use foldhash::HashMap;
use std::sync::{Mutex, PoisonError};

pub struct Fit<'a> {
    pub target: &'static Target,
    tools: &'a ToolPaths,
    answers: Mutex<HashMap<u16, Option<bool>>>,
}

impl<'a> Fit<'a> {
    pub fn new(target: &'static Target, tools: &'a ToolPaths) -> Self {
        Self {
            target,
            tools,
            answers: Mutex::default(),
        }
    }

    pub fn takes(&self, format: Format, built_for: Option<&Target>) -> bool {
        if let (Format::Cubin, Some(Target::Nvptx(code)), Target::Nvptx(sm)) =
            (format, built_for, self.target)
            && sm.depends_on_release(*code)
            && let Some(answer) = self.ask(*sm, code.number)
        {
            return answer;
        }
        format.fits(built_for, self.target)
    }

    fn ask(&self, sm: Sm, code: u16) -> Option<bool> {
        let mut answers = self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        *answers.entry(code).or_insert_with(|| {
            let toolkit = Toolkit::supporting(sm, self.tools).ok()?.ok()?;
            toolkit.links_cubin(sm, Sm::plain(code))
        })
    }
}
