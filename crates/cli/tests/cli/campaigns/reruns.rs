use super::*;
use crate::modelled::rebuild;

/// One row, which `bench` below stretches to about 50 µs.
const ROW: &str = "bench twice::f32 --shapes n=16384 --batch 1 --arm resident";

fn bench(folder: &Folder, name: &str, slower: f64, by_process: &str, more: &str) {
    rebuild(folder, &format!("MODELLED_SLOWER={} MODELLED_BY_PROCESS={by_process}", 25.0 * slower));
    run(folder, format!("{ROW} --campaign {name} {more}").trim_end(), 0, &["1 timed"]);
}

fn reruns(folder: &Folder, name: &str) -> usize {
    let path = folder.path(&format!(".kernelgate/campaigns/{name}/reruns.jsonl"));
    std::fs::read_to_string(path).unwrap_or_default().lines().count()
}

fn pair(folder: &Folder, sides: &str) -> Value {
    json(folder, &format!("compare {sides}"))["pairs"][0].clone()
}

#[test]
fn what_differs_between_processes_is_no_change() {
    let folder = package();
    bench(&folder, "a", 1.0, "1.00,1.12,1.00,1.12,1.00", "");
    bench(&folder, "b", 1.0, "1.12,1.00,1.12,1.00,1.12", "");
    let pair = pair(&folder, "a b");
    assert!(pair["finding"] == "unclear" && pair["change"].as_f64().unwrap() > 11.0, "{pair}");
    run(&folder, "track a", 0, &[]);
    assert!(!run(&folder, "track b", 0, &[]).contains(" % at "));
}

#[test]
fn a_slowdown_of_five_percent_stands_out_of_a_usual_scatter() {
    let folder = package();
    let scatter = "1.000,1.004,0.997,1.002,0.995";
    bench(&folder, "a", 1.0, scatter, "");
    bench(&folder, "b", 1.05, scatter, "");
    let pair = pair(&folder, "a b");
    assert!(pair["finding"] == "slower" && pair["noise_assumed"] == false, "{pair}");
    run(&folder, "track a", 0, &[]);
    run(&folder, "track b", 0, &["(one run so far)"]);
}

#[test]
fn missing_reruns_are_named_made_up_by_the_next_run_and_merged() {
    let folder = package();
    bench(&folder, "a", 1.0, "", "--reruns 0");
    run(&folder, "compare a a", 0, &["the noise is assumed"]);
    run(&folder, "logs a --merge-into all", 0, &["added 1 row"]);
    let log = lines(&folder, "a");
    for (flags, expected) in [("", 0), (" --reruns 2", 2), (" --reruns 4", 4), ("", 4)] {
        run(&folder, &format!("bench --campaign a{flags}"), 0, &["this run added 0"]);
        assert_eq!(reruns(&folder, "a"), expected);
    }
    assert_eq!(lines(&folder, "a"), log);
    for _ in 0..2 {
        run(&folder, "logs a --merge-into all", 0, &["added 0 rows"]);
        assert_eq!(reruns(&folder, "all"), 4);
    }
    assert_eq!(pair(&folder, "a all")["noise_assumed"], false);
    // A row that is measured again does not inherit the reruns of the one that it replaces.
    bench(&folder, "a", 2.0, "", "--repeats 7 --reruns 0 --mix");
    assert_eq!(pair(&folder, "a all")["noise_assumed"], true);
}

#[test]
fn a_row_that_crashes_in_a_rerun_has_crashed() {
    let folder = package();
    rebuild(&folder, "MODELLED_BY_PROCESS=1,1,0");
    run(&folder, &format!("{ROW} --campaign a"), 1, &["0 timed, 1 failed", "misaligned access"]);
}

#[test]
fn the_stored_sample_of_reruns_opens() {
    let (folder, samples) = (package(), std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/formats"));
    let read = |name: &str| std::fs::read_to_string(samples.join(name)).unwrap();
    folder.write("old/results.jsonl", read("campaign-1/results.jsonl"));
    let before = pair(&folder, "old old");
    folder.write("old/reruns.jsonl", read("reruns-1.jsonl"));
    let after = pair(&folder, "old old");
    assert!(before["noise_assumed"] == true && after["noise_assumed"] == false, "{before} {after}");
}
