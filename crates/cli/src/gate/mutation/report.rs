//! What became of the mutants, in words and as JSON.

use super::{operators::MutationKind, run::MutantResult, subject::Mutant};
use kernelgate_core::base::text::{count, indent};
use serde::Serialize;
use std::{fmt, path::Path};

const FORMAT: u32 = 1;

/// The mutation score, and the result of each mutant. `mutate --json` prints it.
#[derive(Serialize)]
pub struct Report {
    format: u32,
    device: Option<String>,
    killed: usize,
    /// The mutants that compile to other machine code.
    pub counted: usize,
    /// The killed among the counted, in per cent.
    pub score: f64,
    mutants: Vec<Entry>,
}

/// One mutant in the report: where it is, what it changes, and its result.
#[derive(Serialize)]
struct Entry {
    file: String,
    line: usize,
    column: usize,
    kind: MutationKind,
    /// The line as it is, and as it was tested.
    before: String,
    after: String,
    #[serde(flatten)]
    result: MutantResult,
}

impl Report {
    pub fn new(mutants: &[Mutant], mutant_results: Vec<MutantResult>, device: Option<String>, root: &Path) -> Self {
        let mutants: Vec<_> =
            mutants.iter().zip(mutant_results).map(|(mutant, result)| Entry::new(mutant, result, root)).collect();
        let killed = mutants.iter().filter(|entry| entry.is_killed()).count();
        let counted = mutants.iter().filter(|entry| entry.is_counted()).count();
        Self { format: FORMAT, device, killed, counted, score: 100.0 * killed as f64 / counted.max(1) as f64, mutants }
    }
}

impl Entry {
    fn new(mutant: &Mutant, result: MutantResult, root: &Path) -> Self {
        let (path, text, change) = (&mutant.original.path, &mutant.original.text, &mutant.change);
        let lead = text[..change.span.start].rsplit('\n').next().unwrap_or_default();
        let trail = text[change.span.end..].lines().next().unwrap_or_default();
        let line_with =
            |middle: &str| format!("{lead}{middle}{trail}").split_whitespace().collect::<Vec<_>>().join(" ");
        Self {
            file: path.strip_prefix(root).unwrap_or(path).display().to_string(),
            line: mutant.line,
            column: 1 + lead.chars().count(),
            kind: change.kind,
            before: line_with(&text[change.span.clone()]),
            after: line_with(&change.replacement),
            result,
        }
    }

    fn is_killed(&self) -> bool {
        matches!(self.result, MutantResult::Killed { .. })
    }

    fn is_counted(&self) -> bool {
        !matches!(self.result, MutantResult::DoesNotCompile | MutantResult::SameMachineCode)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for entry in self.mutants.iter().filter(|entry| entry.is_counted() && !entry.is_killed()) {
            let Entry { file, line, column, kind, before, after, result } = entry;
            let verb = if *result == MutantResult::Survived { "survived" } else { "is undecided" };
            writeln!(f, "{file}:{line}:{column}: {kind} {verb}\n  - {before}\n  + {after}")?;
            if let MutantResult::Undecided { why } = result {
                writeln!(f, "{}", indent(why, 2))?;
            }
            writeln!(f)?;
        }
        for entries in self.mutants.chunk_by(|a, b| a.file == b.file) {
            let share = |is: fn(&Entry) -> bool| entries.iter().filter(|entry| is(entry)).count();
            writeln!(f, "{:>5} of {:<5} {}", share(Entry::is_killed), share(Entry::is_counted), entries[0].file)?;
        }
        let (all, device) = (count(self.counted, "mutant"), self.device.as_deref().unwrap_or("no device"));
        // Rounded down, so that a score under a limit never reads as the limit.
        writeln!(f, "\nkilled {} of {all}, {:.1} % ({device})", self.killed, (self.score * 10.0).floor() / 10.0)?;
        let with = |result| self.mutants.iter().filter(|entry| entry.result == result).count();
        let (broken, same) = (with(MutantResult::DoesNotCompile), with(MutantResult::SameMachineCode));
        write!(f, "not counted: {broken} that did not compile, {same} with the original's machine code")
    }
}
