//! Summarising the SQLite export of Nsight Systems. A table is there only if it has rows.

use super::{Summary, names};
use crate::bench::profile::{
    costs::{ByName, TotalTime, median_time},
    record::NsysSummary,
};
use kernelgate::internal::STEP_RANGE;
use kernelgate_core::base::{Error, Result, text::list, units::Micros};
use rusqlite::{Connection, OpenFlags, Row};
use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::Path,
};

const KERNELS: &str = "CUPTI_ACTIVITY_KIND_KERNEL";
/// It holds the driver's calls too.
const CALLS: &str = "CUPTI_ACTIVITY_KIND_RUNTIME";
const RANGES: &str = "NVTX_EVENTS";
/// The low bits of a `globalTid` are the thread, and the rest is its `globalPid`.
const THREAD_BITS: u32 = 24;

/// Which part of an export is summarised.
#[derive(Clone, Copy, Debug)]
pub enum Scope<'a> {
    /// What was called in the NVTX ranges of this name.
    Range(&'a str),
    /// Our own steps if it has any, else all of it.
    Usual,
}

/// A call, kernel or NVTX range, with its times in nanoseconds from the start of the session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Event {
    process: i64,
    start: i64,
    end: i64,
}

/// An open SQLite export.
struct Export<'a> {
    path: &'a Path,
    database: Connection,
}

pub fn summarise(path: &Path, scope: Scope) -> Result<Summary<NsysSummary>> {
    let database = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY);
    let export = Export { path, database: database.map_err(|error| Error::io("read", path, error))? };
    if !export.has("StringIds")? {
        return Err(Error::io("read", path, "it is no export of nsys").next("make one with `nsys export -t sqlite`"));
    }
    let (range, ranges) = export.ranges(scope)?;
    let covered = merged(ranges.clone());
    let is_covered = |call: Event| {
        let before = &covered[..covered.partition_point(|it| (it.process, it.start) <= (call.process, call.start))];
        range.is_none() || before.last().is_some_and(|it| it.process == call.process && call.start < it.end)
    };
    let (mut calls, mut kernels, mut queued) = (ByName::default(), ByName::default(), HashSet::new());
    let (mut first, mut last) = (i64::MAX, i64::MIN);
    let mut seen = |event: Event| {
        (first, last) = (first.min(event.start), last.max(event.end));
        event.length()
    };
    export.each_named(CALLS, "globalTid", "nameId", |call, correlation, name| {
        if is_covered(call) {
            calls.add(names::call(name), seen(call));
            queued.insert((call.process, correlation));
        }
    })?;
    // A kernel belongs to the range that launched it, which may have ended before the kernel starts.
    export.each_named(KERNELS, "globalPid", "demangledName", |kernel, correlation, name| {
        if range.is_none() || queued.contains(&(kernel.process, correlation)) {
            kernels.add(names::kernel(name), seen(kernel));
        }
    })?;
    if calls.groups.is_empty() && kernels.groups.is_empty() {
        let place = range.map_or(String::new(), |range| format!(" in the range `{range}`"));
        return Err(Error::unavailable(format!("the export holds no CUDA call or kernel{place}"))
            .next("trace CUDA, with an nsys that is no older than the driver"));
    }
    let ranges = if range.is_some() { ranges } else { vec![Event { process: 0, start: first, end: last }] };
    let walls: Vec<_> = ranges.into_iter().map(Event::length).collect();
    let whole = TotalTime::of(&walls);
    let (range, wall) = (range.map(str::to_owned), median_time(walls));
    let found =
        NsysSummary { range, steps: whole.steps, wall, kernels: whole.costs(kernels), calls: whole.costs(calls) };
    Ok(Summary { found, device: export.device()? })
}

/// In order, with those that overlap made one.
fn merged(mut ranges: Vec<Event>) -> Vec<Event> {
    ranges.sort_unstable();
    ranges.dedup_by(|later, earlier| {
        let overlaps = later.process == earlier.process && later.start < earlier.end;
        earlier.end = if overlaps { earlier.end.max(later.end) } else { earlier.end };
        overlaps
    });
    ranges
}

impl Event {
    /// From the first three columns.
    fn of(row: &Row) -> rusqlite::Result<Self> {
        let process = row.get::<_, Option<i64>>(2)?.unwrap_or(0) >> THREAD_BITS;
        Ok(Self { process, start: row.get(0)?, end: row.get(1)? })
    }

    fn length(self) -> Micros {
        Micros(self.end.saturating_sub(self.start).max(0) as f64 / 1e3)
    }
}

impl Export<'_> {
    fn each(&self, query: &str, mut take: impl FnMut(&Row) -> rusqlite::Result<()>) -> Result<()> {
        let read = self.database.prepare(query).and_then(|mut rows| rows.query_map([], &mut take)?.collect());
        read.map_err(|error| Error::io("read", self.path, error).next("export it again with `nsys export -t sqlite`"))
    }

    fn texts(&self, query: &str) -> Result<BTreeSet<String>> {
        let mut texts = BTreeSet::new();
        self.each(query, |row| row.get::<_, Option<String>>(0).map(|text| texts.extend(text)))?;
        Ok(texts)
    }

    fn has(&self, table: &str) -> Result<bool> {
        Ok(self.texts("SELECT name FROM sqlite_master WHERE type = 'table'")?.contains(table))
    }

    /// Gives each event of a table, with its correlation and its name.
    fn each_named(&self, table: &str, owner: &str, name: &str, mut take: impl FnMut(Event, i64, &str)) -> Result<()> {
        if !self.has(table)? {
            return Ok(());
        }
        let columns = format!("start, end, {owner}, coalesce(correlationId, -1), coalesce(value, 'unknown')");
        self.each(&format!("SELECT {columns} FROM {table} LEFT JOIN StringIds ON StringIds.id = {name}"), |row| {
            take(Event::of(row)?, row.get(3)?, &String::from_utf8_lossy(row.get_ref(4)?.as_bytes()?));
            Ok(())
        })
    }

    /// The name and the ranges that the scope stands for.
    fn ranges<'s>(&self, scope: Scope<'s>) -> Result<(Option<&'s str>, Vec<Event>)> {
        let mut all: HashMap<String, Vec<Event>> = HashMap::new();
        if self.has(RANGES)? {
            // A name is given as text, or was registered beforehand. A mark has no end.
            let named = format!("coalesce(value, text, '') FROM {RANGES} LEFT JOIN StringIds ON StringIds.id = textId");
            self.each(&format!("SELECT start, end, globalTid, {named} WHERE end IS NOT NULL"), |row| {
                let name = String::from_utf8_lossy(row.get_ref(3)?.as_bytes()?).into_owned();
                Event::of(row).map(|range| all.entry(name).or_default().push(range))
            })?;
        }
        let wanted = if let Scope::Range(name) = scope { name } else { STEP_RANGE };
        match (all.remove(wanted), scope) {
            (Some(ranges), _) => Ok((Some(wanted), ranges)),
            (None, Scope::Usual) => Ok((None, Vec::new())),
            (None, Scope::Range(_)) => {
                let others = list(BTreeSet::from_iter(all.keys()).iter().map(|name| format!("{name:?}")), 10);
                Err(Error::usage(format!("the export has no NVTX range {wanted:?}; it has {others}")))
            }
        }
    }

    /// The model that the kernels ran on.
    fn device(&self) -> Result<Option<String>> {
        if !self.has(KERNELS)? || !self.has("TARGET_INFO_GPU")? {
            return Ok(None);
        }
        let models =
            self.texts(&format!("SELECT name FROM TARGET_INFO_GPU WHERE id IN (SELECT deviceId FROM {KERNELS})"))?;
        Ok((!models.is_empty()).then(|| list(models, 4)))
    }
}
