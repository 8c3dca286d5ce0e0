//! Messages in the words of a Python project.
//!
//! There is one engine, and its messages name Rust calls and cargo commands. Each passes through
//! [`Language::translate`] on its way to the user. A message also quotes compilers and the user's own code, so the rules
//! match only kernelgate's own names. A test applies them to every message in the source.

use super::language::Language;
use crate::base::Error;

/// The methods of `Op`. Each is an argument of `@kg.op`.
const OP_METHODS: [&str; 22] = [
    "check",
    "fuzz",
    "golden",
    "cost",
    "perf",
    "code",
    "architectures",
    "constraint",
    "needs_gpu",
    "nondeterministic",
    "keeps_state",
    "waive",
    "perf_without_reference",
    "wall_time",
    "time_limit",
    "batch_invariant",
    "same_for",
    "bench",
    "bench_case",
    "batch_axis",
    "candidates",
    "tune",
];

/// How a path to one of the library's items starts. `Budget::percent` is `kg.Budget.percent`.
const PATHS: [&str; 8] =
    ["Budget::", "CodeBudget::", "Fact::", "Fill::", "Tolerance::", "Waiver::", "Shapes::gpu_only", "Texture::pitched"];

const PHRASES: &[(&str, &str)] = &[
    ("cargo kernelgate", "kernelgate"),
    ("kernelgate and cargo-kernelgate", "kernelgate"),
    ("the op's closures panics", "the op's functions raises an exception"),
    ("the op's closure", "the op's function"),
    ("the closure of ", "the function of "),
    ("a closure may have aborted, called exit, overflowed its stack", "a function may have crashed, called os._exit"),
    ("give each its .dtype::<T>()", "give each its dtype=…"),
    ("a usize, u64", "a u64"),
    ("to Op::waive", "to @kg.op(waive=…)"),
    ("add to the op: ", "add to @kg.op: "),
    ("each time that main runs, whatever its arguments", "each time that its file is imported"),
    ("; nextest's limit is `slow-timeout` in .config/nextest.toml", ""),
    ("from [env] in .cargo/config.toml, or from nextest's scripts", "from pytest's settings, or from conftest.py"),
    ("fix it; RUST_BACKTRACE=1 shows how it got there", "check that each buffer belongs to this case"),
    ("this test binary was built with", "this suite runs on"),
    ("build the same suite", "declare the same ops"),
];

impl Language {
    /// A message of the engine or the command line, for a user of this language.
    pub fn translate(self, message: &str) -> String {
        if self == Self::Rust {
            return message.to_owned();
        }
        let phrased = PHRASES.iter().fold(message.to_owned(), |text, (rust, python)| text.replace(rust, python));
        with_python_paths(&with_op_arguments(&phrased))
    }

    pub fn translate_error(self, error: Error) -> Error {
        Error { cause: self.translate(&error.cause), next: error.next.map(|next| self.translate(&next)), ..error }
    }
}

/// Turns `.check("n=1")` into `check="n=1"`, and `.needs_gpu()` into `needs_gpu=True`, where they stand alone.
fn with_op_arguments(text: &str) -> String {
    rewrite(text, |rest| {
        let (method, after) = rest.strip_prefix('.')?.split_once('(').filter(|(name, _)| OP_METHODS.contains(name))?;
        let value = &after[..closing_bracket(after)?];
        let python = format!("{method}={}", if value.is_empty() { "True" } else { value });
        Some((python, method.len() + value.len() + 3))
    })
}

fn with_python_paths(text: &str) -> String {
    rewrite(text, |rest| {
        let path = PATHS.iter().find(|path| rest.starts_with(**path))?;
        Some((format!("kg.{}", path.replace("::", ".")), path.len()))
    })
}

/// Tries `rule` at the start of each word. It gives the new text, and how many bytes that replaces.
fn rewrite(text: &str, rule: impl Fn(&str) -> Option<(String, usize)>) -> String {
    let (mut done, mut rest) = (String::new(), text);
    while let Some(next) = rest.chars().next() {
        let starts_word = done.chars().next_back().is_none_or(|last| " \n`=(".contains(last));
        let (new, used) = starts_word.then(|| rule(rest)).flatten().unwrap_or((next.into(), next.len_utf8()));
        done += &new;
        rest = &rest[used..];
    }
    done
}

/// The position of the `)` that closes a call, on the same line.
fn closing_bracket(arguments: &str) -> Option<usize> {
    let mut depth = 1;
    arguments.lines().next()?.find(|character| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        depth == 0
    })
}

/// The name of a test's pytest item: `softmax[f32-check]` for `softmax::f32::check`.
///
/// pytest takes `::` for a step from a class to its method, and brackets for the parameters of one function.
pub fn pytest_name(test: &str) -> String {
    test.split_once("::").map_or(test.to_owned(), |(op, rest)| format!("{op}[{}]", rest.replace("::", "-")))
}
