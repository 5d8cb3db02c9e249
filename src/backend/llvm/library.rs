//! LTO through LLVM's shared library, which a child of ours loads.

use super::{Job, Optimised};
use crate::backend::diagnose;
use crate::backend::llvm::worker::{self, Request, Task};
use crate::base::error::Result;
use crate::base::parts;
use crate::exec::{Directory, Invocation};
use std::path::Path;

pub fn optimise(job: &Job, library: &Path) -> Result<Optimised> {
    let directory = job.context.session.scratch.directory("llvm")?;
    let modules: Vec<&[u8]> = job.objects.iter().map(|object| object.bytes).collect();
    directory.write("modules", &parts::join(&modules))?;
    let roles = job
        .unit
        .modules
        .iter()
        .map(|module| module.roles.clone())
        .collect();
    let (reply, messages) = run(
        job,
        library,
        &directory,
        "optimise",
        "modules",
        Task::Optimise { roles },
    )?;
    if reply.partitions.is_empty() {
        return Ok(Optimised::whole(reply.output, messages));
    }
    directory.write("optimised.bc", &reply.output)?;
    let generate = |(number, partition): &(usize, &worker::Partition)| {
        run(
            job,
            library,
            &directory,
            &format!("generate-{number}"),
            "optimised.bc",
            Task::Generate((*partition).clone()),
        )
    };
    let numbered: Vec<_> = reply.partitions.iter().enumerate().collect();
    let generated = job.context.session.slots.each(
        &numbered,
        |(_, partition)| partition.instructions,
        generate,
    )?;
    let messages = generated
        .iter()
        .fold(messages, |all, (_, messages)| all + messages);
    let parts = generated
        .into_iter()
        .map(|(reply, _)| reply.output)
        .collect();
    Ok(Optimised {
        parts,
        parts_stand_alone: reply.partitions[0].stands_alone,
        messages,
    })
}

fn run(
    job: &Job,
    library: &Path,
    directory: &Directory,
    name: &str,
    input: &str,
    task: Task,
) -> Result<(worker::Reply, String)> {
    let tool = if matches!(task, Task::Optimise { .. }) {
        "LLVM"
    } else {
        "LLVM codegen"
    };
    let request = directory.write(
        &format!("{name}.request"),
        &Request {
            settings: job.settings.clone(),
            task,
        }
        .encode(),
    )?;
    let output = format!("{name}.reply");
    // `-mllvm` options may name files, so the child stays in the user's directory.
    let paths = [
        library.to_owned(),
        request,
        directory.path().join(input),
        directory.path().join(&output),
    ];
    let ourselves = Invocation {
        alias: Some("offload-link"),
        ..Invocation::new(tool, Path::new("/proc/self/exe"))
    };
    let invocation = job.scheduled(ourselves.args([worker::COMMAND]).args(paths));
    let finished = job.context.session.run(&invocation)?;
    match directory
        .read(&output)
        .filter(|_| finished.status.success())
        .and_then(|reply| worker::Reply::decode(&reply))
    {
        Some(reply) => Ok((reply, diagnose::llvm_messages(&finished.text()))),
        None => diagnose::llvm_failure(&invocation, &finished, &job.objects).fail(),
    }
}
