//! Reading compute-sanitizer's log.

use super::{PROGRAM, SanitizerTool};
use crate::{
    base::{Error, Result, text::indent},
    device::{Fault, FaultKind},
};

const PREFIX: &str = "=========";
const MAX_SHOWN: usize = 2;

/// The faults in one worker's log. A tool that refuses to run counts its refusal as an error too, but names no code.
pub(crate) fn read(tool: SanitizerTool, log: &str) -> Result<Option<Fault>> {
    let records = records(log);
    let total = records.iter().find_map(|record| reported(record[0]));
    let is_fault = |record: &&Vec<&str>| record.iter().any(|line| site(line).is_some());
    let faults: Vec<_> = records.iter().filter(is_fault).collect();
    if let Some(first) = faults.first() {
        let (kernel, place) = first.iter().find_map(|line| site(line)).unwrap_or_default();
        let detail = format!("{tool} reports {}\n{}", errors(total.unwrap_or(faults.len())), distinct(&faults));
        return Ok(Some(Fault { kind: FaultKind::Sanitized, kernel, detail, place }));
    }
    let has_own_error =
        records.iter().any(|record| record[0].starts_with("Error") || record[0].starts_with("Internal"));
    if total == Some(0) && !has_own_error {
        return Ok(None);
    }
    let said = if records.is_empty() { "(its log is empty)".to_owned() } else { records.concat().join("\n") };
    Err(Error::unavailable(format!("not run: {PROGRAM} did not see {tool} through\n{}", indent(&said, 3)))
        .next("check that it supports this GPU and driver, and that it runs on a program of your own"))
}

/// Each message, without the prefix: its first line, and the indented ones after it.
fn records(log: &str) -> Vec<Vec<&str>> {
    let mut records: Vec<Vec<&str>> = Vec::new();
    for line in log.lines().map(|line| line.strip_prefix(PREFIX).unwrap_or(line).trim_end()) {
        let line = line.strip_prefix(' ').unwrap_or(line);
        match records.last_mut() {
            _ if line.is_empty() || line == "COMPUTE-SANITIZER" => {}
            Some(record) if line.starts_with(' ') => record.push(line),
            _ => records.push(vec![line]),
        }
    }
    records
}

/// The count in "ERROR SUMMARY: 3 errors" or "RACECHECK SUMMARY: 1 hazard displayed (1 error, 0 warnings)".
fn reported(line: &str) -> Option<usize> {
    line.split_once(" SUMMARY: ")?.1.split(' ').next()?.parse().ok()
}

/// The function and line in "at void add<true>(float *)+0x70 in kernels/add.cu:7". Ready machine code has no line.
fn site(line: &str) -> Option<(String, Option<(String, u32)>)> {
    let (_, site) = line.split_once(" at ").filter(|(_, site)| site.contains("+0x") || site.contains(" in "))?;
    let site = site.split_once(" [").filter(|_| site.ends_with("hazards]")).map_or(site, |(site, _)| site);
    let function = site.split(['<', '(', '+']).next().unwrap_or(site).trim_start_matches("void ");
    let place = site.split_once(" in ").and_then(|(_, place)| place.rsplit_once(':'));
    Some((function.to_owned(), place.and_then(|(file, line)| Some((file.to_owned(), line.parse().ok()?)))))
}

/// The first faults that differ in kind or place. Each of a warp's threads reports the same one.
fn distinct(faults: &[&Vec<&str>]) -> String {
    let mut shown: Vec<&Vec<&str>> = Vec::new();
    for fault in faults {
        if shown.len() < MAX_SHOWN && !shown.iter().any(|other| other.iter().take(2).eq(fault.iter().take(2))) {
            shown.push(fault);
        }
    }
    shown.into_iter().flatten().copied().collect::<Vec<_>>().join("\n")
}

fn errors(total: usize) -> String {
    crate::base::text::count(total, "error")
}
