//! SPIR-V has a validator of its own.

use crate::base::error::{Diagnostic, Result};
use crate::exec::{Invocation, Session};
use crate::link::options::Options;
use crate::link::validate::Subject;

pub fn check(subject: &Subject, options: &Options, session: &Session) -> Result<Vec<Diagnostic>> {
    const IMAGE: &str = "image.spv";
    let directory = session.scratch.directory("spirv-val")?;
    directory.write(IMAGE, subject.image)?;
    let environment = options
        .forwarded
        .spirv_link
        .iter()
        .skip_while(|word| *word != "--target-env")
        .take(2);
    let validator = crate::exec::tools::spirv_tool(&options.tools, "spirv-val")?;
    let invocation = Invocation::new("spirv-val", &validator)
        .args(environment)
        .args([IMAGE])
        .within(directory.path())
        .about(subject.name);
    let finished = session.run(&invocation)?;
    Ok(Vec::from_iter((!finished.status.success()).then(|| {
        finished.failure(&invocation, finished.text().lines())
    })))
}
