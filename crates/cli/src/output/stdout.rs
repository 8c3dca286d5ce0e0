//! Printing to standard output. Unlike `println!`, it does not panic when the pipe is closed, as by `| head`.

use serde::Serialize;
use std::{fmt::Display, io::Write};

pub fn line(text: impl Display) {
    let _ = writeln!(std::io::stdout(), "{text}");
}

/// To standard error: progress and notes, which are no part of the answer.
pub fn note(text: impl Display) {
    let _ = writeln!(std::io::stderr(), "{text}");
}

pub fn json(value: &impl Serialize) {
    line(json_text(value));
}

pub fn json_text(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("our types have string keys only")
}
