//! Which tests a suite has, and which of them a machine skips.

use crate::project::{CHECK, CODE, FUZZ, GOLDEN, PERF, Project};

tests![
    only_what_needs_a_gpu_is_skipped,
    listing_calls_no_closure,
    a_misdescribed_op_is_a_failing_test,
    a_test_that_vanishes_fails,
    one_test_under_nextest_finds_what_the_listing_has,
    a_main_that_drops_the_result_still_fails,
    a_suite_that_cargo_never_runs_is_a_failing_test
];

fn listed(project: &Project, more: &[&str]) -> Vec<String> {
    let output = project.start(&[&["--list", "--format", "terse"], more].concat());
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap().lines().map(|line| line.replace(": test", "")).collect()
}

fn only_what_needs_a_gpu_is_skipped() {
    let skipped = |project: Project| listed(&project, &["--ignored"]);
    assert_eq!(listed(&Project::emulated(), &[]), [CODE, CHECK, FUZZ, GOLDEN, PERF]);
    assert_eq!(skipped(Project::emulated()), [PERF]);
    assert_eq!(skipped(Project::emulated().variant("needs-gpu")), [CHECK, FUZZ, GOLDEN, PERF]);
    assert_eq!(
        skipped(Project::emulated().variant("gpu-only")),
        ["twice::f32::check::gpu", "twice::f32::golden::n=6", PERF]
    );
    assert!(skipped(Project::scripted("").variant("needs-gpu")).is_empty());
}

fn listing_calls_no_closure() {
    assert_eq!(listed(&Project::emulated().variant("closure-exits"), &[]).len(), 5);
    assert_eq!(listed(&Project::emulated().variant("many"), &[]).len(), 5005);
}

fn a_misdescribed_op_is_a_failing_test() {
    for (variant, cause) in
        [("bad-shapes", "axis `n` is invalid"), ("two-budgets", "two budgets"), ("twins", "two ops")]
    {
        let output = Project::emulated().variant(variant).start(&["::invalid"]);
        assert!(!output.status.success() && String::from_utf8_lossy(&output.stdout).contains(cause), "{output:?}");
    }
}

fn a_test_that_vanishes_fails() {
    let project = Project::emulated().with("NEXTEST", "1");
    let passes = |test| project.start(&["--exact", test]).status.success();
    assert!(passes(CODE) && !passes(PERF) && !passes("twice::f32::golden::n=6"));
}

/// Its process looks only at its own op, and the record still needs all the others.
fn one_test_under_nextest_finds_what_the_listing_has() {
    let passes = |project: &Project, test| project.start(&["--exact", test]).status.success();
    let under_nextest = |variant| Project::emulated().variant(variant).with("NEXTEST", "1").with("NEXTEST_RUN_ID", "1");
    let twins = under_nextest("twins");
    assert!(passes(&twins, CODE) && !passes(&twins, "Twice::f32::code"));
    let said = twins.start(&["--exact", "Twice::f32::invalid"]).stdout;
    assert!(String::from_utf8_lossy(&said).contains("two ops"));
    assert!(!passes(&under_nextest("bad-shapes"), CODE));
    assert!(passes(&under_nextest("namesakes"), CODE));

    let many = under_nextest("sharing");
    assert!(passes(&many, "first::code"));
    let files = std::fs::read_dir(many.path("target/kernelgate/results")).unwrap().map(|entry| entry.unwrap().path());
    let listing = files.filter(|path| path.extension().is_some_and(|ending| ending == "suite")).last().unwrap();
    let listing: serde_json::Value = serde_json::from_slice(&std::fs::read(listing).unwrap()).unwrap();
    assert_eq!(listing["tests"].as_object().unwrap().len(), listed(&many, &[]).len());
}

fn a_main_that_drops_the_result_still_fails() {
    let project = Project::emulated().variant("dropped-result");
    let status = |test| project.start(&["--exact", test]).status.code();
    assert_eq!([CODE, GOLDEN].map(status), [Some(0), Some(101)]);
}

fn a_suite_that_cargo_never_runs_is_a_failing_test() {
    let project = Project::emulated();
    project.write("tests/more.rs", "fn main() -> ExitCode { Suite::new().run() }");
    let output = project.start(&["more::undeclared"]);
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(!output.status.success() && said.contains("[[test]]\nname = \"more\"\nharness = false"), "{said}");
    project.edit("Cargo.toml", "[workspace]", "[[test]]\nname = 'more'\nharness = false\n[workspace]");
    assert_eq!(listed(&project, &[]).len(), 5);
}
