use super::*;
use std::collections::{BTreeMap, BTreeSet};

#[test]
fn a_cell_is_timed_on_every_arm_and_put_on_record() {
    let folder = package();
    let phrases = ["twice::f32", "(wide)", "cpu (tuned)", "captured", "6 rows: 6 timed", "about"];
    run(&folder, "bench twice --dtype f32 --case wide --repeats 7 --campaign a --peak-gbps 1000", 0, &phrases);
    let (table, manifest) = (json(&folder, "logs a"), manifest(&folder, "a"));
    let lines = table["lines"].as_array().unwrap();
    let arms: Vec<_> = lines.iter().map(|line| line["arm"].as_str().unwrap()).collect();
    assert_eq!(arms, ["resident", "host-fed", "graph", "variant:narrow", "vendor:library", "cpu"]);
    assert!(lines.iter().all(|line| line["reading"]["timed"]["samples"].as_array().unwrap().len() == 7));
    let time = |arm: usize| lines[arm]["reading"]["timed"]["time"].as_f64().unwrap();
    let gbps = 240_000.0 / time(0) / 1e3;
    for (column, expected) in [
        ("gb_per_s", gbps),
        ("percent_of_peak", gbps / 10.0),
        ("percent_of_copy", 100.0 * gbps / manifest["gpus"][0]["copy_gbps"].as_f64().unwrap()),
        ("speedup_over_vendor", time(4) / time(0)),
        ("speedup_over_cpu", time(5) / time(0)),
    ] {
        assert!((lines[0][column].as_f64().unwrap() / expected - 1.0).abs() < 1e-9, "{column}");
    }
    assert_eq!(manifest["requests"][0]["cases"][0], "wide");
    assert_eq!(manifest["binaries"][0]["digest"], lines[0]["binary"]);
    assert_eq!(manifest["compilers"][0], lines[0]["reading"]["timed"]["compiler"]);
    run(&folder, "bench solver --preset smoke --arm graph --campaign a", 0, &["flags: --use_fast_math", "demoted"]);
}

#[test]
fn a_plan_runs_and_writes_nothing() {
    let folder = package();
    let phrases = ["rows=64 cols=32", "2 cells and 8 rows", "leave out 7 shapes"];
    run(&folder, "bench plane --preset full --where rows>cols --where rows==64 --plan", 0, &phrases);
    let plan = json(&folder, "bench twice::f32 --shapes n=1000 --mem-gib 0.001 --plan");
    assert_eq!(plan["cells"][0]["shape"], format!("batch={} n=1000", 1_073_741 / 8000));
    run(&folder, "bench gemm --campaign typo", 2, &["no op has `gemm`", "plane, solver"]);
    run(&folder, "bench --campaign ../out", 2, &["cannot name a campaign"]);
    run(&folder, "bench --gpu 5", 2, &["error: "]);
    run(&folder, "logs", 0, &["no campaign yet"]);
}

#[test]
fn with_no_gpu_the_cpu_arms_run_and_the_rest_wait_for_one() {
    let folder = package();
    run(&folder, "bench plane --preset smoke --campaign a --device emulator", 0, &["GPU: none", "it needs a GPU"]);
    let statuses = |from: usize| Vec::from_iter(gists(&folder, "a")[from..].iter().map(|it| it[22..].to_owned()));
    assert_eq!(statuses(0), ["resident not-run", "host-fed not-run", "graph not-run", "cpu timed"]);
    run(&folder, "bench --campaign a", 0, &["4 timed", "vs CPU"]);
    assert_eq!(statuses(4), ["resident timed", "host-fed timed", "graph timed", "cpu timed"]);
    run(&folder, "bench --campaign a --device emulator", 2, &["this run has no GPU"]);
    run(&folder, "bench unverified --device emulator", 2, &["no row could be timed"]);
}

#[test]
fn a_bad_cell_costs_only_itself() {
    let folder = package();
    let phrases = ["10 timed, 4 failed, 1 not run", "SIGABRT", "not run: allocation refused"];
    let line = "bench crashes aborts wrong misrouted refused --arm resident --campaign a";
    expect(&mut faulty(&folder, line), 1, &phrases);
    let mut untimed = gists(&folder, "a");
    untimed.retain(|gist| !gist.ends_with(" timed"));
    let expected = ["crashes crashed", "aborts crashed", "wrong wrong", "misrouted misrouted", "refused not-run"];
    assert_eq!(untimed, expected.map(|gist| gist.replace(' ', " n=2048 resident ")));
    expect(&mut faulty(&folder, "bench --campaign a"), 1, &["this run added 0"]);
    expect(&mut faulty(&folder, "bench crashes --arm resident --campaign a --retry"), 1, &["this run added 1"]);
}

#[test]
fn an_op_that_panics_or_does_not_compile_fails_the_run() {
    let folder = package();
    for (op, arm, why) in [
        ("panicking_reference", "resident", "invalid: the reference panicked at"),
        ("panicking_reference", "cpu", "invalid: the reference panicked at"),
        ("panicking_cpu", "cpu", "invalid: the CPU function panicked at"),
        ("panicking_closure", "resident", "invalid: the op's closure panicked at"),
        ("panicking_host", "resident", "invalid: the step panicked at"),
        ("uncompilable", "resident", "invalid: "),
    ] {
        let line = format!("bench {op} --arm {arm} --shapes n=1024,2048 --repeats 1");
        expect(&mut faulty(&folder, &line), 1, &[why, "1 timed, 1 failed, 0 not run"]);
    }
}

#[test]
fn a_contaminated_row_is_discarded_and_repeated() {
    let folder = package();
    let line = "bench hot --arm resident --shapes n=2048 --campaign a";
    let said = expect(&mut faulty(&folder, line), 0, &["not run: contaminated in 3 tries"]);
    assert_eq!(said.matches("discarded").count(), 3);
    assert_eq!(gists(&folder, "a"), ["hot_once n=2048 resident timed", "hot_always n=2048 resident not-run"]);
    assert!(rows(&folder, "a")[0]["reading"]["timed"].get("contaminated").is_none());
    expect(faulty(&folder, line).arg("--keep-contaminated"), 0, &["contaminated: ", "this run added 1"]);
}

#[test]
fn isolation_gives_each_cell_a_process() {
    let folder = package();
    crate::modelled::rebuild(&folder, "echo >> starts;");
    let starts = |flags: &str| {
        folder.write("starts", "");
        run(&folder, &format!("bench plane --arm cpu --repeats 1 --device emulator{flags}"), 0, &["3 timed"]);
        folder.read("starts").len()
    };
    assert_eq!(starts(" --isolate"), starts("") + 2);
}

#[test]
fn gpus_share_the_cells_and_never_a_cell() {
    let folder = package();
    let line = "bench plane --preset full --arm resident,graph --gpu 0,1 --campaign a";
    expect(command(&folder, line).env("MODELLED_DELAY_MS", "40"), 0, &["12 timed"]);
    run(&folder, "bench plane --preset full --arm host-fed --gpu 0,1 --campaign a", 0, &["this run added 6"]);
    let mut gpus = BTreeMap::<_, BTreeSet<_>>::new();
    for row in rows(&folder, "a") {
        gpus.entry(row["shape"].to_string()).or_default().insert(row["card"].to_string());
    }
    assert!(gpus.values().all(|gpus| gpus.len() == 1), "{gpus:?}");
    assert_eq!(BTreeSet::from_iter(gpus.values()).len(), 2);
}

#[test]
fn the_manual_s_commands_run() {
    let folder = package();
    let manual = include_str!("../../../../../docs/benchmarks.md");
    let lines: Vec<_> = manual.lines().filter_map(|line| line.strip_prefix("cargo kernelgate ")).collect();
    assert!(lines.len() > 10);
    for line in lines {
        // The modelled ops that have the samples' axes and cases.
        let line = line.replace("softmax", "plane").replace("gram", "twice::f32").replace("cholesky", "twice::f64");
        let mut command = command(&folder, "kernelgate");
        for (position, piece) in line.split('#').next().unwrap().split('"').enumerate() {
            if position % 2 == 0 {
                command.args(piece.split_whitespace())
            } else {
                command.arg(piece)
            };
        }
        expect(&mut command, 0, &[]);
    }
}
