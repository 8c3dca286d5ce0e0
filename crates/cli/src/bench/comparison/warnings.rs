//! What differs between two sides other than the code, and may explain a change.

use super::{Options, Side, matching::Matched, pair::CONTROL_LIMIT, side::CellTimes};
use crate::bench::campaign::row::share_no_gpu;
use kernelgate_core::{
    base::text::{count, list},
    plan::sweep::ArmId,
};
use serde::Serialize;
use std::{
    collections::{BTreeSet, HashSet},
    fmt,
};

/// One reason to doubt a comparison.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Warning {
    pub about: Topic,
    pub text: String,
}

/// What a warning is about, for programs that read the JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Topic {
    Failed,
    Untimed,
    Unmatched,
    Running,
    Devices,
    #[serde(rename = "cards")]
    Gpus,
    Drivers,
    Cpus,
    Caches,
    Compilers,
    FloatFlags,
    Grids,
    SameBinaries,
    Control,
    Caveat,
}

pub fn of([a, b]: [&Side; 2], matched: &Matched, options: &Options) -> Vec<Warning> {
    let differ = |what: &str, of: fn(&Side) -> &BTreeSet<String>| {
        let [first, second] = [a, b].map(|side| format!("{} in {}", list(of(side), 6), side.name));
        (of(a) != of(b)).then(|| format!("the {what} differ: {first}; {second}"))
    };
    let both_have = |of: fn(&Side) -> &BTreeSet<String>| !of(a).is_empty() && !of(b).is_empty();
    let both_compile = both_have(|side| &side.compilers);
    let on_other_gpus = a.devices == b.devices && share_no_gpu(&a.gpus, &b.gpus);
    let running: BTreeSet<_> = [a, b].into_iter().filter(|side| side.is_running).map(|side| &side.name).collect();
    let is_crossed = options.arms.as_ref().is_some_and(|arms| arms.are_crossed());
    let pairs_use_cpu = matched.pairs.iter().any(|pair| pair.arms.contains(&ArmId::Cpu));
    let caveats = [a, b].into_iter().take(if std::ptr::eq(a, b) { 1 } else { 2 }).flat_map(|side| {
        side.caveats.iter().map(|caveat| (Topic::Caveat, Some(format!("in {}, {caveat}", side.name))))
    });
    let found = [
        (Topic::Running, (!running.is_empty()).then(|| format!("still running: {}", list(running, 2)))),
        (Topic::Devices, differ("devices", |side| &side.devices)),
        (Topic::Gpus, differ("GPUs", |side| &side.gpus).filter(|_| on_other_gpus)),
        (Topic::Drivers, differ("drivers", |side| &side.drivers).filter(|_| both_have(|side| &side.drivers))),
        (Topic::Cpus, differ("CPUs", |side| &side.cpus).filter(|_| pairs_use_cpu && both_have(|side| &side.cpus))),
        (Topic::Caches, differ("caches", |side| &side.timings).filter(|_| both_have(|side| &side.timings))),
        (Topic::Compilers, differ("compilers", |side| &side.compilers).filter(|_| both_compile)),
        (Topic::FloatFlags, differ("floating-point flags", |side| &side.float_flags).filter(|_| both_compile)),
        (Topic::Grids, grids([a, b], matched)),
        (Topic::SameBinaries, same_binaries(a, b).filter(|_| !is_crossed)),
        (Topic::Control, control(matched)),
    ];
    caveats.chain(found).filter_map(|(about, text)| Some(Warning { about, text: text? })).collect()
}

fn grids(sides: [&Side; 2], matched: &Matched) -> Option<String> {
    let lone = sides.iter().zip(matched.lone_cells).filter(|(_, cells)| *cells > 0);
    let lone: Vec<_> = lone.map(|(side, cells)| format!("{} only in {}", count(cells, "cell"), side.name)).collect();
    (!lone.is_empty()).then(|| format!("the grids differ: {}", lone.join("; ")))
}

fn same_binaries(a: &Side, b: &Side) -> Option<String> {
    let is_edited = |cell_times: &CellTimes| {
        b.position(&cell_times.cell).is_some_and(|counterpart| b.cells[counterpart].sources != cell_times.sources)
    };
    (!a.is_empty() && a.binaries == b.binaries && !a.cells.iter().any(is_edited)).then(|| {
        "both sides measured the same binaries and kernel files; if a change was meant, it was not built".to_owned()
    })
}

fn control(matched: &Matched) -> Option<String> {
    let controlled = || matched.pairs.iter().filter(|pair| pair.control.is_some());
    let moved: HashSet<_> = controlled().filter(|pair| pair.control_moved).map(|pair| &pair.cell).collect();
    (!moved.is_empty()).then(|| {
        let all = controlled().map(|pair| &pair.cell).collect::<HashSet<_>>().len();
        let (moved, all, limit) = (moved.len(), count(all, "cell"), CONTROL_LIMIT.0);
        format!("the vendor arm moved by over {limit} % in {moved} of {all}, so changes there may be the machine's")
    })
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
