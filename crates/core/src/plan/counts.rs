//! How often a case does each thing that costs time. Unlike a time, a count has no noise.

use crate::base::units::Bytes;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, fmt};

/// Something that one run of a case does a whole number of times, for `Budget::at_most`.
///
/// A string converts to one of your own counters, which `Gpu::count` adds to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Count {
    /// Kernels that ran, on any stream.
    Kernels,
    /// The three kinds of copy together.
    Copies,
    /// Copies from the host to the device.
    CopiesToDevice,
    /// Copies from the device to the host.
    CopiesToHost,
    /// Copies within a device, or between two.
    CopiesOnDevice,
    /// Memsets.
    Memsets,
    /// The four ways in which the host waits, together.
    Syncs,
    /// Calls that make the host wait for a stream.
    StreamSyncs,
    /// Calls that make the host wait for an event.
    EventSyncs,
    /// Calls that make the host wait for the whole device.
    DeviceSyncs,
    /// Copies by a call that is not `Async`.
    BlockingCopies,
    /// Calls that make a stream wait for an event.
    StreamWaits,
    /// Streams that did work, other than `Gpu::stream`.
    SideStreams,
    /// Allocations of device memory, from the driver's pools too.
    Allocations,
    /// Allocations of pinned host memory.
    PinnedAllocations,
    /// The most device memory held at once, in bytes: the case's buffers, and what host code allocates.
    PeakBytes,
    /// One of your own counters.
    Own(String),
}

const NAMES: [(Count, &str); 16] = [
    (Count::Kernels, "kernels"),
    (Count::Copies, "copies"),
    (Count::CopiesToDevice, "copies to the device"),
    (Count::CopiesToHost, "copies to the host"),
    (Count::CopiesOnDevice, "copies on the device"),
    (Count::Memsets, "memsets"),
    (Count::Syncs, "synchronisations"),
    (Count::StreamSyncs, "stream synchronisations"),
    (Count::EventSyncs, "event synchronisations"),
    (Count::DeviceSyncs, "device synchronisations"),
    (Count::BlockingCopies, "blocking copies"),
    (Count::StreamWaits, "stream waits"),
    (Count::SideStreams, "side streams"),
    (Count::Allocations, "allocations"),
    (Count::PinnedAllocations, "pinned allocations"),
    (Count::PeakBytes, "peak device memory"),
];
/// Keeps a user's counter apart from ours, whatever it is called.
const OWN: &str = "counter ";

impl Count {
    /// The sum that this is a part of.
    fn total(&self) -> Option<Self> {
        match self {
            Self::CopiesToDevice | Self::CopiesToHost | Self::CopiesOnDevice => Some(Self::Copies),
            Self::StreamSyncs | Self::EventSyncs | Self::DeviceSyncs | Self::BlockingCopies => Some(Self::Syncs),
            _ => None,
        }
    }

    #[doc(hidden)]
    pub fn format(&self, value: u64) -> String {
        match self {
            Self::PeakBytes if value >= 1024 => format!("{} ({value} bytes)", Bytes(value)),
            _ => value.to_string(),
        }
    }
}

impl From<&str> for Count {
    fn from(name: &str) -> Self {
        Self::Own(name.to_owned())
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Own(name) => write!(f, "{OWN}{name}"),
            _ => f.write_str(NAMES.iter().find(|(count, _)| count == self).map_or("", |(_, name)| name)),
        }
    }
}

/// What one run did. A count that is absent is zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "BTreeMap<String, u64>", from = "BTreeMap<String, u64>")]
pub struct Counts(BTreeMap<Count, u64>);

/// A count above what is allowed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excess {
    pub count: String,
    pub measured: String,
    pub allowed: String,
    /// Whether the op's budget set the limit. Otherwise the earlier counts did.
    pub by_budget: bool,
}

impl Counts {
    pub fn add(&mut self, count: Count, by: u64) {
        // A counter of the user's is kept at zero, which shows that it exists.
        if by > 0 || matches!(count, Count::Own(_)) {
            let value = self.0.entry(count).or_default();
            *value = value.saturating_add(by);
        }
    }

    pub fn get(&self, count: &Count) -> u64 {
        let parts = self.iter().filter(|(own, _)| *own == count || own.total().as_ref() == Some(count));
        parts.fold(0, |sum, (_, value)| sum.saturating_add(value))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Count, u64)> {
        self.0.iter().map(|(count, value)| (count, *value))
    }

    /// The larger of each count.
    pub fn most(mut self, other: &Self) -> Self {
        for (count, value) in other.iter() {
            self.add(count.clone(), value.saturating_sub(self.get(count)));
        }
        self
    }

    /// The limits that these counts break.
    pub fn over(&self, limits: &[(Count, u64)]) -> Vec<Excess> {
        limits.iter().filter_map(|(count, most)| self.excess(count, *most, true)).collect()
    }

    /// The counts that are higher in `new`. One that has a limit, of its own or on its sum, is left to that limit.
    pub fn excesses(&self, new: &Self, limits: &[(Count, u64)]) -> Vec<Excess> {
        let has_limit =
            |count: &Count| limits.iter().any(|(own, _)| own == count || count.total().as_ref() == Some(own));
        let unlimited = new.0.keys().filter(|count| !has_limit(count));
        unlimited.filter_map(|count| new.excess(count, self.get(count), false)).collect()
    }

    fn excess(&self, count: &Count, allowed: u64, by_budget: bool) -> Option<Excess> {
        let measured = self.get(count);
        (measured > allowed).then(|| Excess {
            count: count.to_string(),
            measured: count.format(measured),
            allowed: count.format(allowed),
            by_budget,
        })
    }

    /// `kernels 4 -> 5`, for each count that differs in `new`.
    pub fn changes(&self, new: &Self) -> Vec<String> {
        let all = self.clone().most(new);
        let differing = all.0.keys().filter(|count| self.get(count) != new.get(count));
        differing.map(|c| format!("{c} {} -> {}", c.format(self.get(c)), c.format(new.get(c)))).collect()
    }
}

impl From<Counts> for BTreeMap<String, u64> {
    fn from(counts: Counts) -> Self {
        counts.iter().map(|(count, value)| (count.to_string(), value)).collect()
    }
}

impl From<BTreeMap<String, u64>> for Counts {
    fn from(named: BTreeMap<String, u64>) -> Self {
        let count = |name: &str| match NAMES.iter().find(|(_, own)| *own == name) {
            Some((count, _)) => count.clone(),
            None => name.strip_prefix(OWN).unwrap_or(name).into(),
        };
        Self(named.iter().map(|(name, value)| (count(name), *value)).collect())
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let each: Vec<_> = self.iter().map(|(count, value)| format!("{count} {}", count.format(value))).collect();
        f.write_str(&each.join(", "))
    }
}

impl fmt::Display for Excess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { count, measured, allowed, by_budget } = self;
        match by_budget {
            true => write!(f, "{count}: {measured}, over the budget of {allowed}"),
            false => write!(f, "{count}: {measured}, up from {allowed}"),
        }
    }
}
