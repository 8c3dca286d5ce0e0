//! Shadow memory for asynchronous accesses: those of bulk copies and `wgmma`.
//!
//! The emulator moves a copy's data at once, and this remembers that on a GPU it would still be under way. It judges
//! each pair of accesses of which at least one is asynchronous, and leaves the rest to [`Shadow`](super::Shadow). Only
//! kernels that have such instructions use it.
//!
//! - After an asynchronous access, another must know of its completion, which is a [`Milestone`].
//! - After a thread's access, an asynchronous one must be ordered after it, and through a proxy fence.
//!
//! Entries are dropped but never made up, so a hazard that is reported is real.

use super::{AccessRecord, BlockOrder, Milestone, WarpOrder};
use crate::lanes::{self, Mask};
use crate::program::{Action, Op, Proxy};

/// Copies and products move multiples of this many bytes, so it is the size of a cell.
pub(crate) const CELL_BYTES: u32 = 16;
const PAGE_CELLS: usize = 256;
/// A bit for each byte of a cell.
const WHOLE_CELL: u16 = u16::MAX;
/// How many warps' accesses a check remembers having followed. The rows of a tile come from several in turn.
const CLEARED_WARPS: usize = 8;

/// What an access does to its bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    Read,
    Write,
    /// An atomic update, which may overlap another.
    Update,
}

/// What carries an access out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Performer {
    /// The thread itself, in its program order.
    Thread,
    /// A copy or a product, at any time up to this milestone.
    Async(Milestone),
    /// An `mbarrier` that lives in these bytes until it is invalidated.
    Mbarrier,
}

/// An access to some bytes of a cell.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Entry {
    /// The instruction, and the threads that ran it.
    pub record: AccessRecord,
    pub performer: Performer,
    pub effect: Effect,
    /// A bit for each byte.
    bytes: u16,
}

/// Why an access may not follow an earlier one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum HazardKind {
    /// The earlier one is asynchronous, and not known to be complete.
    InFlight,
    /// The earlier one is known to be complete, but only through a relaxed operation.
    NotAcquired,
    /// The earlier one is a thread's, and nothing orders it.
    Unordered,
    /// The earlier one is a thread's, and no fence of this proxy orders it.
    Unfenced(Proxy),
    /// The bytes hold an `mbarrier`.
    Mbarrier,
}

/// An access that may not follow `earlier`, at `offset`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Hazard {
    pub kind: HazardKind,
    pub earlier: Entry,
    pub offset: u32,
}

/// One instruction's access, as it is checked against cell after cell.
pub(crate) struct AccessCheck<'a> {
    block: &'a BlockOrder,
    warp: &'a WarpOrder,
    pub record: AccessRecord,
    performer: Performer,
    effect: Effect,
    /// The proxy that it goes through, if that takes a fence.
    proxy: Option<Proxy>,
    /// For a product, the program's operations. It needs no proxy fence after those that are a `cp.async`: Triton puts
    /// none there, in any pipelined kernel without TMA.
    pub excusing_ops: Option<&'a [Op]>,
    /// The copies and products that it was last found to follow. Neighbouring cells mostly hold the same.
    cleared_work: [Option<Milestone>; 2],
    /// The same for the accesses of threads, by the number of their warp.
    cleared_warps: [(AccessRecord, Effect); CLEARED_WARPS],
}

impl<'a> AccessCheck<'a> {
    pub(crate) fn new(
        (block, warp): (&'a BlockOrder, &'a WarpOrder),
        record: AccessRecord,
        performer: Performer,
        effect: Effect,
        proxy: Option<Proxy>,
    ) -> Self {
        let (cleared_work, cleared_warps) = ([None; 2], [(AccessRecord::default(), Effect::Read); CLEARED_WARPS]);
        Self { block, warp, record, performer, effect, proxy, excusing_ops: None, cleared_work, cleared_warps }
    }

    /// Whether it may follow an earlier access, as far as that can be told without any clock.
    #[inline(always)]
    fn is_cleared(&self, earlier: &Entry) -> bool {
        let commute = earlier.effect == self.effect && self.effect != Effect::Write;
        commute
            || match earlier.performer {
                Performer::Thread if self.performer == Performer::Thread && self.proxy.is_none() => true,
                Performer::Thread => {
                    let (record, (cleared, effect)) = (&earlier.record, &self.cleared_warps[earlier.warp_slot()]);
                    (cleared.block, cleared.time, cleared.tag, *effect)
                        == (record.block, record.time, record.tag, earlier.effect)
                        && record.lanes & !cleared.lanes == 0
                }
                Performer::Async(done) => self.cleared_work[0] == Some(done) || self.cleared_work[1] == Some(done),
                Performer::Mbarrier => false,
            }
    }

    #[inline(never)]
    fn judge(&mut self, earlier: &Entry) -> Result<(), (HazardKind, Mask)> {
        // A thread's access changes its lane from cell to cell.
        let holds_for_next_cell = self.performer != Performer::Thread || self.warp.are_lanes_alike();
        match earlier.performer {
            Performer::Mbarrier => return Err((HazardKind::Mbarrier, earlier.record.lanes)),
            Performer::Async(done) => {
                self.follow_async(done).map_err(|kind| (kind, earlier.record.lanes))?;
                if holds_for_next_cell {
                    self.cleared_work = [Some(done), self.cleared_work[0]];
                }
            }
            Performer::Thread => {
                // The next cells hold the other lanes of that instruction, so all are tried first.
                let mut cleared = Entry { record: earlier.record.of(lanes::ALL), ..*earlier };
                if !holds_for_next_cell || self.follow_thread(&cleared).is_err() {
                    self.follow_thread(earlier)?;
                    cleared = *earlier;
                }
                if holds_for_next_cell {
                    self.cleared_warps[earlier.warp_slot()] = (cleared.record, cleared.effect);
                }
            }
        }
        Ok(())
    }

    fn follow_async(&self, done: Milestone) -> Result<(), HazardKind> {
        let reads_result = self.performer == Performer::Thread && self.effect == Effect::Read;
        if !self.warp.lanes_know(self.block, done, self.record.lanes) {
            Err(HazardKind::InFlight)
        } else if reads_result && !self.warp.lanes_know(self.block, done.visible(), self.record.lanes) {
            Err(HazardKind::NotAcquired)
        } else {
            Ok(())
        }
    }

    fn follow_thread(&self, earlier: &Entry) -> Result<(), (HazardKind, Mask)> {
        let (record, was_read) = (earlier.record, earlier.effect == Effect::Read);
        // The lanes of a warp meet at an instruction that all of them issue together.
        let has_met = self.record.lanes == lanes::ALL && earlier.is_by_warp_of(self.record);
        let unordered = self.warp.unordered(self.block, record, lanes::first(self.record.lanes), was_read);
        if unordered != 0 && !has_met {
            return Err((HazardKind::Unordered, unordered));
        }
        let is_excused = |ops: &[Op]| matches!(ops[record.pc() as usize].action, Action::CopyAsync(_));
        let Some(proxy) = self.proxy.filter(|_| !self.excusing_ops.is_some_and(is_excused)) else { return Ok(()) };
        match self.warp.unfenced(self.block, proxy, record, self.record.lanes) {
            0 => Ok(()),
            _ if was_read && self.warp.knows_read_done(self.block, record, self.record.lanes) => Ok(()),
            lanes => Err((HazardKind::Unfenced(proxy), lanes)),
        }
    }
}

impl Entry {
    fn is_by_warp_of(&self, record: AccessRecord) -> bool {
        (self.record.block, self.record.agent()) == (record.block, record.agent())
    }

    fn warp_slot(&self) -> usize {
        self.record.agent().number() as usize % CLEARED_WARPS
    }

    /// Whether it repeats `other` at the same time, so that the two are one entry.
    #[inline(always)]
    fn extends(&self, other: &Self) -> bool {
        self.record.time == other.record.time && self.repeats(other) && self.performer == other.performer
    }

    /// Whether it is the same kind of access as `other`, by the same warp or towards the same counter.
    #[inline(always)]
    fn repeats(&self, other: &Self) -> bool {
        self.effect == other.effect
            && match (self.performer, other.performer) {
                (Performer::Thread, Performer::Thread) => self.is_by_warp_of(other.record),
                (Performer::Async(one), Performer::Async(other)) => one.key == other.key,
                _ => false,
            }
    }
}

/// The entries of a block's shared memory or of one buffer, by cell.
#[derive(Debug)]
pub(crate) struct AsyncShadow {
    /// Each is empty until it is first touched.
    pages: Vec<Vec<Vec<Entry>>>,
    /// Past this many entries in a cell, its oldest read or update is dropped.
    max_entries: usize,
}

impl AsyncShadow {
    pub(crate) fn for_shared() -> Self {
        Self { pages: Vec::new(), max_entries: 16 }
    }

    /// Any number of blocks may read a cell of a buffer, so it keeps fewer.
    pub(crate) fn for_global() -> Self {
        Self { pages: Vec::new(), max_entries: 4 }
    }

    pub(crate) fn clear(&mut self) {
        self.pages.iter_mut().flatten().for_each(Vec::clear);
    }

    #[inline(always)]
    fn cell_mut(&mut self, cell: usize) -> &mut Vec<Entry> {
        if self.pages.get(cell / PAGE_CELLS).is_none_or(Vec::is_empty) {
            self.add_page(cell / PAGE_CELLS);
        }
        &mut self.pages[cell / PAGE_CELLS][cell % PAGE_CELLS]
    }

    #[cold]
    fn add_page(&mut self, page: usize) {
        self.pages.resize_with(self.pages.len().max(page + 1), Vec::new);
        self.pages[page].resize_with(PAGE_CELLS, Vec::new);
    }

    /// Checks an access of `bytes` bytes at `offset` against the earlier ones.
    #[inline(always)]
    pub(crate) fn check(&self, access: &mut AccessCheck, offset: u32, bytes: u32) -> Result<(), Hazard> {
        for (cell, bytes) in cells(offset, bytes) {
            let entries = self.pages.get(cell / PAGE_CELLS).and_then(|page| page.get(cell % PAGE_CELLS));
            for earlier in entries.map_or(&[][..], Vec::as_slice) {
                if earlier.bytes & bytes == 0 || access.is_cleared(earlier) {
                    continue;
                }
                access.judge(earlier).map_err(|(kind, lanes)| Hazard {
                    kind,
                    earlier: Entry { record: earlier.record.of(lanes), ..*earlier },
                    offset: cell as u32 * CELL_BYTES + (earlier.bytes & bytes).trailing_zeros(),
                })?;
            }
        }
        Ok(())
    }

    /// Remembers an access. A write supersedes all before it, and anything else only what it repeats.
    #[inline(always)]
    pub(crate) fn record(&mut self, access: &AccessCheck, offset: u32, bytes: u32) {
        let max_entries = self.max_entries;
        for (cell, bytes) in cells(offset, bytes) {
            let new = Entry { record: access.record, performer: access.performer, effect: access.effect, bytes };
            let entries = self.cell_mut(cell);
            // Tiles fill their cells, so what they supersede goes whole, and is at the end.
            let kept = match entries.last() {
                Some(_) if bytes == WHOLE_CELL && new.effect == Effect::Write => 0,
                Some(last) if bytes & last.bytes == WHOLE_CELL && new.repeats(last) => entries.len() - 1,
                _ => {
                    add_entry(entries, access, bytes, max_entries);
                    continue;
                }
            };
            let extended = entries[kept..].iter().filter(|old| new.extends(old));
            let lanes = extended.fold(new.record.lanes, |lanes, old| lanes | old.record.lanes);
            entries[kept] = Entry { record: new.record.of(lanes), ..new };
            entries.truncate(kept + 1);
        }
    }

    /// Remembers that a write which has just been recorded as a thread's is complete only at `done`.
    pub(crate) fn postpone(&mut self, record: AccessRecord, done: Milestone, offset: u32, bytes: u32) {
        for (cell, bytes) in cells(offset, bytes) {
            self.cell_mut(cell).push(Entry { record, performer: Performer::Async(done), effect: Effect::Write, bytes });
        }
    }

    /// The writes that threads have left in the cells of some bytes.
    pub(crate) fn writes_of_threads(&self, offset: u32, bytes: u32) -> impl Iterator<Item = AccessRecord> {
        let entries =
            cells(offset, bytes).filter_map(|(cell, _)| self.pages.get(cell / PAGE_CELLS)?.get(cell % PAGE_CELLS));
        entries
            .flatten()
            .filter(|it| it.performer == Performer::Thread && it.effect != Effect::Read)
            .map(|it| it.record)
    }

    /// Drops all entries of some bytes.
    pub(crate) fn forget(&mut self, offset: u32, bytes: u32) {
        for (cell, bytes) in cells(offset, bytes) {
            self.cell_mut(cell).retain_mut(|old| {
                old.bytes &= !bytes;
                old.bytes != 0
            });
        }
    }
}

/// Adds an access of some bytes to a cell's entries, and takes those bytes from the ones that it supersedes.
#[inline(never)]
fn add_entry(entries: &mut Vec<Entry>, access: &AccessCheck, bytes: u16, max_entries: usize) {
    let mut new = Entry { record: access.record, performer: access.performer, effect: access.effect, bytes };
    entries.retain_mut(|old| {
        if new.extends(old) {
            (new.bytes, new.record.lanes) = (new.bytes | old.bytes, new.record.lanes | old.record.lanes);
            return false;
        } else if new.repeats(old) || new.effect == Effect::Write {
            old.bytes &= !bytes;
        }
        old.bytes != 0
    });
    if entries.len() >= max_entries
        && let Some(oldest) = entries.iter().position(|old| old.effect != Effect::Write)
    {
        entries.remove(oldest);
    }
    entries.reserve_exact(1);
    entries.push(new);
}

/// The cells that a run of bytes touches, each with a bit for each of those bytes.
#[inline(always)]
fn cells(offset: u32, bytes: u32) -> impl Iterator<Item = (usize, u16)> {
    let end = offset + bytes;
    (offset / CELL_BYTES..end.div_ceil(CELL_BYTES)).map(move |cell| {
        let start = cell * CELL_BYTES;
        let (first, last) = (offset.saturating_sub(start), (end - start).min(CELL_BYTES));
        (cell as usize, ((1_u32 << last) - (1 << first)) as u16)
    })
}
