use super::{
    ncu_csv,
    nsys_export::{self, Scope},
};
use crate::bench::profile::record::{Cost, NsysSummary};
use kernelgate_core::base::Result;

const RAW: &str = include_str!("../../../../tests/cli/profile/raw.csv");

/// Summarises the sample export, after these changes to it.
fn exported(changes: &str, scope: Scope) -> Result<NsysSummary> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let sample = include_str!("../../../../tests/cli/profile/export.sql");
    rusqlite::Connection::open(&file).unwrap().execute_batch(&format!("BEGIN;{sample}{changes};COMMIT")).unwrap();
    Ok(nsys_export::summarise(file.path(), scope)?.found)
}

fn figures(costs: &[Cost]) -> Vec<(&str, f64, f64, f64)> {
    costs.iter().map(|cost| (&*cost.name, cost.count, cost.median.0, cost.share.0)).collect()
}

#[test]
fn a_range_holds_what_its_own_process_called_in_it_and_the_kernels_of_those_calls() {
    let steps = exported("", Scope::Usual).unwrap();
    assert_eq!((steps.steps, steps.wall.0), (2, 100.0));
    assert_eq!(figures(&steps.kernels), [("scale<float>", 1.0, 50.0, 50.0)]);
    assert_eq!(figures(&steps.calls), [("cudaMemcpyAsync", 0.5, 20.0, 10.0), ("cuLaunchKernel", 1.0, 5.0, 5.0)]);
    // Its name is registered, and its kernel starts after its end.
    assert_eq!(exported("", Scope::Range("solve")).unwrap().kernels[0].median.0, 60.0);
    let nested = "INSERT INTO NVTX_EVENTS VALUES (101000, 102000, 'kernelgate step', NULL, 1 << 24)";
    assert_eq!(exported(nested, Scope::Usual).unwrap().calls.len(), 2);
}

#[test]
fn an_export_without_our_ranges_is_taken_whole_and_a_useless_one_says_why() {
    let whole = exported("DROP TABLE NVTX_EVENTS", Scope::Usual).unwrap();
    assert_eq!((whole.range, whole.wall.0, whole.kernels.len()), (None, 330.0, 3));
    let no_cuda = "DROP TABLE CUPTI_ACTIVITY_KIND_RUNTIME; DROP TABLE CUPTI_ACTIVITY_KIND_KERNEL";
    for (changes, scope, phrase) in [
        ("", Scope::Range("Solve"), "it has \"kernelgate step\" and \"solve\""),
        (no_cuda, Scope::Usual, "no CUDA call or kernel in the range"),
        ("DROP TABLE StringIds", Scope::Usual, "no export of nsys"),
        ("ALTER TABLE NVTX_EVENTS DROP COLUMN textId", Scope::Usual, "no such column"),
    ] {
        let cause = exported(changes, scope).unwrap_err().cause;
        assert!(cause.contains(phrase), "{cause}");
    }
}

#[test]
fn launches_of_a_kernel_give_their_medians_however_the_numbers_are_written() {
    let found = ncu_csv::summarise(RAW).unwrap().found;
    let [scale, finish] = &found.kernels[..] else { panic!("there are two kernels") };
    assert_eq!((&*scale.name, scale.launches, scale.time.unwrap().0), ("scale<float, 4>", 2, 1500.0));
    let shares = [scale.dram_throughput, scale.sm_throughput, scale.occupancy, scale.l1_hit_rate];
    assert_eq!(shares.map(|share| share.unwrap().0), [61.5, 20.5, 91.0, 20.0]);
    assert_eq!((finish.time.unwrap().0, finish.l1_hit_rate), (2.5, None));

    let german = RAW.replace("0.50", "0,50").replace("2.50", "2,50").replace("0.25", "0,25").replace("0.75", "0,75");
    let german = german.replace("1,250,", "1.250.").replace("1,750,", "1.750.").replace("2,500", "2.500");
    let chatty = format!("==PROF== Connected\nthe program's \"own words\n{RAW}==PROF== Disconnected\n");
    for text in [german.replace("\",\"", "\";\""), german, chatty] {
        assert_eq!(ncu_csv::summarise(&text).unwrap().found, found, "{text}");
    }
}

#[test]
fn the_details_page_is_read_by_its_labels_and_nonsense_is_refused() {
    let details = "ID,Kernel Name,Metric Name,Metric Unit,Metric Value,Rule Name\n\
        0,k(),Duration,msecond,1.5\n0,k(),Achieved Occupancy,%,80\n0,k(),Theoretical Occupancy,%,100\n0,k(),,,,Rule\n";
    let kernel = &ncu_csv::summarise(details).unwrap().found.kernels[0];
    assert_eq!((kernel.launches, kernel.time.unwrap().0, kernel.occupancy.unwrap().0), (1, 1500.0, 80.0));
    for (text, phrase) in [
        (details.replace("msecond", "cycle"), "unknown unit"),
        (details.replace("80", "much"), "as \"much\""),
        (details.lines().next().unwrap().to_owned(), "no launch"),
        (String::new(), "no heading"),
    ] {
        assert!(ncu_csv::summarise(&text).unwrap_err().cause.contains(phrase), "{text}");
    }
}
