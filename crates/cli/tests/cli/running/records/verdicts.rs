use super::*;

#[test]
fn a_failed_build_is_the_verdict_until_its_sources_change() {
    let project = Project::new();
    assert!(project.run(Runner::Kernelgate, ""));
    let sound = project.0.read("tests/kernels.rs");
    project.0.write("tests/kernels.rs", sound.replace("env::args_os().next()", "absent_name"));
    assert!(!project.run(Runner::Nextest, ""));
    project.reads("incomplete", &["4 out of date", "tests/kernels.rs changed after it ran"]);
    expect(&mut project.tool("test"), 2, &["cannot find value `absent_name`"]);
    project.reads("failed", &["did not build", "cannot find value `absent_name`"]);
    expect(&mut project.tool("export --out -"), 0, &["cannot find value `absent_name`"]);
    project.0.write("tests/kernels.rs", sound);
    project.reads("passed", &["4 passed"]);
    project.0.write("Cargo.toml", "[package");
    project.reads("incomplete", &["Cargo.toml"]);
}

#[test]
fn a_rerun_keeps_the_other_results_and_an_edit_dates_only_its_own() {
    let project = Project::new();
    ["one.cu", "two.cu"].iter().for_each(|file| project.0.write(file, wrong_kernel()));
    assert!(!project.run(Runner::Kernelgate, ""));
    expect(&mut project.tool("test one::check --shapes n=1"), 0, &[]);
    project.reads("failed", &["2 failed and 2 passed"]);

    project.0.write("one.cu", KERNEL);
    project.reads("failed", &["2 failed, 1 out of date and 1 passed", "(out of date: one.cu changed after it ran)"]);
    expect(&mut project.tool("test one"), 0, &["2 of 2 tests passed", "the verdict on all tests is \"failed\""]);
    project.reads("failed", &["1 failed and 3 passed", "two is wrong"]);

    project.0.write("two.cu", KERNEL);
    expect(&mut project.tool("test two --shapes n=33"), 0, &[]);
    project.reads("incomplete", &["`two::check`: it ran only with --shapes n=33"]);
    expect(&mut project.tool("test two::check"), 0, &[]);
    expect(&mut project.tool("test mistyped"), 2, &["`mistyped`"]);
    expect(&mut project.tool("test -- -E test("), 2, &["nextest did not list"]);
    project.reads("passed", &["4 passed", "The last run finished"]);
    project.0.write("half.cuh", HEADER.replace("0.5f; }\ninline", "0.25f; }\ninline"));
    project.reads("incomplete", &["4 out of date", "half.cuh changed"]);
}

#[test]
fn a_run_reads_as_running_and_then_as_cut_off_and_loses_nothing() {
    let project = Project::new();
    assert!(project.run(Runner::Kernelgate, ""));
    for runner in RUNNERS {
        let run = project.start_until_hung(runner, "two");
        let during = project.summary("");
        interrupt(run);
        assert_eq!(
            (&during["verdict"], during["outcomes"].as_array().unwrap().len()),
            (&"running".into(), 4),
            "{runner:?}"
        );
        project.reads("passed", &["4 passed", "The last run was cut off"]);
    }
}

#[test]
fn invalid_renamed_and_twin_ops_count_as_they_are_today() {
    for runner in RUNNERS {
        let project = Project::new();
        project.0.write("kernels.ops", "one one.cu n=1\ntwo two.cu n=x:\n");
        assert!(!project.run(runner, ""));
        project.reads("failed", &["### Errors", "rerun: cargo kernelgate test two"]);

        project.0.write("kernels.ops", TWO_OPS);
        project.0.write("one.cu", wrong_kernel());
        project.add_suite("one two.cu n=33\n");
        assert!(!project.run(runner, ""));
        assert!(!project.reads("failed", &["1 failed and 5 passed", "`one::check in kernels`"]).contains("Errors"));

        project.0.write("kernels.ops", "renamed two.cu n=33\n");
        assert!(project.run(runner, ""));
        project.reads("passed", &["4 passed"]);
        project.0.write("Cargo.toml", MANIFEST);
        fs::remove_file(project.0.path("tests/more-ops.rs")).unwrap();
        assert!(project.run(runner, ""));
        project.reads("passed", &["2 passed"]);
    }
}

#[test]
fn a_new_file_counts_if_it_shadows_a_header_or_is_a_suite() {
    let project = Project::new();
    project.0.write("one.cu", format!("#include \"cuda_fp16.h\"\n{KERNEL}"));
    assert!(project.run(Runner::Kernelgate, ""));
    project.0.write("unrelated.h", "");
    project.reads("passed", &["4 passed"]);
    project.0.write("cuda_fp16.h", "");
    project.reads("incomplete", &["2 out of date", "fp16.h changed after it ran"]);
    fs::remove_file(project.0.path("cuda_fp16.h")).unwrap();
    project.0.write("tests/second.rs", "fn main() { let _ = kernelgate::Suite::new().run(); }");
    project.reads("failed", &["4 passed", "this suite never runs"]);
}

#[test]
fn a_suite_that_a_plain_runner_never_started_is_missing() {
    let project = Project::new();
    project.add_suite("three two.cu n=33\n");
    project.0.write("tests/more-ops.rs", project.0.read("tests/more-ops.rs") + "struct Suite;");
    assert!(project.run(Runner::Nextest, "one two"));
    project.reads("incomplete", &["no test of demo::more-ops has run"]);
}

#[test]
fn shards_count_only_on_todays_sources_wherever_they_are_read() {
    let project = Project::new();
    let git = "git init -q && git add one.cu && git -c user.name=t -c user.email=t@invalid commit -qm One";
    let mut shell = Command::new("sh");
    expect(shell.args(["-c", git]).current_dir(project.0.path("")).env("GIT_CONFIG_GLOBAL", "/dev/null"), 0, &[]);
    let shard = |n: usize| {
        let mut command = project.tool(&format!("test --partition count:{n}/2"));
        expect(command.env("KERNELGATE_RESULTS", format!("shards/{n}")), 0, &[]);
    };
    shard(1);
    expect(&mut project.tool("summary shards"), 1, &["is missing shard count:2/2", "it has no result yet"]);
    shard(2);
    let whole = project.summary("shards");
    assert_eq!(whole["verdict"], "passed");

    project.0.write("one.cu", format!("{KERNEL}// An edit.\n"));
    shard(1);
    expect(&mut project.tool("summary shards"), 1, &["1 out of date", "one.cu changed"]);
    let elsewhere = Folder::with(&[]);
    expect(Command::new("cp").arg("-r").args([project.0.path("shards"), elsewhere.path("")]), 0, &[]);
    let commit = format!("on commit {:.12} with local changes", whole["runs"][0]["commit"].as_str().unwrap());
    expect(&mut elsewhere.command("summary shards"), 1, &["1 out of date", "one.cu changed", &commit]);
}

#[test]
fn a_named_lane_must_run_what_it_chose() {
    let project = Project::new();
    let in_lane = |arguments: &str| expect(project.tool(arguments).env("KERNELGATE_LANE", "checks"), 0, &[]);
    in_lane("test -- -E test(check)");
    project.reads("passed", &["2 passed", "`one::code`: no lane chose it"]);
    project.0.write("half.cuh", format!("{HEADER}// An edit.\n"));
    in_lane("test one::check");
    project.reads("incomplete", &["lane checks has an out-of-date pass for 1 test: two::check"]);
}

#[test]
fn a_test_that_nextest_leaves_out_or_stops_has_not_passed() {
    let project = Project::new();
    project.0.write(".config/nextest.toml", "[profile.default]\ndefault-filter = 'not test(two::check)'\n");
    assert!(project.run(Runner::Nextest, ""));
    project.reads("incomplete", &["no result for 1 test: two::check"]);
    expect(&mut project.tool("test"), 0, &["4 of 4 tests passed"]);

    let limit = "slow-timeout = { period = '3s', terminate-after = 1, on-timeout = 'pass' }";
    project.0.write(".config/nextest.toml", format!("[profile.default]\n{limit}\n"));
    project.0.write("hang", "two");
    expect(&mut project.tool("test two::check"), 2, &["0 of 1 test passed", "could not run: two::check"]);
    project.reads("failed", &["started and never ended", "rerun: cargo kernelgate test two::check"]);
}

#[test]
fn a_golden_is_a_source_and_its_failure_leads_to_its_review() {
    let project = Project(package());
    assert!(!project.run(Runner::Kernelgate, ""));
    let said = ["rerun: cargo kernelgate test halve::golden::n=3", "<a href='#review'>Decide on its pending file"];
    expect(&mut project.tool("export --out -"), 0, &said);
    expect(&mut project.tool("accept --reason first"), 0, &[]);
    assert!(project.run(Runner::Kernelgate, "golden"));
    project.reads("passed", &["`halve::check::gpu`: it needs a GPU"]);
    expect(&mut project.tool("summary --benchmark-action times.out"), 0, &[]);
    assert_eq!(serde_json::from_str::<Value>(&project.0.read("times.out")).unwrap()[0]["name"], "nothing was timed");
    fs::remove_dir_all(project.0.path("golden")).unwrap();
    project.reads("incomplete", &["1 out of date", "n=3.golden.snap changed"]);
}
