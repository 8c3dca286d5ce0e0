//! A kernel's source, with the counts of each line beside it.

use crate::output::{
    escape::one_line,
    table::{Align, TextTable},
};
use kernelgate::internal::{LaunchListing, NamedCounts};
use kernelgate_core::base::{files, units::Bytes};
use std::path::Path;

/// Lines that did nothing are shown if no more than this many stand between two that did.
const MAX_GAP: u32 = 4;
const LARGEST_SOURCE: Bytes = Bytes(64 << 20);

/// Each column's title, and the metrics that it adds up: those whose names start and end in this way.
const COLUMNS: [(&str, &str, &str); 16] = [
    ("instructions", "instructions", ""),
    ("global", "global_", "_requests"),
    ("sectors", "global_", "_sectors"),
    ("least", "global_", "_least_sectors"),
    ("shared", "shared_", "_requests"),
    ("wavefronts", "shared_", "_wavefronts"),
    ("least", "shared_", "_least_wavefronts"),
    ("bulk bytes", "bulk_", "_bytes"),
    ("local", "local_", "_requests"),
    ("atomics", "", "_atomic_requests"),
    ("f64", "f64_operations", ""),
    ("special", "special_operations", ""),
    ("shuffles", "shuffle_operations", ""),
    ("tensor", "tensor_operations", ""),
    ("barriers", "barriers", ""),
    ("fences", "fences", ""),
];

/// One launch: what it takes of the GPU, its source, and advice. `root` is that of its package.
pub fn render(launch: &LaunchListing, profile: &str, root: &Path) -> String {
    let LaunchListing { kernel, blocks, resources, occupancy, .. } = launch;
    let mut loads: Vec<_> = launch.loads.iter().filter(|(_, share)| share.0 >= 10.0).collect();
    loads.sort_by(|a, b| b.1.0.total_cmp(&a.1.0));
    let loads: Vec<_> = loads.iter().map(|(bound, share)| format!("{bound} {:.0}", share.0)).collect();
    let heading = format!(
        "{}: {blocks} blocks, {} registers, {} bytes of spills, {} bytes of stack, {:.0} % occupancy\n\
         bound by {} on the {profile} (loads: {})",
        one_line(kernel),
        resources.registers,
        resources.spill_store_bytes,
        resources.stack_bytes,
        occupancy.0,
        launch.bound,
        loads.join(", "),
    );
    let advice: Vec<_> = launch.advice.iter().map(|it| format!("advice: {}", one_line(&it.to_string()))).collect();
    let paragraphs = [heading, table(launch, root).terminal(), advice.join("\n")];
    paragraphs.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn table(launch: &LaunchListing, root: &Path) -> TextTable {
    let numbers = COLUMNS.iter().map(|(title, ..)| *title).chain(["lanes", "line"]).map(|title| (title, Align::Right));
    let mut table = TextTable::new(numbers.chain([("source", Align::Left)]));
    let mut push = |counts: &NamedCounts, number: String, text: &str| {
        table.push(cells(counts).chain([number, text.replace('\t', "    ")]));
    };
    let none = NamedCounts::new();
    for lines in launch.lines.chunk_by(|a, b| a.place.file == b.place.file) {
        let file = &lines[0].place.file;
        let text = files::read_text(&root.join(file), LARGEST_SOURCE).ok().flatten().unwrap_or_default();
        let source: Vec<_> = text.lines().collect();
        let text_of = |number: u32| source.get((number as usize).wrapping_sub(1)).copied().unwrap_or_default();
        push(&none, String::new(), &format!("// {file}"));
        let mut next = lines[0].place.line;
        for line in lines {
            let number = line.place.line;
            match number.saturating_sub(next) {
                ..=MAX_GAP => (next..number).for_each(|idle| push(&none, idle.to_string(), text_of(idle))),
                _ => push(&none, String::new(), "…"),
            }
            push(&line.counts, number.to_string(), text_of(number));
            next = number + 1;
        }
    }
    push(&launch.totals, String::new(), "// in all");
    table.without_empty_columns()
}

fn cells(counts: &NamedCounts) -> impl Iterator<Item = String> {
    let sum = |start: &str, end: &str| {
        let is_its = |name: &str| {
            name.starts_with(start) && name.ends_with(end) && name.contains("least") == end.contains("least")
        };
        counts.iter().filter(|(name, _)| is_its(name)).map(|(_, amount)| amount).sum::<u64>()
    };
    let lanes = sum("active_lanes", "") as f64 / sum("instructions", "") as f64;
    let amounts = COLUMNS.map(|(_, start, end)| Some(sum(start, end)).filter(|n| *n > 0).map(|n| n.to_string()));
    // The lanes are shown only where some are idle.
    amounts.into_iter().chain([(lanes < 31.95).then(|| format!("{lanes:.1}"))]).map(Option::unwrap_or_default)
}
