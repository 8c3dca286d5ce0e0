//! What came of a command under `exec`, in words and as JSON.

use kernelgate::internal::{SETTINGS_FILE, Settings};
use kernelgate_core::{
    base::text::{count, indent},
    plan::Waiver,
};
use kernelgate_driver::{Problem, Severity, Totals};
use serde::Serialize;
use std::fmt;

/// The version of the JSON.
const FORMAT: u32 = 1;

/// The whole result of a command.
#[derive(Serialize)]
pub struct Report {
    format: u32,
    pub verdict: Verdict,
    /// The command's own exit status.
    pub status: u8,
    profile: String,
    /// Those that loaded the stand-in.
    processes: usize,
    launches: u64,
    problems: Vec<ProblemEntry>,
    /// The waivers of the settings that matched nothing.
    unused_waivers: Vec<String>,
}

/// The worst that the stand-in found.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    NoFault,
    /// Something could not be run, so the rest proves nothing.
    Refused,
    Faulted,
}

/// A [`Problem`] as the JSON has it.
#[derive(Serialize)]
struct ProblemEntry {
    kind: &'static str,
    severity: &'static str,
    message: String,
    next: Option<String>,
    kernel: Option<String>,
    /// The call that the host made, and the line of the kernel that faulted.
    host_line: Option<Line>,
    kernel_line: Option<Line>,
}

#[derive(Serialize)]
struct Line {
    file: String,
    line: u32,
}

impl Report {
    pub(super) fn new(status: u8, problems: &[Problem], processes: &[Totals], settings: &Settings) -> Self {
        let verdict = match problems.iter().map(|problem| problem.kind.severity()).max() {
            Some(Severity::Fault) => Verdict::Faulted,
            Some(Severity::Refusal) => Verdict::Refused,
            Some(Severity::Warning) | None => Verdict::NoFault,
        };
        let launches = processes.iter().map(|process| process.launches).sum();
        // A command that only builds has had no use for any.
        let is_unused = |index| launches > 0 && !processes.iter().any(|process| process.waived.contains(&index));
        let unused = settings.run.waivers.iter().enumerate().filter(|(index, _)| is_unused(*index));
        Self {
            format: FORMAT,
            verdict,
            status,
            profile: settings.run.profile.clone(),
            processes: processes.len(),
            launches,
            problems: problems.iter().map(ProblemEntry::of).collect(),
            unused_waivers: unused.map(|(_, waiver)| waiver.to_string()).collect(),
        }
    }
}

impl ProblemEntry {
    fn of(problem: &Problem) -> Self {
        let in_kernel = problem.fault.as_ref().and_then(|fault| fault.site.as_ref()?.location.source.as_ref());
        Self {
            kind: problem.kind.name(),
            severity: word(problem.kind.severity()),
            message: problem.message.clone(),
            next: problem.next.clone(),
            kernel: problem.kernel.clone(),
            host_line: problem.line.as_ref().map(|it| Line { file: it.file.clone(), line: it.line }),
            kernel_line: in_kernel.map(|it| Line { file: it.file.to_string(), line: it.line }),
        }
    }
}

fn word(severity: Severity) -> &'static str {
    match severity {
        Severity::Fault => "fault",
        Severity::Refusal => "refused",
        Severity::Warning => "warning",
    }
}

/// A problem as it is printed among the command's own output, with the waiver that would let it pass.
pub(super) fn line(problem: &Problem) -> String {
    let waiver = problem.waiver.clone().filter(|_| problem.kind.severity() == Severity::Fault);
    let setting = waiver.map(|waiver| indent(&Waiver::of_emulator(waiver).as_setting(), 4));
    let offer = setting.map(|setting| format!("\n  if it is meant, add to {SETTINGS_FILE}:\n{setting}"));
    format!("kernelgate: {}: {problem}{}", word(problem.kind.severity()), offer.unwrap_or_default())
}

/// The last lines of the output.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for waiver in &self.unused_waivers {
            writeln!(f, "kernelgate: warning: the {waiver} matched nothing")?;
        }
        let number = |severity| self.problems.iter().filter(|problem| problem.severity == word(severity)).count();
        let launches = format!("{} launch{}", self.launches, if self.launches == 1 { "" } else { "es" });
        match self.verdict {
            Verdict::Faulted => write!(f, "kernelgate: {}, after {launches}", count(number(Severity::Fault), "fault")),
            Verdict::Refused => {
                write!(f, "kernelgate: not run in full: {}", count(number(Severity::Refusal), "refusal"))
            }
            Verdict::NoFault if self.launches == 0 => write!(f, "kernelgate: no kernel was launched"),
            Verdict::NoFault => write!(f, "kernelgate: no fault in {launches}"),
        }?;
        if self.verdict == Verdict::NoFault && number(Severity::Warning) > 0 {
            write!(f, ", with {}", count(number(Severity::Warning), "warning"))?;
        }
        if self.status == 0 { Ok(()) } else { write!(f, "; the command exited with {}", self.status) }
    }
}
