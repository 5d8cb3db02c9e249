//! `--help`, `--version` and shell completions.

use super::table::{ROWS, Row, Takes};
use std::fmt::Write;

const WIDTH: usize = 100;

const INTRODUCTION: &str = "\
Links GPU code out of objects and static archives, and checks the image.

Usage: offload-link [OPTIONS] INPUT... [@FILE]
       offload-link COMMAND [--help]

Commands:
  setup DIR         Write what clang, nvcc and CMake need to use this linker
  inspect FILE      Show the targets, members and kernels of an input or image
  validate IMAGE    Check an existing image
  run IMAGE [ARGS]  Run an image on the GPU
  doctor            Show the tools, GPU and cache that a link would use
  cache             Show or clear the cache
  completions SHELL Print completions for bash, zsh or fish
";

pub fn option_names() -> impl Iterator<Item = &'static str> {
    ROWS.iter().flat_map(|row| row.names.split(' '))
}

fn synopsis(row: &Row) -> String {
    let value = match row.takes {
        Takes::Nothing => String::new(),
        Takes::Value(what) => format!(" {what}"),
        Takes::Optional(what) => format!("[={what}]"),
    };
    row.names.replace(' ', ", ") + &value
}

pub fn help() -> String {
    let mut text = INTRODUCTION.to_owned();
    for row in ROWS {
        if let Some(heading) = row.heading {
            let _ = write!(text, "\n{heading}:\n");
        }
        let mut line = " ".to_owned();
        for word in synopsis(row).split(' ') {
            if line.len() + word.len() >= WIDTH {
                let _ = writeln!(text, "{}", std::mem::replace(&mut line, " ".to_owned()));
            }
            line = format!("{line} {word}");
        }
        if line.len() > 34 && !row.help.is_empty() {
            let _ = writeln!(text, "{}", std::mem::take(&mut line));
        }
        let _ = writeln!(text, "{}", format!("{line:36}{}", row.help).trim_end());
    }
    text
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}

pub fn completions(shell: Shell, commands: &[&'static str]) -> String {
    let options =
        option_names().filter(|name| !name.contains(['(', ')']) && !name.starts_with("-Xarch_"));
    let words = commands
        .iter()
        .copied()
        .chain(options)
        .collect::<Vec<_>>()
        .join(" ");
    match shell {
        Shell::Bash => format!("complete -o default -W '{words}' offload-link\n"),
        Shell::Zsh => format!("#compdef offload-link\ncompadd -- {words}\n_files\n"),
        Shell::Fish => format!("complete -c offload-link -a '{words}'\n"),
    }
}
