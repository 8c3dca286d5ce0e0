//! The changes to one test, gathered over its cases.

use kernelgate_core::{base::text::count, plan::Shape};

const MAX_LINES: usize = 12;

/// What a change needs in order to pass the audit, from least to most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReasonNeeded {
    #[default]
    Nothing,
    /// A commit's reason, or that of a baseline which was accepted with the change.
    AnyReason,
    CommitReason,
}

impl ReasonNeeded {
    pub fn commit_reason_if(may_loosen: bool) -> Self {
        if may_loosen { Self::CommitReason } else { Self::Nothing }
    }
}

/// The changes found in one test. The same change at many shapes is listed once, with a count.
#[derive(Default)]
pub struct TestChanges(Vec<TestChange>);

/// One line of a test's audit entry.
struct TestChange {
    /// Changes of one topic share a line.
    topic: String,
    line: String,
    needs: ReasonNeeded,
    more_shapes: usize,
}

impl TestChanges {
    pub fn add(&mut self, line: String, needs: ReasonNeeded) {
        if self.0.iter().all(|other| other.line != line) {
            self.0.push(TestChange { topic: line.clone(), line, needs, more_shapes: 0 });
        }
    }

    /// A change in one case. The first of its topic is shown, and the others are counted.
    pub fn add_at(&mut self, shape: &Shape, topic: String, change: impl std::fmt::Display, needs: ReasonNeeded) {
        match self.0.iter_mut().find(|other| other.topic == topic && other.needs == needs) {
            Some(first) => first.more_shapes += 1,
            None => {
                let place = if shape.axes.is_empty() { String::new() } else { format!(" at {shape}") };
                self.0.push(TestChange { line: format!("{topic}: {change}{place}"), topic, needs, more_shapes: 0 });
            }
        }
    }

    /// Whether [`add`](Self::add) was given this line, or another on this term that needs a reason.
    pub fn has_term(&self, name: &str, line: &str) -> bool {
        let is_on_term = |topic: &str| topic.strip_prefix(name).is_some_and(|rest| rest.starts_with(": "));
        self.0.iter().any(|it| it.topic == line || (it.needs > ReasonNeeded::Nothing && is_on_term(&it.topic)))
    }

    pub fn needs(&self) -> ReasonNeeded {
        self.0.iter().map(|it| it.needs).max().unwrap_or_default()
    }

    /// Those that need a reason come first, so that no others can push them out of sight.
    pub fn lines(mut self) -> Vec<String> {
        self.0.sort_by_key(|it| it.needs == ReasonNeeded::Nothing);
        let hidden = self.0.len().saturating_sub(MAX_LINES);
        let line = |TestChange { line, more_shapes, .. }| match more_shapes {
            0 => line,
            more => format!("{line} and {}", count(more, "more shape")),
        };
        self.0.into_iter().take(MAX_LINES).map(line).chain((hidden > 0).then(|| format!("and {hidden} more"))).collect()
    }
}
