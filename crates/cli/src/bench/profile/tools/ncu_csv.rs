//! Summarising the CSV of Nsight Compute: its raw page, with a column for each metric, or its details page, with a row.

use super::{Summary, names};
use crate::bench::profile::{
    costs::ByName,
    record::{Counters, NcuSummary},
};
use csv::StringRecord;
use kernelgate_core::base::{
    Error, Result,
    statistics::median,
    units::{Micros, Percent},
};
use std::collections::BTreeSet;

/// Each metric's names: the one that we ask for, then any other that it may go by.
pub const METRICS: [&[&str]; 5] = [
    &["gpu__time_duration.sum", "Duration"],
    &[
        "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed",
        "dram__throughput.avg.pct_of_peak_sustained_elapsed",
        "DRAM Throughput",
    ],
    &["sm__throughput.avg.pct_of_peak_sustained_elapsed", "Compute (SM) Throughput", "Compute (SM) [%]"],
    &["sm__warps_active.avg.pct_of_peak_sustained_active", "Achieved Occupancy"],
    &["l1tex__t_sector_hit_rate.pct", "L1/TEX Hit Rate"],
];
const TIME: usize = 0;
pub const DEVICE_METRIC: &str = "device__attribute_display_name";

/// One metric of one launch, as it was printed.
struct Entry {
    launch: String,
    metric: usize,
    unit: String,
    value: String,
}

pub fn summarise(text: &str) -> Result<Summary<NcuSummary>> {
    let (heading, rows) = table(text)?;
    let column = |name: &str| heading.iter().position(|own| own.eq_ignore_ascii_case(name));
    let kernel = column("Kernel Name").ok_or_else(|| unreadable("has no column `Kernel Name`"))?;
    let details = column("Metric Name").zip(column("Metric Unit")).zip(column("Metric Value"));
    let units = rows.first().filter(|row| row.get(0) == Some(""));
    let (mut entries, mut device) = (ByName::default(), None);
    for row in rows.iter().filter(|row| row.get(0).is_some_and(|id| !id.is_empty())) {
        let Some(name) = row.get(kernel).map(names::kernel) else { continue };
        let mut take = |metric: Option<&str>, unit: Option<&str>, value: Option<&str>| {
            let (metric, unit, value) = (metric?, unit.unwrap_or_default().to_owned(), value?.to_owned());
            device = device.take().or((metric == DEVICE_METRIC).then(|| value.clone()));
            let metric = METRICS.iter().position(|names| names.iter().any(|name| name.eq_ignore_ascii_case(metric)))?;
            entries.add(name, Entry { launch: row[0].to_owned(), metric, unit, value });
            Some(())
        };
        match details {
            Some(((metric, unit), value)) => _ = take(row.get(metric), row.get(unit), row.get(value)),
            None => {
                (0..row.len()).for_each(|at| _ = take(heading.get(at), units.and_then(|it| it.get(at)), row.get(at)))
            }
        }
    }
    if entries.groups.is_empty() {
        return Err(unreadable("has no launch with a duration, throughput, occupancy or L1 hit rate"));
    }
    // ncu prints numbers as the locale has them.
    let has_decimal_comma = entries.groups.iter().flat_map(|(_, all)| all).any(Entry::shows_decimal_comma);
    let kernels = entries.groups.into_iter().map(|(name, entries)| counters(name, &entries, has_decimal_comma));
    Ok(Summary { found: NcuSummary { kernels: kernels.collect::<Result<_>>()? }, device })
}

/// The program's own output may come ahead of the table, and ncu's messages anywhere.
fn table(text: &str) -> Result<(StringRecord, Vec<StringRecord>)> {
    let delimiter = |line: &str| {
        let rest = ["\"ID\"", "ID"].iter().find_map(|first| line.trim_start().strip_prefix(first))?;
        rest.bytes().next().filter(|next| b",;\t".contains(next))
    };
    let lines = text.lines().skip_while(|line| delimiter(line).is_none()).filter(|line| !line.starts_with("=="));
    let table = lines.collect::<Vec<_>>().join("\n");
    let delimiter = delimiter(&table).ok_or_else(|| unreadable("has no heading that starts with `ID`"))?;
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(table.as_bytes());
    let broken = |error: csv::Error| unreadable(&format!("is broken: {error}"));
    Ok((reader.headers().map_err(broken)?.clone(), reader.records().collect::<Result<_, _>>().map_err(broken)?))
}

fn counters(name: String, entries: &[Entry], has_decimal_comma: bool) -> Result<Counters> {
    let mut values: [Vec<f64>; METRICS.len()] = Default::default();
    for entry in entries {
        values[entry.metric].extend(entry.number(has_decimal_comma)?);
    }
    let [time, shares @ ..] = values.map(median);
    let [dram_throughput, sm_throughput, occupancy, l1_hit_rate] = shares.map(|share| share.map(Percent));
    let launches = BTreeSet::from_iter(entries.iter().map(|entry| &entry.launch)).len();
    Ok(Counters { name, launches, time: time.map(Micros), dram_throughput, sm_throughput, occupancy, l1_hit_rate })
}

impl Entry {
    /// A comma that parts thousands has three digits after it, and no share reaches a thousand.
    fn shows_decimal_comma(&self) -> bool {
        let decimals = self.value.rsplit_once(',').map(|(_, decimals)| decimals).filter(|it| !it.contains('.'));
        decimals.is_some_and(|decimals| self.metric != TIME || decimals.len() != 3)
    }

    /// In percent or microseconds. `None` where ncu could not collect it.
    fn number(&self, has_decimal_comma: bool) -> Result<Option<f64>> {
        if ["", "n/a", "nan", "(!) n/a", "(!) nan", "no data"].contains(&&*self.value.to_lowercase()) {
            return Ok(None);
        }
        let thousands = if has_decimal_comma { '.' } else { ',' };
        let digits = self.value.replace([thousands, ' ', '\u{a0}', '\u{202f}', '\''], "").replace(',', ".");
        let metric = METRICS[self.metric][0];
        let number = digits.parse::<f64>().ok().filter(|number| number.is_finite());
        let number = number.ok_or_else(|| unreadable(&format!("gives {metric} as {:?}", self.value)))?;
        let scale = match (self.metric, self.unit.as_str()) {
            (TIME, "ns" | "nsecond") => 1e-3,
            (TIME, "us" | "usecond" | "µs") => 1.0,
            (TIME, "ms" | "msecond") => 1e3,
            (TIME, "s" | "second") => 1e6,
            (TIME, unit) => return Err(unreadable(&format!("gives {metric} in the unknown unit {unit:?}"))),
            _ => 1.0,
        };
        Ok(Some(number * scale))
    }
}

fn unreadable(why: &str) -> Error {
    Error::usage(format!("ncu's CSV {why}")).next("make it with `ncu --import REPORT --csv --page raw`")
}
