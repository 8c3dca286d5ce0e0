//! Where the errors of a failed cargo build go.

use kernelgate_core::base::text::{count, indent};
use std::{
    io::{self, BufRead, BufReader, Read, Write},
    process::{Command, Output, Stdio},
};

const MAX_QUOTED_LINES: usize = 120;

/// What is done with the compiler's errors when a build fails.
#[derive(Clone, Copy, Debug, Default)]
pub enum BuildErrors {
    /// Cargo prints them to standard error.
    #[default]
    Printed,
    /// They become part of our own error, for a reader who does not see this terminal.
    Quoted,
}

impl BuildErrors {
    /// Runs cargo. Also gives the text to add to the cause of an error, which is empty unless there is a quote.
    pub(super) fn run(self, cargo: &mut Command) -> io::Result<(Output, String)> {
        if matches!(self, Self::Printed) {
            return Ok((cargo.stderr(Stdio::inherit()).output()?, String::new()));
        }
        let mut child = cargo.arg("--color=never").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let stderr = child.stderr.take().expect("it is piped");
        let reader = std::thread::spawn(move || quote(stderr, io::stderr()));
        Ok((child.wait_with_output()?, reader.join().unwrap_or_default()))
    }
}

/// Passes progress and warnings on as they come, and quotes everything from the first error on.
fn quote(printed: impl Read, mut terminal: impl Write) -> String {
    let lines = BufReader::new(printed).split(b'\n').map_while(Result::ok);
    let mut lines = lines.map(|line| String::from_utf8_lossy(&line).into_owned()).peekable();
    while let Some(line) = lines.next_if(|line| !line.starts_with("error")) {
        // A terminal that has been closed must not stop the build.
        let _ = writeln!(terminal, "{line}");
    }
    let mut quoted: Vec<_> = lines.by_ref().take(MAX_QUOTED_LINES).collect();
    if let rest @ 1.. = lines.count() {
        quoted.push(format!("… and {}", count(rest, "more line")));
    }
    if quoted.is_empty() { String::new() } else { format!(":\n{}", indent(&quoted.join("\n"), 2)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_line_is_either_passed_on_or_quoted() {
        let printed = b"   Compiling demo\nwarning: \xff\nerror[E0425]: no `x`\n --> a.rs:1:1\n";
        let mut terminal = Vec::new();
        assert_eq!(quote(&printed[..], &mut terminal), ":\n  error[E0425]: no `x`\n   --> a.rs:1:1");
        assert_eq!(terminal, "   Compiling demo\nwarning: \u{fffd}\n".as_bytes());
        assert_eq!(quote(&b"    Finished\n"[..], io::sink()), "");
    }

    #[test]
    fn a_long_quote_is_cut() {
        let quoted = quote("error\n".repeat(MAX_QUOTED_LINES + 2).as_bytes(), io::sink());
        assert!(quoted.ends_with("  error\n  … and 2 more lines"), "{quoted}");
    }
}
