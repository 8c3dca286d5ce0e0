//! The problems found so far, each told once, and the reports that need no call to be under way.

use std::collections::HashSet;

use kernelgate_emulator::{Footprint, Overlap, WaiverKind, WaiverTarget};

use super::streams::{Capture, StreamName};
use super::{Driver, FailedCall, Label, Origin, allocations::Allocation, order::Clock};
use crate::problem::{Problem, ProblemKind, Severity};

/// The most problems of one kind that a process is told of.
const MAX_OF_A_KIND: usize = 20;

#[derive(Default)]
pub(crate) struct Findings {
    pub problems: Vec<Problem>,
    /// A loop repeats its mistakes, so a problem is known by its kind and the calls that it is about.
    reported: HashSet<(ProblemKind, [Option<Origin>; 2])>,
    pub failed_calls: Vec<FailedCall>,
}

impl Findings {
    pub(crate) fn is_new(&self, kind: ProblemKind, calls: [Option<Origin>; 2]) -> bool {
        !self.reported.contains(&(kind, calls))
            && self.reported.iter().filter(|it| it.0 == kind).count() < MAX_OF_A_KIND
    }

    pub(super) fn forget_reported(&mut self) {
        self.reported.clear();
    }
}

impl Driver {
    /// Adds a problem, unless it has been told. `calls` are the one at fault, and perhaps an earlier one.
    pub(crate) fn report(
        &mut self,
        kind: ProblemKind,
        calls: [Option<Origin>; 2],
        make: impl FnOnce(&mut Self) -> Problem,
    ) {
        if self.findings.is_new(kind, calls) {
            self.findings.reported.insert((kind, calls));
            let mut problem = make(self);
            problem.line = calls[0].and_then(|origin| self.line_of(origin, problem.kernel.as_deref()));
            if let Some(here) = std::env::current_dir().ok().filter(|here| here.parent().is_some()) {
                let here = here.join("").display().to_string();
                problem.message = [" ", "("]
                    .iter()
                    .fold(problem.message, |text, before| text.replace(&format!("{before}{here}"), before));
            }
            self.findings.problems.push(problem);
        }
    }

    /// Whether a waiver covers a fault on this allocation between these calls. One that does has then matched.
    pub(crate) fn is_waived(&mut self, kind: WaiverKind, allocation: &Allocation, calls: [Option<Origin>; 2]) -> bool {
        for (index, waiver) in self.options.waivers.clone().iter().enumerate().filter(|(_, it)| it.kind == kind) {
            let covers = match &waiver.target {
                WaiverTarget::Name(name) => self.device.name(allocation.buffer) == name,
                WaiverTarget::Line { file, line } => {
                    let mut lines = calls.iter().flatten().flat_map(|origin| self.sites.lines(origin.site, None));
                    lines.any(|it| it.line == *line && std::path::Path::new(&it.file).ends_with(file))
                }
                // A waiver for a whole kernel says nothing of the order of streams.
                _ => false,
            };
            if covers {
                self.totals.waived.insert(index);
                return true;
            }
        }
        false
    }

    /// Reports the pending work that races with new work that has waited for `clock`.
    pub(crate) fn report_races(&mut self, clock: &Clock, label: &Label, footprint: &Footprint) {
        let mut rest = None;
        // A waived allocation is taken out, so that it hides no race on another.
        loop {
            let (current, mut waived) = (rest.as_ref().unwrap_or(footprint), None);
            for (earlier, overlap) in self.order.races(clock, current) {
                let Some(allocation) = self.allocation_holding(overlap.address) else { continue };
                let calls = [label.origin, earlier.origin];
                if self.is_waived(WaiverKind::Race, &allocation, calls) {
                    waived = Some(allocation.device_range());
                } else {
                    let make = |driver: &mut Self| driver.stream_race(&allocation, overlap, [&earlier, label]);
                    self.report(ProblemKind::StreamRace, calls, make);
                }
            }
            let Some(range) = waived else { return };
            rest = Some(current.without(range));
        }
    }

    /// The allocation that holds one of the emulator's addresses. A variable that the host has never named is listed now.
    pub(crate) fn allocation_holding(&mut self, address: u64) -> Option<Allocation> {
        if self.allocations.near_device_address(address).is_none() {
            let (buffer, _) = self.device.buffer_at(address)?;
            self.adopt(buffer, crate::record::MemoryKind::Variable, self.device.read(buffer).len() as u64);
        }
        self.allocations.near_device_address(address).cloned()
    }

    fn stream_race(&mut self, allocation: &Allocation, overlap: Overlap, [earlier, later]: [&Label; 2]) -> Problem {
        let (name, byte) = (self.name_of(allocation), overlap.address - allocation.device_start);
        let [first, second] = [(overlap.earlier, earlier), (overlap.later, later)]
            .map(|(access, label)| self.describe_access(access, label));
        let is_default = |label: &&Label| matches!(label.stream, StreamName::Legacy | StreamName::PerThread);
        let is_non_blocking = |label: &&Label| {
            matches!(label.stream, StreamName::Callers | StreamName::Created { is_blocking: false, .. })
        };
        let hint = match [earlier, later].iter().any(is_default) && [earlier, later].iter().any(is_non_blocking) {
            true => "the default stream is not ordered with a non-blocking one: was a stream argument left out?",
            false => {
                "nothing orders the two: that takes one stream, cudaStreamWaitEvent, a graph's edge, or a wait on the host"
            }
        };
        let history = self.history_of(allocation);
        let message =
            format!("race between streams on {name}, at byte {byte}\n  {first}\n  {second}\n  {hint}{history}");
        let kernel = later.name.as_deref().filter(|_| later.origin.is_some()).map(String::from);
        Problem { kernel, ..Problem::new(ProblemKind::StreamRace, message).waivable(WaiverKind::Race, name) }
    }

    /// Ends the captures that the program left open. That is a fault, unless another problem has stopped it.
    pub(super) fn abandon_captures(&mut self) {
        let was_stopped = self.findings.reported.iter().any(|(kind, _)| kind.severity() != Severity::Warning);
        for (graph, Capture { begun_by, .. }) in std::mem::take(&mut self.captures) {
            self.streams.by_handle.values_mut().for_each(|stream| stream.capture = None);
            self.graphs.remove(&graph);
            if !was_stopped {
                self.report(ProblemKind::Misuse, [Some(begun_by), None], |driver| {
                    let call = driver.describe(begun_by);
                    let message = format!(
                        "a capture was never ended, so its work never ran\n  begun by {call}\n  \
                         call cudaStreamEndCapture, and launch the graph"
                    );
                    Problem::new(ProblemKind::Misuse, message)
                });
            }
        }
    }
}
