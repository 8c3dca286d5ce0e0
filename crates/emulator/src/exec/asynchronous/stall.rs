//! Says why a pipeline has stopped: who waits for what, and what each `mbarrier` still lacks.

use super::mbarrier::MbarrierId;
use crate::exec::state::{Block, FaultAt, HostThreadState, LaunchContext, WaitSubject, Waiting, WarpExecutor};
use crate::fault::{AsyncFault, AsyncFaultKind, FaultKind, Site};
use crate::lanes;
use crate::program::{Action, AsyncOp};

/// The most other waits that a message lists.
const MAX_LISTED: usize = 4;

/// What a thread waits for in vain. Each is likelier to be the cause of those after it than their effect.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stall {
    Bytes,
    Registers,
    Mbarrier,
    OtherThreads,
}

impl Stall {
    fn of(wait: &Action, fault: &AsyncFault) -> Self {
        let Action::Async(operation) = wait else { return Self::OtherThreads };
        match **operation {
            _ if fault.kind == AsyncFaultKind::WrongByteCount => Self::Bytes,
            AsyncOp::SetRegisters { .. } => Self::Registers,
            AsyncOp::Mbarrier(..) => Self::Mbarrier,
            _ => Self::OtherThreads,
        }
    }
}

/// The fault of a cluster in which nothing can go on, if any of its threads waits for asynchronous work.
pub(crate) fn diagnose_stall(
    blocks: &mut [Block],
    context: &LaunchContext,
    host: &mut HostThreadState,
) -> Option<Box<FaultAt>> {
    let (mut stalls, mut others) = (Vec::new(), Vec::<Site>::new());
    for block in blocks {
        for warp in lanes::each(block.alive) {
            let mut executor = block.executor(context, host, warp);
            let (waiting, group) = (executor.async_warp().waiting, executor.warp.groups[0]);
            let (pc, lane) =
                waiting.map_or((group.pc, lanes::first(group.lanes)), |waiting| (waiting.pc, waiting.lane));
            executor.pc = pc;
            if let Some(waiting) = waiting {
                let fault = executor.explain_wait(waiting);
                let stall = Stall::of(&context.program.ops[pc as usize].action, &fault);
                stalls.push((stall, executor.async_fault(lane, fault)));
            }
            others.push(executor.current_site(lane));
        }
    }
    let (kind, mut stall) = stalls.into_iter().min_by_key(|&(kind, _)| kind)?;
    if kind != Stall::Bytes
        && let FaultKind::Asynchronous(fault) = &mut stall.kind
    {
        let mut listed = vec![stall.site.location.clone()];
        for site in others {
            if !listed.contains(&site.location) && listed.len() <= MAX_LISTED {
                listed.push(site.location.clone());
                fault.sites.push(("also waiting".into(), site));
            }
        }
    }
    Some(stall)
}

impl WarpExecutor<'_, '_> {
    fn explain_wait(&self, waiting: Waiting) -> AsyncFault {
        let id = match waiting.subject {
            WaitSubject::Mbarrier(address) => MbarrierId { rank: self.block.rank, address },
            WaitSubject::Other(subject) => {
                let advice = "the threads that it waits for have exited, skip the instruction, or wait in turn";
                return AsyncFault::new(
                    AsyncFaultKind::Deadlock,
                    "waiting",
                    format!("a thread waits for {subject}"),
                    advice,
                );
            }
        };
        let barrier = self.barrier(id);
        let (phase, current) = (barrier.phase(), &barrier.current);
        let site = |record: Option<_>| record.map(|record| self.site_of(record));
        // With no copy at all, the thread that should issue it may itself be what is stuck.
        if barrier.pending_arrivals == 0 {
            let outcome = if current.copied_bytes > current.expected_bytes {
                "so it completes early or never"
            } else {
                "which is a deadlock"
            };
            let what = format!(
                "expects {} bytes in phase {phase} and its copies bring {}, {outcome}",
                current.expected_bytes, current.copied_bytes
            );
            let advice = "give mbarrier.arrive.expect_tx the bytes of all the copies that reach this block in the phase: a \
                          tensor copy counts its whole box, even past the tensor's edge, and a multicast counts in each block";
            let kind =
                if current.last_copy.is_some() { AsyncFaultKind::WrongByteCount } else { AsyncFaultKind::Deadlock };
            let fault = self.mbarrier_fault(kind, id, "waiting", what, advice);
            return fault.with("expected", site(current.last_expectation)).with("copy", site(current.last_copy));
        }
        let what = format!(
            "never completes phase {phase} (parity {}): {} of its {} arrivals never come",
            phase % 2,
            barrier.pending_arrivals,
            barrier.expected_arrivals
        );
        let advice = "an mbarrier.arrive is missing, the count of mbarrier.init is too high, or the wait has the wrong \
                      parity: a producer's first wait for an empty stage takes parity 1";
        self.mbarrier_fault(AsyncFaultKind::Deadlock, id, "waiting", what, advice)
            .with("initialised", self.site_of(barrier.initialised))
            .with("last arrival", site(current.last_arrival))
    }
}
