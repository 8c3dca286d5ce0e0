//! What `ptxas -v` says of a kernel and a cubin does not.

use crate::compile::Resources;

/// Corrects `resources` where the log covers the kernel. Spills in the functions that it calls count as its own.
pub(crate) fn apply(log: &str, kernel: &str, resources: &mut Resources) {
    let mut reports = log.split("Compiling entry function '").skip(1);
    let Some(report) = reports.find_map(|report| report.strip_prefix(kernel)?.strip_prefix('\'')) else { return };
    let total = |unit: &str| {
        // Warnings about spills repeat the figures.
        let lines = report.lines().filter(|line| !line.contains("warning"));
        let figures = lines.filter_map(|line| line.split_once(unit)?.0.rsplit(' ').next()?.parse::<usize>().ok());
        figures.sum()
    };
    resources.spill_store_bytes = total(" bytes spill stores");
    resources.spill_load_bytes = total(" bytes spill loads");
    resources.shared_bytes = total(" bytes smem");
}
