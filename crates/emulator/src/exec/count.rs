//! Counts the operations of a warp as they run. It only reads the warp's state, so a launch that is counted runs exactly
//! as any other. Arithmetic needs no work of its own: the tally is told only where a group of lanes jumps or stops.

use std::ops::Range;

use super::state::WarpExecutor;
use crate::count::{
    Access, AccessSite, CountingRun, Direction, LastRequest, MemorySpace, Metric, OpTable, Request, RequestCost,
    Traffic,
};
use crate::fault::AccessKind;
use crate::lanes::{self, LaneAddresses, Mask};
use crate::program::{Action, Op, Pc, Scope, Window, address};

/// A round of an atomic that is a loop of compare-and-swap takes a load, and a swap that is as long as two.
const WAVEFRONTS_OF_SWAP_LOOP: u64 = 3;

impl<'t> WarpExecutor<'t, '_> {
    /// Readies the tally, and the block's trace if it is to have one.
    #[inline(always)]
    pub(crate) fn start_counting(&mut self) -> Option<&'t OpTable> {
        let CountingRun { table, trace_period, .. } = self.context.counting.as_ref()?;
        if self.host.stats.tally.runs.is_empty() {
            self.host.stats.tally.prepare(table);
        }
        if trace_period.is_some_and(|period| self.block.index.is_multiple_of(period)) {
            self.block.counts.trace.get_or_insert_default();
        }
        Some(table)
    }

    /// Traces operations that have just run, and only computed. Their values do not matter to a trace.
    #[inline(always)]
    pub(crate) fn trace_arithmetic(&mut self, table: &OpTable, ops: Range<Pc>) {
        if let Some(trace) = &mut self.block.counts.trace
            && !ops.is_empty()
        {
            trace.compute(table, ops, self.warp.index as usize);
        }
    }

    /// Counts the requests of an operation that is about to run, and traces it.
    #[inline(always)]
    pub(crate) fn count(&mut self, table: &OpTable, op: &Op, lanes: Mask) {
        if self.block.counts.trace.is_some() {
            return self.count_traced(table, op, lanes);
        }
        if matches!(op.action, Action::Load(_) | Action::Store(_) | Action::Atomic(_) | Action::CopyAsync(_)) {
            let active = self.active_lanes(op, lanes);
            for index in table.ops[self.pc as usize].sites.clone().filter(|_| active != 0) {
                self.count_access(index as usize, &table.sites[index as usize], active);
            }
        }
    }

    #[inline(never)]
    fn count_traced(&mut self, table: &OpTable, op: &Op, lanes: Mask) {
        lanes::vectorised(
            #[inline(always)]
            || {
                let Some(mut trace) = self.block.counts.trace.take() else { return };
                let (pc, warp) = (self.pc as usize, self.warp.index as usize);
                let facts = &table.ops[pc];
                trace.start(table, facts, warp);
                let active = if facts.sites.is_empty() { 0 } else { self.active_lanes(op, lanes) };
                for index in facts.sites.clone().filter(|_| active != 0).map(|index| index as usize) {
                    let site = &table.sites[index];
                    self.count_access(index, site, active);
                    let LastRequest { space, cost, .. } = self.host.stats.tally.sites[index].last;
                    trace.access(site, space, &cost, warp);
                    if space == MemorySpace::Global {
                        let addresses = self.addresses_of_site(site);
                        let request = Request { space, addresses: &addresses, lanes: active, bytes: site.bytes };
                        let traffic = Traffic { tally: &mut self.host.stats.tally, pc };
                        trace.access_global(site.into(), &request, warp, traffic);
                    }
                }
                trace.finish(table, facts, &op.action, warp, &mut self.host.stats.tally);
                self.host.stats.tally.note_traced(pc);
                if matches!(op.action, Action::Fence(Scope::Device) | Action::Sleep(_)) {
                    trace.pause(self.count_pause(table, op, lanes), warp);
                }
                self.block.counts.trace = Some(trace);
            },
        );
    }

    /// The cycles that a fence or a sleep holds up the warp for.
    fn count_pause(&mut self, table: &OpTable, op: &Op, lanes: Mask) -> u64 {
        /// PTX's limit on one `nanosleep`.
        const LONGEST_SLEEP: u32 = 1_000_000;
        let active = self.active_lanes(op, lanes);
        match op.action {
            Action::Sleep(asked) if !table.may_poll => {
                let asked = lanes::each(active).map(|lane| self.warp.registers.get(asked)[lane]);
                let nanoseconds = u64::from(asked.max().unwrap_or(0).min(LONGEST_SLEEP));
                self.host.stats.tally.note_sleep(self.pc as usize, nanoseconds);
                nanoseconds * Metric::SleptNanoseconds.paused_cycles()
            }
            Action::Fence(_) if active != 0 => Metric::Fences.paused_cycles(),
            _ => 0,
        }
    }

    /// After an operation at which a group has split or stopped.
    #[inline(always)]
    pub(crate) fn count_stop(&mut self, op: &Op, pc: Pc, lanes: Mask) {
        match op.action {
            Action::Branch(_) => {
                let taken = self.active_lanes(op, lanes);
                self.host.stats.tally.runs[pc as usize].divergent += u64::from(taken != 0 && taken != lanes);
            }
            Action::Exit => self.count_steps(),
            _ => {}
        }
    }

    #[inline(always)]
    fn active_lanes(&self, op: &Op, lanes: Mask) -> Mask {
        let Some(guard) = op.guard else { return lanes };
        let truth = self.warp.registers.truth(guard.reg);
        lanes & if guard.negated { !truth } else { truth }
    }

    /// Counts the current operation's bulk or tensor copy of these runs of global memory, if the launch is counted.
    pub(crate) fn count_bulk_copy(&mut self, access: AccessKind, runs: impl Iterator<Item = Range<u64>>) {
        if self.context.counting.is_some() {
            let access = if access == AccessKind::Read { Access::BulkLoad } else { Access::BulkStore };
            self.host.stats.tally.note_bulk_copy(self.pc as usize, access, runs, self.block.counts.trace.is_some());
        }
    }

    /// Counts the current operation's read of one texel for each lane, if the launch is counted.
    pub(crate) fn count_texels(&mut self, addresses: &LaneAddresses, lanes: Mask, bytes: u32) {
        let Some(CountingRun { table, .. }) = &self.context.counting else { return };
        let request = Request { space: MemorySpace::Global, addresses, lanes, bytes };
        // A GPU hides the layout of an array, so the lines that a fetch touches are not known.
        let cost = request.cost(false);
        let (tally, pc) = (&mut self.host.stats.tally, self.pc as usize);
        tally.note_request(pc, Access::TextureLoad, &RequestCost { wavefronts: cost.least_wavefronts, ..cost });
        if let Some(trace) = &mut self.block.counts.trace {
            trace.fetch(table, &request, self.warp.index as usize, Traffic { tally, pc });
        }
    }

    /// Brings the block's share of the sums of steps up to date.
    fn count_steps(&mut self) {
        let (tally, steps) = (&mut self.host.stats.tally, self.block.steps);
        let before = std::mem::replace(&mut self.block.counts.tallied_steps, steps);
        tally.steps += steps - before;
        tally.squared_steps += u128::from(steps).pow(2) - u128::from(before).pow(2);
        tally.traced_steps += if self.block.counts.trace.is_some() { steps - before } else { 0 };
    }

    /// Counts one request, which then is the site's last.
    #[inline(always)]
    fn count_access(&mut self, index: usize, site: &AccessSite, lanes: Mask) {
        let (registers, lead) = (&self.warp.registers, lanes::first(lanes));
        let (low, high) = (registers.get(site.address.base.low), registers.get(site.address.base.high));
        let first = lanes::join(low[lead], high[lead]).wrapping_add(site.address.offset as u64);
        let last = &mut self.host.stats.tally.sites[index].last;
        let moved = |lane: usize| low[lane].wrapping_sub(low[lead]) ^ last.distances[lane] | high[lane] ^ high[lead];
        let differing = match lanes {
            lanes::ALL => lanes::indices().fold(0, |bits, lane| bits | moved(lane)),
            _ => lanes & lanes::those(|lane| moved(lane) != 0),
        };
        if differing == 0 && last.lanes == lanes && (last.first ^ first) & last.relevant_bits == 0 {
            last.repeats += 1;
        } else {
            self.count_new_request(index, site, lanes);
        }
    }

    #[inline(never)]
    fn count_new_request(&mut self, index: usize, site: &AccessSite, lanes: Mask) {
        lanes::vectorised(
            #[inline(always)]
            || {
                let addresses = self.addresses_of_site(site);
                let space = match (site.address.window, address::nearest_zone(addresses.of(lanes::first(lanes)))) {
                    (Window::Shared, _) | (Window::Generic, address::SHARED_ZONE) => MemorySpace::Shared,
                    (Window::Local, _) | (Window::Generic, address::LOCAL_ZONE) => MemorySpace::Local,
                    (Window::Parameter, _) | (Window::Generic, address::PARAMETER_ZONE) => MemorySpace::Constant,
                    _ if site.is_constant => MemorySpace::Constant,
                    _ => MemorySpace::Global,
                };
                let own = &mut self.host.stats.tally.sites[index];
                own.add_repeats();
                examine(site, &Request { space, addresses: &addresses, lanes, bytes: site.bytes }, &mut own.last);
            },
        );
    }

    #[inline(always)]
    fn addresses_of_site(&self, site: &AccessSite) -> LaneAddresses {
        let (registers, base, mut addresses) = (&self.warp.registers, site.address.base, LaneAddresses::default());
        addresses.set_sum(registers.get(base.low), registers.get(base.high), site.address.offset as u64);
        addresses
    }
}

/// Works out what a request costs, and which others would cost the same.
#[inline(always)]
fn examine(site: &AccessSite, request: &Request, last: &mut LastRequest) {
    let (low, high, lead) = (&request.addresses.low, &request.addresses.high, lanes::first(request.lanes));
    let (mut distance_bits, mut high_bits) = (0, 0);
    for lane in lanes::indices() {
        let active = u32::from(lanes::has(request.lanes, lane)).wrapping_neg();
        last.distances[lane] = low[lane].wrapping_sub(low[lead]);
        distance_bits |= last.distances[lane] & active;
        high_bits |= (high[lane] ^ high[lead]) & active;
    }
    // The largest power of two, up to a line, that divides every distance.
    let period = 1 << (distance_bits | 128).trailing_zeros();
    last.cost = match (site.direction, request.space, site.lane_groups) {
        (.., Some(groups)) => request.cost_in_groups(groups),
        (Direction::Atomic, MemorySpace::Shared, _) if site.is_emulated => {
            let cost = request.atomic_cost(false);
            let least_wavefronts = WAVEFRONTS_OF_SWAP_LOOP;
            RequestCost {
                wavefronts: cost.wavefronts * cost.collisions.min(2) * least_wavefronts,
                least_wavefronts,
                ..cost
            }
        }
        (Direction::Atomic, ..) => request.atomic_cost(site.is_increment || period == 128 && site.is_integer),
        (_, MemorySpace::Shared, _) => match site.merged_bytes(low[lead] % 16, period) {
            Some(bytes) => Request { bytes, ..*request }.cost(site.direction == Direction::Load && !site.is_matrix),
            None => RequestCost::default(),
        },
        _ => request.cost(false),
    };
    let alignment_bits = match request.space {
        MemorySpace::Global if period < 128 => 127,
        MemorySpace::Shared if site.has_neighbours() && period > site.bytes => 15,
        _ if period < 4 => 3,
        _ => 0,
    };
    // The high half of an address decides its space.
    (last.first, last.relevant_bits) = (request.addresses.of(lead), lanes::join(alignment_bits, !0));
    last.lanes = if high_bits == 0 { request.lanes } else { 0 };
    (last.space, last.repeats) = (request.space, 1);
}
