//! Catches the host touching pinned or managed memory that queued work may still be using.
//!
//! The work has in fact ended, so the host would get the right bytes and nothing would show. Until the host waits for
//! it, the pages that it wrote are made unreadable, and those that it read unwritable. The library in the program turns
//! the resulting signal into a call. If the address is not one that the work touched, its page is opened for that one
//! instruction. That is slow, so after [`MAX_STEPS`] of them a page stays open until the next call to CUDA.

use std::collections::BTreeSet;
use std::ops::Range;

use kernelgate_emulator::Ranges;

use super::order::Order;
use crate::program::{Program, Protection, page_bytes};

/// The most instructions of a program for which a page is opened and closed again.
const MAX_STEPS: u32 = 4096;

/// The answer to a signal, as `enum verdict` in `connection.c`.
#[derive(Clone, Copy)]
pub(crate) enum Verdict {
    NotOurs,
    GoOn,
    /// Go on for one instruction, and then call.
    Step,
}

/// The host addresses that a piece of work touches.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct HostUse {
    pub reads: Watched,
    pub writes: Watched,
}

/// Some host addresses, and the pages that are protected for them.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Watched {
    pub bytes: Ranges,
    pages: Ranges,
}

impl Watched {
    /// Adds ranges of one allocation. `owns_pages` says that nothing else of the program's lies in its pages.
    ///
    /// A system call fails on a protected page with no signal, even for bytes that are the host's to use. So where the
    /// ranges fill some pages, those that they fill in part are left open.
    pub(crate) fn add(&mut self, ranges: &[Range<u64>], allocation_end: u64, owns_pages: bool) {
        let page = page_bytes();
        let filled = |range: &Range<u64>| match owns_pages && range.end == allocation_end {
            true => range.start.next_multiple_of(page)..range.end.next_multiple_of(page),
            false => range.start.next_multiple_of(page)..range.end / page * page,
        };
        let takes_all = owns_pages && ranges.iter().all(|range| filled(range).is_empty());
        for range in ranges {
            self.bytes.add(range.clone());
            self.pages.add(if takes_all {
                range.start / page * page..range.end.next_multiple_of(page)
            } else {
                filled(range)
            });
        }
    }
}

/// The protection that the program's pages have now.
#[derive(Default)]
pub(crate) struct Watch {
    /// Runs of pages that do not overlap.
    protected: BTreeSet<(u64, u64, Protection)>,
    /// Pages within those that have been opened since the last call.
    opened: Vec<u64>,
    pub steps: u32,
}

impl Watch {
    /// Makes the program's pages agree with the pending work.
    pub(crate) fn update(&mut self, order: &mut Order, program: &mut Program) {
        if std::mem::take(&mut order.has_host_use_changed) {
            let (mut written, mut read) = (Ranges::default(), Ranges::default());
            for HostUse { reads, writes } in order.pending().filter_map(|work| work.host_use.as_ref()) {
                writes.pages.all().iter().for_each(|pages| written.add(pages.clone()));
                reads.pages.all().iter().for_each(|pages| read.add(pages.clone()));
            }
            let mut wanted = BTreeSet::new();
            for (pages, protection) in [(read.without(&written), Protection::ReadOnly), (written, Protection::NoAccess)]
            {
                wanted.extend(pages.all().iter().map(|pages| (pages.start, pages.end, protection)));
            }
            self.protected
                .difference(&wanted)
                .for_each(|&(start, end, _)| program.protect(start..end, Protection::Open));
            wanted.difference(&self.protected).for_each(|&(start, end, how)| program.protect(start..end, how));
            self.protected = wanted;
        }
        for page in std::mem::take(&mut self.opened) {
            if let Some(&(.., protection)) = self.protected.iter().find(|run| (run.0..run.1).contains(&page)) {
                program.protect(page..page + page_bytes(), protection);
            }
        }
    }

    /// Opens the page of an address until the next [`update`](Self::update).
    pub(crate) fn open(&mut self, address: u64, program: &mut Program) -> Verdict {
        let page = address / page_bytes() * page_bytes();
        program.protect(page..page + page_bytes(), Protection::Open);
        self.opened.push(page);
        if self.steps == MAX_STEPS || !self.is_protected(address) {
            return Verdict::GoOn;
        }
        self.steps += 1;
        Verdict::Step
    }

    pub(crate) fn is_protected(&self, address: u64) -> bool {
        self.protected.iter().any(|run| (run.0..run.1).contains(&address))
    }
}
