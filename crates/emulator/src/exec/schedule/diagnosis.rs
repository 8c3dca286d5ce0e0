//! Finds the cause of a fault that would otherwise point elsewhere.
//!
//! A race says nothing of a fence that is there and falls short. So the launch is tried again under an [`Assumption`]
//! that would make up for one. If the fault is then gone, that was its cause. A launch that passes pays nothing.

use crate::exec::state::{FaultAt, LaunchContext, RaceLog, Rounding};
use crate::fault::{Cause, Fault, FaultKind, Site, Space, VolatileCause, VolatileRace};
use crate::program::{Action, Op, Program, Scope, Window};
use crate::ptx::Location;
use crate::race::Assumption;

/// The most instructions of a narrow scope that a message lists.
const MAX_LISTED: usize = 3;

/// What a run has left to go on, besides its fault.
pub(super) struct Clues {
    split_mask: Option<FaultAt>,
    is_gpu_full: bool,
}

impl Clues {
    /// `None` for a run that is itself a trial, or that a trial of roundings may follow.
    pub(super) fn of(log: &RaceLog) -> Option<Self> {
        let is_trial = log.assumption != Assumption::Nothing || log.rounding == Rounding::Removed;
        (!is_trial && log.differing_store.is_none())
            .then(|| Self { split_mask: log.split_mask.clone(), is_gpu_full: log.is_gpu_full })
    }
}

/// `rerun` runs the launch again under an assumption, and returns its fault.
pub(super) fn diagnose(
    context: &LaunchContext,
    fault: &mut Fault,
    clues: Clues,
    rerun: &dyn Fn(Assumption) -> Option<Box<Fault>>,
) {
    let Some(site) = fault.site.clone() else { return };
    let is_elsewhere = |other: Box<Fault>| other.site.is_some_and(|other| other.location != site.location);
    let is_gone = |assumption| rerun(assumption).is_none_or(is_elsewhere);
    if let Some(FaultAt { kind: FaultKind::SplitMask(mut split), site, .. }) = clues.split_mask
        && is_gone(Assumption::Reconvergence)
    {
        split.effect = Some(fault.clone());
        (fault.kind, fault.site, fault.cause) = (FaultKind::SplitMask(split), Some(site), None);
        return;
    } else if fault.cause.is_some() {
        return;
    }
    fault.cause = match &fault.kind {
        FaultKind::Deadlock | FaultKind::EndlessLoop { .. } if clues.is_gpu_full => {
            let blocks = |clusters: u32| u64::from(clusters) * u64::from(context.cluster_blocks);
            Some(Cause::NotResident { resident: blocks(context.resident_clusters), blocks: blocks(context.clusters) })
        }
        FaultKind::Volatile(VolatileRace { cause: VolatileCause::Lockstep, .. }) => None,
        FaultKind::Race { earlier, .. }
        | FaultKind::LostUpdate { earlier, .. }
        | FaultKind::Volatile(VolatileRace { earlier, .. }) => {
            let narrow =
                if earlier.block == site.block { Vec::new() } else { narrow_scopes(context.program, [earlier, &site]) };
            let synchronises = |op: &Op| matches!(op.action, Action::Fence(_) | Action::Async(_));
            if !narrow.is_empty() && is_gone(Assumption::DeviceScope) {
                Some(Cause::NarrowScope(narrow))
            } else if context.program.ops.iter().any(synchronises) && is_gone(Assumption::LanesInStep) {
                Some(Cause::OtherLane)
            } else {
                let is_shared = matches!(&fault.kind, FaultKind::Race { place, .. } if place.space == Space::Shared);
                (is_shared && earlier.block != site.block).then_some(Cause::OtherBlock)
            }
        }
        _ => None,
    };
}

/// The fences and the strong accesses of global memory that do not reach the whole device. If any of the accesses that
/// race is one, it is only those.
fn narrow_scopes(program: &Program, racing: [&Site; 2]) -> Vec<Location> {
    let scope = |op: &Op| match &op.action {
        Action::Fence(scope) => Some(*scope),
        Action::Load(access) | Action::Store(access) if access.address.window == Window::Generic => access.strong,
        Action::Atomic(atomic) if atomic.address.window == Window::Generic => Some(atomic.scope),
        _ => None,
    };
    let ops = program.ops.iter().zip(&program.locations);
    let mut narrow: Vec<_> =
        ops.filter(|(op, _)| scope(op).is_some_and(|it| it != Scope::Device)).map(|(_, at)| at).collect();
    let races = |at: &&Location| racing.iter().any(|site| site.location.ptx_line == at.ptx_line);
    if narrow.iter().any(races) {
        narrow.retain(races);
    }
    narrow.dedup_by(|one, other| one.source.is_some() && one.source == other.source);
    narrow.into_iter().take(MAX_LISTED).cloned().collect()
}
