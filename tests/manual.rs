//! Keeps the manual page complete.

use std::process::Command;

/// The page's words, without roff's escapes and punctuation.
fn words() -> Vec<String> {
    let page = include_str!("../man/offload-link.1").replace("\\-", "-");
    let page = ["\\fB", "\\fI", "\\fR"]
        .iter()
        .fold(page, |page, font| page.replace(font, " "));
    page.split([' ', '\n', '"', ',', '[', ']'])
        .map(str::to_owned)
        .collect()
}

fn help(arguments: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_offload-link"))
        .args(arguments)
        .arg("--help")
        .output()
        .unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn covers_every_option_of_the_link_line() {
    let words = words();
    let missing: Vec<&str> = offload_link::front::cli::help::option_names()
        .filter(|name| !words.iter().any(|word| word == name))
        .collect();
    assert_eq!(missing, [""; 0]);
}

#[test]
fn covers_every_command_with_its_options_and_variables() {
    let (words, overview) = (words(), help(&[]));
    let listed = overview
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let commands: Vec<&str> = listed
        .filter_map(|line| line.split_whitespace().next())
        .collect();
    assert_eq!(commands.len(), 7);
    for command in commands {
        let text = help(&[command]);
        let names = text
            .split([' ', '\n', '=', ','])
            .filter(|word| word.starts_with("--") || word.starts_with("OFFLOAD_LINK_"));
        for name in names.chain([command]) {
            assert!(
                words.iter().any(|word| word == name),
                "the manual lacks {name}, of {command}"
            );
        }
    }
}
