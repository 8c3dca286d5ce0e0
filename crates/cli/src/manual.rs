//! Holds the manual's command lines to what the commands take.

use crate::Cli;
use clap::{CommandFactory, Parser};
use std::path::Path;

const COMMAND: &str = "cargo kernelgate ";

/// Each page's name and text.
fn pages() -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let docs = std::fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths = docs.filter(|path| path.extension().is_some_and(|it| it == "md")).chain([root.join("README.md")]);
    paths.map(|path| (path.display().to_string(), std::fs::read_to_string(path).unwrap())).collect()
}

/// As a shell would split it, up to a comment, a pipe or a redirection.
fn words(line: &str) -> Vec<String> {
    let (mut words, mut quote) = (vec![String::new()], None);
    for c in line.chars() {
        match (c, quote) {
            ('"' | '\'', None) => quote = Some(c),
            (_, Some(open)) if c == open => quote = None,
            ('#' | '|' | '>' | '&' | ';' | ')', None) => break,
            (' ', None) => words.push(String::new()),
            _ => words.last_mut().unwrap().push(c),
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

#[test]
fn every_command_line_in_a_shell_block_parses() {
    let mut parsed = 0;
    for (page, text) in pages() {
        let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap().replace("\\\n", " "));
        for line in blocks.flat_map(|block| Vec::from_iter(block.lines().map(str::to_owned))) {
            let Some((_, arguments)) = line.split_once(COMMAND) else { continue };
            let command = Cli::try_parse_from([COMMAND.to_owned()].into_iter().chain(words(arguments)));
            assert!(command.is_ok(), "{page}: {line}\n{}", command.err().unwrap());
            parsed += 1;
        }
    }
    assert!(parsed > 20, "only {parsed} lines were found");
}

#[test]
fn every_command_is_in_the_manual() {
    let manual: String = pages().into_iter().map(|(_, text)| text).collect();
    for command in Cli::command().get_subcommands().filter(|command| !command.is_hide_set()) {
        assert!(manual.contains(&format!("{COMMAND}{}", command.get_name())), "{}", command.get_name());
    }
}

#[test]
fn every_link_leads_to_a_file() {
    for (page, text) in pages() {
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.is_empty() && !target.contains([':', ' '])) {
            assert!(Path::new(&page).with_file_name(target).exists(), "{page} links to {target}");
        }
    }
}

#[test]
fn the_oldest_nextest_is_the_same_everywhere() {
    let oldest = crate::gate::testing::OLDEST_NEXTEST;
    assert!(include_str!("../../../README.md").contains(&format!("nextest {oldest} or later")));
    for settings in [include_str!("../../../.config/nextest.toml"), include_str!("install/init/templates/nextest.toml")]
    {
        assert!(settings.contains(&format!("required = \"{oldest}\"")));
    }
}
