//! `offload-link cache`.

use super::human_size;
use crate::base::error::{IoContext, Result, fail, print};
use crate::exec::cache::{Event, Store};

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_enum, default_value_t = Action::Show)]
    action: Action,
    /// The same as `clear`
    #[arg(long)]
    clear: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Action {
    /// Print the cache's place, size and statistics
    Show,
    /// Remove every entry, and reset the statistics
    Clear,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let store =
        Store::locate().or_else(|reason| fail(format_args!("there is no cache: {reason}")))?;
    if arguments.clear || arguments.action == Action::Clear {
        store.clear().cannot("clear", &store.root)?;
    }
    let (entries, size) = store.usage();
    print(format_args!(
        "directory: {}\nentries: {entries}\nsize: {} of {}\n",
        store.root.display(),
        human_size(size),
        human_size(store.capacity)
    ));
    Event::ALL.into_iter().for_each(|event| {
        print(format_args!(
            "{}: {}\n",
            event.description(),
            store.counted(event)
        ))
    });
    Ok(())
}
