//! The two models that a traced block runs through.
//!
//! A *scoreboard* finds each warp's longest chain of dependent instructions. Between two branches or barriers, an
//! instruction starts as soon as its operands are ready, since ptxas moves independent loads ahead. Arithmetic and
//! read-only loads move ahead of barriers too. Any other load waits for earlier stores that may overlap it.
//!
//! A model of the *L1 cache*, with no limit on its size, tells the loads that
//! make a round trip from those that do not.

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasherDefault, Hasher};
use std::ops::Range;

use super::request::{LINE_BYTES, SECTOR_BYTES, most_equal};
use super::table::OpFacts;
use super::{AccessSite, Direction, Latency, MemorySpace, OpTable, Request, RequestCost, Tally};
use crate::program::{Action, Pc, address};

/// A time on a chain of instructions: its cycles in the high bits, and its round trips to memory in the low.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Time(u64);

impl Time {
    const TRIP_BITS: u32 = 26;
    /// What a round trip counts for when chains are compared. The GPU's own latency replaces it afterwards.
    const TRIP_CYCLES: u64 = 500;

    fn after(self, cycles: u64) -> Self {
        Self(self.0.saturating_add(cycles << Self::TRIP_BITS))
    }

    fn after_round_trip(self) -> Self {
        Self(self.after(Self::TRIP_CYCLES).0.saturating_add(1))
    }

    fn round_trips(self) -> u64 {
        self.0 & ((1 << Self::TRIP_BITS) - 1)
    }

    /// Its cycles with and without its round trips, which can be added up.
    pub(crate) fn parts(self) -> [u64; 2] {
        [self.0 >> Self::TRIP_BITS, self.round_trips()]
    }

    pub(crate) fn latency([cycles, round_trips]: [f64; 2]) -> Latency {
        Latency { cycles: (cycles - round_trips * Self::TRIP_CYCLES as f64).max(0.0), round_trips }
    }
}

const SHARED_LATENCY: u64 = 24;
const L1_LATENCY: u64 = 33;
const BARRIER_LATENCY: u64 = 20;
const BRANCH_LATENCY: u64 = 10;
/// A line that was last touched this many cycles ago may have left the cache.
const LATE_CYCLES: u64 = 3 * Time::TRIP_CYCLES;

/// The scoreboards and the cache of one block.
#[derive(Default)]
pub(crate) struct BlockTrace {
    warps: Vec<Scoreboard>,
    /// When the last warp reached the block's first barrier, its second, and so on.
    barriers: Vec<Time>,
    lines: CachedLines,
    /// When the last warp so far has ended.
    end: Time,
}

/// The timeline of one warp.
#[derive(Default)]
struct Scoreboard {
    ready: Vec<Time>,
    /// Nothing starts before this.
    window_start: Time,
    /// The same for what may pass barriers.
    early_start: Time,
    /// The instructions since then, and the latest start among them.
    issued: u64,
    latest_start: Time,
    /// When the current operation starts, and when its result is ready.
    start: Time,
    done: Time,
    /// The start of the latest store, by space.
    stored: [Time; MemorySpace::ALL.len()],
    /// The most round trips on any chain so far.
    round_trips: u64,
    barriers: usize,
    is_at_barrier: bool,
    /// When the open group of `cp.async` copies ends, and each committed one.
    open_copies: Time,
    committed_copies: VecDeque<Time>,
}

impl Scoreboard {
    /// Makes the results of the current operation ready when it is done.
    #[inline(always)]
    fn deliver(&mut self, table: &OpTable, op: &OpFacts) {
        table.writes(op).for_each(|reg| self.ready[reg] = self.done);
    }
}

/// What the cache needs to know of an access, as in [`AccessSite`].
#[derive(Clone, Copy)]
pub(crate) struct GlobalAccess {
    direction: Direction,
    is_integer: bool,
    bypasses_l1: bool,
}

impl From<&AccessSite> for GlobalAccess {
    fn from(&AccessSite { direction, is_integer, bypasses_l1, .. }: &AccessSite) -> Self {
        Self { direction, is_integer, bypasses_l1 }
    }
}

/// A line of 128 bytes that the block has touched. Each mask has a bit for each sector.
#[derive(Default)]
struct CachedLine {
    read: u8,
    written: u8,
    ready: Time,
    touched: Time,
}

type CachedLines = HashMap<u64, CachedLine, BuildHasherDefault<LineHasher>>;

/// Fibonacci hashing. The standard hasher would take longer than the access that is counted.
#[derive(Default)]
struct LineHasher(u64);

impl Hasher for LineHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u64(&mut self, value: u64) {
        self.0 = (self.0 ^ value).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    }

    fn finish(&self) -> u64 {
        self.0.rotate_left(26)
    }
}

impl BlockTrace {
    /// The scoreboard of a warp that goes on, perhaps from a barrier.
    #[inline(always)]
    fn resume(&mut self, table: &OpTable, warp: usize) -> &mut Scoreboard {
        if self.warps.len() <= warp {
            self.add_warps(table, warp + 1);
        }
        let board = &mut self.warps[warp];
        if std::mem::take(&mut board.is_at_barrier) {
            board.window_start = self.barriers[board.barriers].after(BARRIER_LATENCY);
            board.barriers += 1;
        }
        board
    }

    #[cold]
    fn add_warps(&mut self, table: &OpTable, warps: usize) {
        let ready = || vec![Time::default(); table.register_count];
        self.warps.resize_with(warps, || Scoreboard { ready: ready(), ..Scoreboard::default() });
    }

    /// Starts and finishes each of some operations that only compute.
    pub(crate) fn compute(&mut self, table: &OpTable, ops: Range<Pc>, warp: usize) {
        let Scoreboard { ready, early_start, issued, latest_start, .. } = self.resume(table, warp);
        let ready = &mut ready[..];
        for op in &table.ops[ops.start as usize..ops.end as usize] {
            let start = table.reads(op).fold(*early_start, |start, reg| start.max(ready[reg]));
            table.writes(op).for_each(|reg| ready[reg] = start.after(op.expansion.latency.into()));
            *issued += u64::from(op.expansion.instructions);
            if op.expansion.instructions > 0 {
                *latest_start = start.max(*latest_start);
            }
        }
    }

    /// Starts an operation. Its accesses follow, and then [`finish`](Self::finish).
    #[inline(always)]
    pub(crate) fn start(&mut self, table: &OpTable, op: &OpFacts, warp: usize) {
        let board = self.resume(table, warp);
        let earliest = if op.passes_barriers { board.early_start } else { board.window_start };
        board.start = table.reads(op).fold(earliest, |start, reg| start.max(board.ready[reg]));
        board.done = board.start.after(op.expansion.latency.into());
        board.issued += u64::from(op.expansion.instructions);
    }

    /// One request of the current operation. One to global memory then goes [to the cache](Self::access_global).
    #[inline(always)]
    pub(crate) fn access(&mut self, site: &AccessSite, space: MemorySpace, cost: &RequestCost, warp: usize) {
        let board = &mut self.warps[warp];
        board.issued += cost.requests;
        let stored = &mut board.stored[space as usize];
        if !site.is_read_only {
            board.start = board.start.max(*stored);
        }
        if site.direction != Direction::Load && !site.is_copy_target {
            *stored = board.start;
        }
        let latency = if space == MemorySpace::Shared { SHARED_LATENCY } else { L1_LATENCY };
        board.done = board.done.max(board.start.after(latency + 2 * cost.wavefronts));
    }

    /// A request for texels. The fetch finds their addresses as it runs, so this comes after its `finish`.
    pub(crate) fn fetch(&mut self, table: &OpTable, request: &Request, warp: usize, traffic: Traffic) {
        let (op, board) = (&table.ops[traffic.pc], &mut self.warps[warp]);
        // The texels of one fetch are read side by side.
        let others = std::mem::replace(&mut board.done, board.start.after(L1_LATENCY));
        let load = GlobalAccess { direction: Direction::Load, is_integer: false, bypasses_l1: false };
        self.access_global(load, request, warp, traffic);
        let board = &mut self.warps[warp];
        board.done = board.done.max(others);
        board.deliver(table, op);
    }

    #[inline(always)]
    pub(crate) fn access_global(&mut self, site: GlobalAccess, request: &Request, warp: usize, traffic: Traffic) {
        let (Traffic { tally, pc }, board) = (traffic, &mut self.warps[warp]);
        let fetched = board.done.after_round_trip();
        let mut access = CacheAccess { site, board, lines: &mut self.lines, tally, pc, fetched, makes_trip: false };
        match request.contiguous() {
            Some(bytes) if site.direction != Direction::Atomic => access.touch_range(bytes),
            _ => access.touch_scattered(request),
        }
        if access.makes_trip && fetched.round_trips() > access.board.round_trips {
            access.board.round_trips = fetched.round_trips();
            access.tally.note_wait(pc);
        }
    }

    /// Holds up the warp after the current operation.
    pub(crate) fn pause(&mut self, cycles: u64, warp: usize) {
        let board = &mut self.warps[warp];
        board.window_start = board.window_start.after(cycles);
        board.early_start = board.window_start;
    }

    /// Ends the current operation.
    #[inline(always)]
    pub(crate) fn finish(&mut self, table: &OpTable, op: &OpFacts, action: &Action, warp: usize, tally: &mut Tally) {
        let board = &mut self.warps[warp];
        board.deliver(table, op);
        match action {
            Action::CopyAsync(_) => board.open_copies = board.open_copies.max(board.done),
            Action::CommitCopies => board.committed_copies.push_back(board.open_copies),
            Action::AwaitCopies(pending) => {
                let due = board.committed_copies.len().saturating_sub(pending.unwrap_or(0) as usize);
                let open = pending.is_none().then_some(board.open_copies);
                board.start = board.committed_copies.drain(..due).chain(open).fold(board.start, Time::max);
            }
            _ => {}
        }
        // Moves and conversions that ptxas folds away do not hold up the warp.
        if op.expansion.instructions > 0 || !op.sites.is_empty() || op.ends_window {
            board.latest_start = board.latest_start.max(board.start);
        }
        if op.ends_window {
            let issued = board.window_start.after(std::mem::take(&mut board.issued));
            board.window_start = board.latest_start.max(issued).after(BRANCH_LATENCY);
            if !matches!(action, Action::Barrier(_)) {
                board.early_start = board.window_start;
            }
        }
        match action {
            Action::Barrier(barrier) => {
                self.barriers.resize(self.barriers.len().max(board.barriers + 1), Time::default());
                self.barriers[board.barriers] = self.barriers[board.barriers].max(board.window_start);
                board.is_at_barrier = barrier.waits;
                board.barriers += usize::from(!barrier.waits);
            }
            Action::Exit if board.window_start > self.end => {
                tally.lengthen_block(self.end, board.window_start);
                self.end = board.window_start;
            }
            _ => {}
        }
    }
}

/// One request on its way through the cache, line by line.
struct CacheAccess<'a> {
    site: GlobalAccess,
    board: &'a mut Scoreboard,
    lines: &'a mut CachedLines,
    tally: &'a mut Tally,
    pc: usize,
    /// When what it misses arrives.
    fetched: Time,
    makes_trip: bool,
}

impl CacheAccess<'_> {
    fn touch_range(&mut self, Range { mut start, end }: Range<u64>) {
        while start < end {
            let last = (start | (LINE_BYTES - 1)).min(end - 1);
            let sectors = (sector_bit(last) << 1) - sector_bit(start);
            self.touch_line(&(start..last + 1), sectors);
            start = last + 1;
        }
    }

    fn touch_scattered(&mut self, request: &Request) {
        let sorted = request.sorted();
        for addresses in sorted.pieces(LINE_BYTES) {
            let bytes = addresses[0]..addresses[addresses.len() - 1] + u64::from(request.bytes);
            self.touch_line(&bytes, addresses.iter().fold(0, |bits, address| bits | sector_bit(*address)));
            if self.site.direction == Direction::Atomic {
                let is_combined = self.site.is_integer && sorted.pieces(1).count() == 1;
                let by_sector = addresses.chunk_by(|a, b| a ^ b < SECTOR_BYTES);
                let updates = if is_combined { 1 } else { by_sector.map(most_equal).sum() };
                self.tally.note_updates(self.pc, address::nearest_zone(bytes.start), &bytes, updates);
                self.board.done = self.fetched;
            }
        }
    }

    fn touch_line(&mut self, bytes: &Range<u64>, sectors: u8) {
        let Self { site, pc, fetched, .. } = *self;
        let (line, buffer) =
            (self.lines.entry(bytes.start / LINE_BYTES).or_default(), address::nearest_zone(bytes.start));
        if site.direction != Direction::Store {
            // An atomic reads its sectors too, but in L2.
            let in_l1 = if site.direction == Direction::Load { sectors } else { 0 };
            let held = if site.bypasses_l1 { 0 } else { in_l1 & (line.read | line.written) };
            let late = if self.board.start > line.touched.after(LATE_CYCLES) { held.count_ones() } else { 0 };
            // DRAM is read two sectors at a time.
            let pairs = |bits: u8| ((bits | bits >> 1) & 0b0101).count_ones();
            let from_dram = 2 * (pairs(line.read | sectors & !line.written) - pairs(line.read));
            self.tally.note_read(pc, buffer, bytes, [(in_l1 & !held).count_ones(), late, from_dram]);
            line.read |= sectors & !line.written;
            if held != in_l1 {
                (line.ready, self.makes_trip) = (fetched, true);
            }
            // A line that another warp has just asked for is still on its way.
            self.board.done = self.board.done.max(line.ready.min(fetched));
        }
        if site.direction != Direction::Load {
            self.tally.note_written(pc, buffer, bytes, (sectors & !line.written).count_ones());
            line.written |= sectors;
        }
        line.touched = line.touched.max(self.board.start);
    }
}

/// The bit of an address's sector in the mask of its line.
fn sector_bit(address: u64) -> u8 {
    1 << (address % LINE_BYTES / SECTOR_BYTES)
}

/// Where the traffic of an operation is added up.
pub(crate) struct Traffic<'t> {
    pub tally: &'t mut Tally,
    pub pc: usize,
}
