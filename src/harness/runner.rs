//! Which run and which suite a test process belongs to, as its runner tells it: nextest, or `cargo kernelgate test`.

use crate::{engine::Listing, op::Op, store::results, worker::shared::Sharing};
use libtest_mimic::Arguments;
use std::{env, path::Path};

/// The ops that this process needs. nextest starts one for each test, and keeping the other ops of a large suite would take
/// more of its time than the test does.
#[derive(Debug)]
pub(crate) enum WantedOps {
    All,
    /// Those called `name`, up to the one that has this test. The earlier may show that it is a duplicate.
    UpToThatOf {
        test: String,
        name: String,
    },
    NoMore,
}

impl WantedOps {
    /// Adds the suite's next op to `kept`, if it is among them.
    pub(crate) fn add(&mut self, op: Op, kept: &mut Vec<Op>) {
        match self {
            Self::All => kept.push(op),
            Self::UpToThatOf { test, name } if name.eq_ignore_ascii_case(&op.id.name) => {
                kept.push(op);
                if Listing::find(&kept[kept.len() - 1..], test).is_some() {
                    *self = Self::NoMore;
                }
            }
            Self::UpToThatOf { .. } | Self::NoMore => {}
        }
    }

    pub(crate) fn has_all(&self) -> bool {
        matches!(self, Self::NoMore)
    }
}

impl Default for WantedOps {
    /// It takes only the arguments that nextest gives, since the program may have others of its own.
    fn default() -> Self {
        let words: Vec<_> = env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
        let is_plain = |flag: &String| ["--nocapture", "--ignored"].contains(&flag.as_str());
        let arguments = match &words[..] {
            [flag, test, rest @ ..] if flag == "--exact" && rest.iter().all(is_plain) => {
                Arguments { exact: true, filter: Some(test.clone()), ..Arguments::default() }
            }
            _ => Arguments::default(),
        };
        let one = |test: &str| Some(Self::UpToThatOf { test: test.into(), name: Listing::op_name(test)?.into() });
        only_test(&arguments).and_then(one).unwrap_or(Self::All)
    }
}

/// The id of the run that started this process. `None` under `cargo test`, or when the binary is run by hand.
pub(crate) fn run_id(arguments: &Arguments) -> Option<String> {
    variable(results::RUN_VARIABLE).or_else(|| nextest_run(arguments))
}

/// The run with whose other tests those of this process share workers. One test that is run by hand has none.
pub(crate) fn sharing(arguments: &Arguments) -> Option<Sharing> {
    match nextest_run(arguments) {
        Some(run) => Sharing::within_nextest_run(run),
        None => Sharing::within_this_process().filter(|_| !arguments.exact),
    }
}

/// The name of the one test that nextest started this process for.
pub(crate) fn only_test(arguments: &Arguments) -> Option<&str> {
    nextest_run(arguments).and(arguments.filter.as_deref()).filter(|_| !arguments.list)
}

/// The id of the nextest run of which this process is one test. What a test starts inherits the variables too.
fn nextest_run(arguments: &Arguments) -> Option<String> {
    let is_its_test = variable("NEXTEST_TEST_NAME").is_none_or(|name| Some(name) == arguments.filter);
    variable("NEXTEST_RUN_ID").filter(|_| arguments.exact && is_its_test)
}

/// The name of this binary's target. Cargo calls the file after it, with `_` for `-`, and adds a hash.
pub(crate) fn suite_name(arguments: &Arguments, declared: &[String]) -> String {
    let from_nextest =
        || Some(nextest_run(arguments).and(variable("NEXTEST_BINARY_ID"))?.split_once("::")?.1.to_owned());
    variable(results::SUITE_VARIABLE).or_else(from_nextest).unwrap_or_else(|| {
        let program = env::args_os().next().unwrap_or_default();
        let file = Path::new(&program).file_name().unwrap_or_default().to_string_lossy();
        let is_hash = |text: &str| text.len() == 16 && text.bytes().all(|digit| digit.is_ascii_hexdigit());
        let stem = file.rsplit_once('-').filter(|(_, hash)| is_hash(hash)).map_or(&*file, |(stem, _)| stem);
        declared.iter().find(|name| name.replace('-', "_") == stem).cloned().unwrap_or_else(|| stem.to_owned())
    })
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}
