use std::process::ExitCode;

fn main() -> ExitCode {
    let mut arguments = std::env::args_os();
    let program = arguments.next().unwrap_or_default();
    match offload_link::run(program.as_ref(), &arguments.collect::<Vec<_>>()) {
        Ok(status) => ExitCode::from(status),
        Err(error) => {
            error.print();
            ExitCode::FAILURE
        }
    }
}
