//! The raw sums of a counted run, for each operation, and their conversion to the [`Counts`] of each line.

use std::collections::BTreeMap;
use std::ops::Range;

use super::request::{LINE_BYTES, SECTOR_BYTES};
use super::trace::Time;
use super::{Access, Counts, Direction, LineCounts, MemorySpace, Metric, OpTable, Pipe, RequestCost, Totals};
use crate::lanes::{LaneValues, Mask};
use crate::program::{Action, Callee, Pc, Program, Scope, address};

/// What some blocks of a launch did. It stays empty unless the launch is counted.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Tally {
    pub runs: Vec<RunTally>,
    pub sites: Vec<SiteTally>,
    /// The requests of bulk copies and texture fetches, which have no site. By operation.
    other_requests: BTreeMap<(usize, Access), RequestCost>,
    /// The sum of the blocks' steps, and of their squares.
    pub steps: u64,
    pub squared_steps: u128,
    /// The rest is of traced blocks only.
    pub traced_steps: u64,
    traced: Vec<TracedTally>,
    /// By the buffer's zone.
    buffers: BTreeMap<u64, BufferTally>,
    /// The sum of the blocks' times, as [`Time::parts`].
    latency: [u64; 2],
    longest: Time,
}

/// How often an operation was run. Until the tally is [closed](Tally::close), `warps` and `lanes` are the differences
/// from those of the operation before, so that a path of any length changes only its two ends.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct RunTally {
    warps: u64,
    lanes: u64,
    /// If it is a branch, how often it parted its lanes.
    pub divergent: u64,
}

impl RunTally {
    fn add(&mut self, warps: u64, lanes: u64) {
        (self.warps, self.lanes) = (self.warps.wrapping_add(warps), self.lanes.wrapping_add(lanes));
    }
}

/// The requests of one access site, by space.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct SiteTally {
    by_space: [RequestCost; MemorySpace::ALL.len()],
    pub last: LastRequest,
}

impl SiteTally {
    #[inline(always)]
    pub(crate) fn add_repeats(&mut self) {
        let times = std::mem::take(&mut self.last.repeats);
        self.by_space[self.last.space as usize].add_times(&self.last.cost, times);
    }
}

/// A site's latest request. Most sites repeat one pattern of addresses, which then needs no second look.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[repr(C, align(32))]
pub(crate) struct LastRequest {
    /// Each lane's address, less that of the first lane.
    pub distances: LaneValues,
    /// The first lane's address, and the bits of it that the cost depends on.
    pub first: u64,
    pub relevant_bits: u64,
    /// The requests like it that the site's sums do not hold yet.
    pub repeats: u64,
    /// None if they named several buffers, so that no request is like it.
    pub lanes: Mask,
    pub space: MemorySpace,
    pub cost: RequestCost,
}

/// What the models showed of one operation. Traffic is in sectors.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct TracedTally {
    /// How often a warp ran it, unless it only computes.
    warps: u64,
    misses: u64,
    late_rereads: u64,
    read_from_dram: u64,
    written_to_dram: u64,
    updates: u64,
    waits: u64,
    slept_nanoseconds: u64,
    /// The zone of a buffer that it touched.
    buffer: u64,
}

/// The use of one buffer.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
struct BufferTally {
    read: Span,
    written: Span,
    updated: Span,
}

/// The addresses from the lowest that was touched to the highest.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
struct Span(Range<u64>);

impl Span {
    fn include(&mut self, other: &Range<u64>) {
        match (self.0.is_empty(), other.is_empty()) {
            (_, true) => {}
            (true, _) => self.0 = other.clone(),
            _ => self.0 = self.0.start.min(other.start)..self.0.end.max(other.end),
        }
    }

    /// The aligned pieces of this size that it reaches into.
    fn pieces(&self, bytes: u64) -> f64 {
        (self.0.end.div_ceil(bytes) - self.0.start / bytes) as f64
    }
}

/// How many blocks of the launch each block of a tally stands for, and each of its traced blocks.
#[derive(Clone, Copy)]
pub(crate) struct Scale {
    pub counted: f64,
    pub traced: f64,
}

impl Tally {
    pub(crate) fn prepare(&mut self, table: &OpTable) {
        self.runs.resize(table.ops.len() + 1, RunTally::default());
        self.traced.resize(table.ops.len(), TracedTally::default());
        self.sites.resize(table.sites.len(), SiteTally::default());
    }

    /// Counts one warp's run of these operations, with `width` lanes.
    #[inline(always)]
    pub(crate) fn note_path(&mut self, ops: Range<Pc>, width: u64) {
        self.runs[ops.start as usize].add(1, width);
        self.runs[ops.end as usize].add(1u64.wrapping_neg(), width.wrapping_neg());
    }

    /// Works out the sums that were put off while the blocks ran.
    pub(crate) fn close(mut self) -> Self {
        for pc in 1..self.runs.len() {
            let before = self.runs[pc - 1];
            self.runs[pc].add(before.warps, before.lanes);
        }
        self.sites.iter_mut().for_each(SiteTally::add_repeats);
        self
    }

    /// Both tallies are closed, or neither is.
    pub(crate) fn add(&mut self, other: Self) {
        if self.runs.is_empty() {
            return *self = other;
        }
        for (sum, more) in self.runs.iter_mut().zip(other.runs) {
            sum.add(more.warps, more.lanes);
            sum.divergent += more.divergent;
        }
        for (sum, mut more) in self.sites.iter_mut().zip(other.sites) {
            more.add_repeats();
            sum.by_space.iter_mut().zip(&more.by_space).for_each(|(sum, more)| sum.add(more));
        }
        for (sum, more) in self.traced.iter_mut().zip(other.traced) {
            sum.warps += more.warps;
            sum.slept_nanoseconds += more.slept_nanoseconds;
            sum.misses += more.misses;
            sum.late_rereads += more.late_rereads;
            sum.read_from_dram += more.read_from_dram;
            sum.written_to_dram += more.written_to_dram;
            sum.updates += more.updates;
            sum.waits += more.waits;
            sum.buffer = sum.buffer.max(more.buffer);
        }
        other.buffers.iter().for_each(|(zone, more)| self.buffers.entry(*zone).or_default().include(more));
        other.other_requests.iter().for_each(|(key, more)| self.other_requests.entry(*key).or_default().add(more));
        self.steps += other.steps;
        self.squared_steps += other.squared_steps;
        self.traced_steps += other.traced_steps;
        self.latency = [0, 1].map(|part| self.latency[part].wrapping_add(other.latency[part]));
        self.longest = self.longest.max(other.longest);
    }

    fn touching(&mut self, pc: usize, buffer: u64) -> (&mut TracedTally, &mut BufferTally) {
        self.traced[pc].buffer = self.traced[pc].buffer.max(buffer);
        (&mut self.traced[pc], self.buffers.entry(buffer).or_default())
    }

    pub(crate) fn note_read(
        &mut self,
        pc: usize,
        buffer: u64,
        bytes: &Range<u64>,
        [missed, late, from_dram]: [u32; 3],
    ) {
        let (op, buffer) = self.touching(pc, buffer);
        op.misses += u64::from(missed);
        op.late_rereads += u64::from(late);
        op.read_from_dram += u64::from(from_dram);
        buffer.read.include(bytes);
    }

    pub(crate) fn note_written(&mut self, pc: usize, buffer: u64, bytes: &Range<u64>, new_sectors: u32) {
        let (op, buffer) = self.touching(pc, buffer);
        op.written_to_dram += u64::from(new_sectors);
        buffer.written.include(bytes);
    }

    pub(crate) fn note_updates(&mut self, pc: usize, buffer: u64, bytes: &Range<u64>, updates: u64) {
        let (op, buffer) = self.touching(pc, buffer);
        op.updates += updates;
        buffer.updated.include(bytes);
    }

    /// A copy goes past L1, between L2 and shared memory, which takes a line at a time.
    pub(crate) fn note_bulk_copy(
        &mut self,
        pc: usize,
        access: Access,
        runs: impl Iterator<Item = Range<u64>>,
        is_traced: bool,
    ) {
        let mut cost = RequestCost { requests: 1, ..RequestCost::default() };
        for run in runs.filter(|run| !run.is_empty()) {
            let (buffer, sectors) = (address::nearest_zone(run.start), Span(run.clone()).pieces(SECTOR_BYTES) as u32);
            cost.bytes += run.end - run.start;
            cost.sectors += u64::from(sectors);
            match access {
                Access::BulkLoad if is_traced => self.note_read(pc, buffer, &run, [0, 0, sectors]),
                _ if is_traced => self.note_written(pc, buffer, &run, sectors),
                _ => {}
            }
        }
        let [least_sectors, wavefronts] = [SECTOR_BYTES, LINE_BYTES].map(|size| cost.bytes.div_ceil(size));
        let cost = RequestCost { least_sectors, wavefronts, least_wavefronts: wavefronts, ..cost };
        self.note_request(pc, access, &cost);
    }

    pub(crate) fn note_request(&mut self, pc: usize, access: Access, cost: &RequestCost) {
        self.other_requests.entry((pc, access)).or_default().add(cost);
    }

    #[inline(always)]
    pub(crate) fn note_traced(&mut self, pc: usize) {
        self.traced[pc].warps += 1;
    }

    pub(crate) fn note_sleep(&mut self, pc: usize, nanoseconds: u64) {
        self.traced[pc].slept_nanoseconds += nanoseconds;
    }

    pub(crate) fn note_wait(&mut self, pc: usize) {
        self.traced[pc].waits += 1;
    }

    /// Replaces the time of a block by a later one. That may have fewer round trips, so the sums wrap.
    pub(crate) fn lengthen_block(&mut self, from: Time, to: Time) {
        let (old, new) = (from.parts(), to.parts());
        self.latency = [0, 1].map(|part| self.latency[part].wrapping_add(new[part]).wrapping_sub(old[part]));
        self.longest = self.longest.max(to);
    }

    /// The addresses of the buffers that traced blocks wrote to.
    pub(crate) fn written_addresses(&self) -> impl Iterator<Item = u64> {
        self.buffers.values().map(|buffer| &buffer.written.0).filter(|span| !span.is_empty()).map(|span| span.start)
    }

    /// The counts of a launch of this many blocks, from the tallies of its parts.
    pub(crate) fn counts(parts: &[(Self, Scale)], table: &OpTable, program: &Program, blocks: u64) -> Counts {
        let parts: Vec<_> = parts.iter().filter(|(tally, _)| !tally.runs.is_empty()).collect();
        let sum = Sum { parts: &parts };
        let buffers = sum.buffers(table.ops.len());
        let mut lines = BTreeMap::new();
        let (mut executed, mut executions) = (0, 0);
        for (pc, location) in program.locations.iter().enumerate() {
            let mut totals = sum.instructions(table, program, pc);
            executed += u64::from(totals[Metric::Instructions] > 0 && table.ops[pc].sites.is_empty());
            executions += if table.ops[pc].expansion.instructions > 0 {
                sum.counted(|it| it.runs[table.ops[pc].leader as usize].warps)
            } else {
                0
            };
            sum.add_traffic(pc, &buffers, &mut totals);
            if !totals.is_empty() {
                let key = location.source.as_ref().map_or((None, location.ptx_line), |it| (Some(&it.file), it.line));
                let new = || LineCounts { location: location.clone(), totals: Totals::default() };
                lines.entry(key).or_insert_with(new).totals.add_all(&totals);
            }
        }
        let longest = parts.iter().map(|(tally, _)| tally.longest).max().unwrap_or_default();
        Counts {
            lines: lines.into_values().collect(),
            blocks,
            counted_blocks: blocks,
            sampling_error: 0.0,
            mean_latency: Time::latency([0, 1].map(|part| sum.traced(|it| it.latency[part]) / blocks as f64)),
            longest_latency: Time::latency(longest.parts().map(|part| part as f64)),
            mean_executions: executions as f64 / executed.max(1) as f64,
        }
    }
}

impl BufferTally {
    fn include(&mut self, other: &Self) {
        self.read.include(&other.read.0);
        self.written.include(&other.written.0);
        self.updated.include(&other.updated.0);
    }
}

/// What turns the sectors that blocks moved to and from one buffer into the traffic of the launch.
#[derive(Clone, Copy)]
struct BufferShares {
    /// Blocks that share data read or write it once between them, so no more moves than the span that they touch.
    read: f64,
    written: f64,
    /// Atomics are taken to be spread evenly over the lines of their span.
    updated_lines: f64,
}

/// The scaled sum of the parts of a launch.
struct Sum<'a> {
    parts: &'a [&'a (Tally, Scale)],
}

impl Sum<'_> {
    fn counted(&self, amount: impl Fn(&Tally) -> u64) -> u64 {
        self.parts.iter().map(|(tally, scale)| amount(tally) as f64 * scale.counted).sum::<f64>().round() as u64
    }

    fn traced(&self, amount: impl Fn(&Tally) -> u64) -> f64 {
        self.parts.iter().map(|(tally, scale)| amount(tally) as f64 * scale.traced).sum()
    }

    /// An amount of one operation, scaled by how often that ran, since blocks may differ in what they spend their steps on.
    fn traced_of_op(&self, pc: usize, amount: fn(&TracedTally) -> u64) -> f64 {
        let of_part = |(tally, scale): &(Tally, Scale)| {
            let traced = &tally.traced[pc];
            amount(traced) as f64 * scale.counted * tally.runs[pc].warps as f64 / traced.warps.max(1) as f64
        };
        self.parts.iter().copied().map(of_part).sum()
    }

    /// That of a buffer which the operation touched.
    fn zone(&self, pc: usize) -> u64 {
        self.parts.iter().map(|(tally, _)| tally.traced[pc].buffer).max().unwrap_or(0)
    }

    fn buffers(&self, ops: usize) -> BTreeMap<u64, BufferShares> {
        let mut all = BTreeMap::<u64, BufferTally>::new();
        for (zone, buffer) in self.parts.iter().flat_map(|(tally, _)| &tally.buffers) {
            all.entry(*zone).or_default().include(buffer);
        }
        let zones: Vec<_> = (0..ops).map(|pc| self.zone(pc)).collect();
        let shares = |(zone, buffer): (u64, BufferTally)| {
            let share = |span: f64, amount: fn(&TracedTally) -> u64| {
                let own = zones.iter().enumerate().filter(|(_, of_op)| **of_op == zone);
                let moved: f64 = own.map(|(pc, _)| self.traced_of_op(pc, amount)).sum();
                (span / moved.max(1.0)).min(1.0)
            };
            let read = share(2.0 * buffer.read.pieces(2 * SECTOR_BYTES), |op| op.read_from_dram);
            let written = share(buffer.written.pieces(SECTOR_BYTES), |op| op.written_to_dram);
            (zone, BufferShares { read, written, updated_lines: buffer.updated.pieces(LINE_BYTES).max(1.0) })
        };
        all.into_iter().map(shares).collect()
    }

    /// What every block counts of an operation.
    fn instructions(&self, table: &OpTable, program: &Program, pc: usize) -> Totals {
        let (op, mut totals) = (&table.ops[pc], Totals::default());
        let run = |amount: fn(&RunTally) -> u64| self.counted(|it| amount(&it.runs[op.leader as usize]));
        let warps = run(|run| run.warps);
        let mut instructions = warps.saturating_mul(op.expansion.instructions.into());
        for (pipe, operations) in Pipe::ALL.into_iter().zip(op.expansion.operations) {
            totals.add(Metric::Operations(pipe), warps.saturating_mul(operations.into()));
        }
        if op.expansion.operand_wavefronts > 0 {
            let wavefronts = warps.saturating_mul(op.expansion.operand_wavefronts.into());
            let cost =
                RequestCost { requests: warps, wavefronts, least_wavefronts: wavefronts, ..RequestCost::default() };
            add_requests(&mut totals, Access::SharedLoad, |amount| amount(&cost));
        }
        match program.ops[pc].action {
            Action::Barrier(_) => totals.add(Metric::Barriers, warps),
            Action::Fence(Scope::Device) => totals.add(Metric::Fences, warps),
            Action::Sleep(_) => {
                totals.add(Metric::SleptNanoseconds, self.traced_of_op(pc, |op| op.slept_nanoseconds).round() as u64);
            }
            Action::Heap(_) => totals.add(Metric::RuntimeCalls, run(|run| run.lanes)),
            Action::Call(ref call) if matches!(call.callee, Callee::Printf) => {
                totals.add(Metric::RuntimeCalls, run(|run| run.lanes));
            }
            Action::Branch(_) if program.ops[pc].guard.is_some() => {
                totals.add(Metric::Branches, warps);
                totals.add(Metric::DivergentBranches, run(|run| run.divergent));
            }
            _ => {}
        }
        for index in op.sites.clone().map(|index| index as usize) {
            let site = &table.sites[index];
            for space in MemorySpace::ALL {
                let total = |amount: fn(&RequestCost) -> u64| {
                    self.counted(|it| amount(&it.sites[index].by_space[space as usize]))
                };
                add_requests(&mut totals, site.access(space), total);
                instructions += if site.is_copy_target { 0 } else { total(|cost| cost.requests) };
            }
        }
        for access in [Access::BulkLoad, Access::BulkStore, Access::TextureLoad] {
            if self.parts.iter().any(|(tally, _)| tally.other_requests.contains_key(&(pc, access))) {
                add_requests(&mut totals, access, |amount| {
                    self.counted(|it| it.other_requests.get(&(pc, access)).map_or(0, amount))
                });
            }
        }
        totals.add(Metric::Instructions, instructions);
        let lanes_each = run(|run| run.lanes) as f64 / warps.max(1) as f64;
        totals.add(Metric::ActiveLanes, (instructions as f64 * lanes_each).round() as u64);
        totals
    }

    /// What traced blocks count of it.
    fn add_traffic(&self, pc: usize, buffers: &BTreeMap<u64, BufferShares>, totals: &mut Totals) {
        let Some(shares) = buffers.get(&self.zone(pc)) else { return };
        let total = |amount| self.traced_of_op(pc, amount);
        let dram = total(|op| op.read_from_dram) * shares.read + total(|op| op.written_to_dram) * shares.written;
        let amounts = [
            (Metric::L1Misses, total(|op| op.misses)),
            (Metric::LateRereads, total(|op| op.late_rereads)),
            (Metric::DramSectors, dram),
            (Metric::ContendedUpdates, total(|op| op.updates) / shares.updated_lines),
            (Metric::MemoryWaits, total(|op| op.waits)),
        ];
        amounts.into_iter().for_each(|(metric, amount)| totals.add(metric, amount.round() as u64));
    }
}

fn add_requests(totals: &mut Totals, access: Access, total: impl Fn(fn(&RequestCost) -> u64) -> u64) {
    totals.add(Metric::Requests(access), total(|cost| cost.requests));
    totals.add(Metric::Bytes(access), total(|cost| cost.bytes));
    totals.add(Metric::Sectors(access), total(|cost| cost.sectors));
    totals.add(Metric::LeastSectors(access), total(|cost| cost.least_sectors));
    totals.add(Metric::Wavefronts(access), total(|cost| cost.wavefronts));
    totals.add(Metric::LeastWavefronts(access), total(|cost| cost.least_wavefronts));
    totals.add(Metric::Collisions(access), total(|cost| cost.collisions));
}

impl super::AccessSite {
    fn access(&self, space: MemorySpace) -> Access {
        match (space, self.direction) {
            (MemorySpace::Global, Direction::Load) => Access::GlobalLoad,
            (MemorySpace::Global, Direction::Store) => Access::GlobalStore,
            (MemorySpace::Global, Direction::Atomic) => Access::GlobalAtomic,
            (MemorySpace::Shared, Direction::Load) => Access::SharedLoad,
            (MemorySpace::Shared, Direction::Store) => Access::SharedStore,
            (MemorySpace::Shared, Direction::Atomic) => Access::SharedAtomic,
            (MemorySpace::Local, Direction::Load) => Access::LocalLoad,
            (MemorySpace::Local, _) => Access::LocalStore,
            (MemorySpace::Constant, _) => Access::ConstantLoad,
        }
    }
}
