use offload_link::base::error::check_printed;
use std::process::ExitCode;

fn main() -> ExitCode {
    offload_link::exec::cleanup::heed_children();
    let mut arguments = std::env::args_os();
    let program = arguments.next().unwrap_or_default();
    let status = offload_link::run(program.as_ref(), &arguments.collect::<Vec<_>>());
    match status.and_then(|status| check_printed().map(|()| status)) {
        Ok(status) => ExitCode::from(status),
        Err(error) => {
            error.print();
            ExitCode::FAILURE
        }
    }
}
