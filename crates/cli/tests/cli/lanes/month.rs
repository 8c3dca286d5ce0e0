//! What a team meets in a month: branches that cross, a new GPU, a release.

use super::Team;

const CHANGED: &str = "cargo-kernelgate changed";
const TIMED: &str = "cargo-kernelgate test --device cuda first::perf";

#[test]
fn baselines_follow_a_team_through_a_month() {
    let team = Team::new("month");
    team.run("git tag v1", 0, &[]);
    only_what_may_differ_counts_as_changed(&team);
    two_branches_merge(&team);
    a_release_sees_the_sum_of_its_losses(&team);
    a_new_architecture_starts_from_the_accepted_code(&team);
}

fn only_what_may_differ_counts_as_changed(team: &Team) {
    team.edit("kernels/first.cu", "// Doubles x.", "// Doubles\r\n// each x.");
    team.run(CHANGED, 0, &["0 of 6 tests changed"]);
    team.run(&format!("{CHANGED} --base main --filter"), 0, &["none()"]);
    team.edit("kernels/first.cu", "2 * x[i]", "x[i] + x[i] + 0 * x[0]");
    team.run(CHANGED, 0, &["first::check\n  twice: no baseline holds its machine code", "3 of 6"]);
    team.run("git checkout -q kernels", 0, &[]);

    team.edit("tests/kernels/second.rs", "2.0 * x", "x + x");
    team.run(CHANGED, 0, &["second::check\n  host code or settings changed", "3 of 6"]);
    team.run(
        &format!("{CHANGED} --base main"),
        0,
        &["tests/kernels/second.rs changed, so its reference may", "3 of 6"],
    );
    team.run("git checkout -q tests", 0, &[]);

    team.write(".config/kernelgate.toml", "[perf]\nfloor-microseconds = 50");
    team.run(&format!("{CHANGED} --base main --audit"), 1, &["6 of 6", "perf.floor-microseconds: 0.1 -> 50.0"]);
    team.run("git checkout -q .config", 0, &[]);
    team.run(&format!("{CHANGED} --base nowhere"), 2, &["git knows no revision `nowhere`"]);
    assert_eq!(team.run("git status --porcelain", 0, &[]), "");
}

fn two_branches_merge(team: &Team) {
    team.branch("one");
    team.edit("kernels/first.cu", "micros=100", "micros=105");
    team.run(TIMED, 1, &["has regressed"]);
    team.run("cargo-kernelgate accept --reason 'Slower, for accuracy'", 0, &[]);
    team.commit("One");
    team.branch("other");
    team.edit("kernels/first.cu", "n < 0", "n < -1");
    team.run(&format!("{CHANGED} --record"), 0, &["pending: golden/first/n=1001.sm_90.baseline.snap.new"]);
    team.run("cargo-kernelgate review --list", 0, &["timed: on a GPU -> never"]);
    team.run("cargo-kernelgate accept --reason 'Another guard'", 0, &["1 accepted"]);
    team.commit("Other");

    team.run("git switch -q main && git merge -q one && git merge other", 1, &["CONFLICT"]);
    team.run("cargo-kernelgate accept --merge", 0, &["recorded from the merged tree", "0 left"]);
    team.run("git commit -q --no-edit && cargo-kernelgate prune --dry-run", 0, &["nothing to remove"]);
    assert_eq!(team.run("git status --porcelain", 0, &[]), "");
    team.run(&format!("{CHANGED} --base v1 --audit"), 0, &["reason: Merged: Slower, for accuracy; Another guard"]);
}

fn a_release_sees_the_sum_of_its_losses(team: &Team) {
    team.run(TIMED, 0, &[]);
    team.run("cargo-kernelgate reject", 0, &[]);
    team.run(&format!("{TIMED} --baseline-rev v1"), 1, &["has regressed", "105.0 µs"]);
    team.run("cargo-kernelgate review --list", 0, &["nothing waits"]);

    team.run(
        "cargo-kernelgate ab v1 --device cuda",
        1,
        &["first has regressed", "second is within budget", "3 rounds"],
    );
    team.run("cargo-kernelgate ab main v1 --device cuda -f first --json", 0, &["\"ruling\": \"faster\""]);
    team.run("cargo-kernelgate ab v1 --device emulator", 2, &["not run: ab needs a GPU"]);

    team.write(".config/kernelgate.toml", "[perf]\nadvisory = ['X2']");
    team.edit("kernels/first.cu", "micros=105", "micros=120");
    team.run(&format!("SCRIPTED_MODEL='Scripted X2' {TIMED}"), 0, &["warning: first has regressed"]);
    team.run(TIMED, 1, &["first has regressed"]);
}

fn a_new_architecture_starts_from_the_accepted_code(team: &Team) {
    team.branch("drift");
    team.edit("kernels/first.cu", "micros=105", "micros=106");
    team.commit("Lose a little, within the budget");
    team.run(&format!("{CHANGED} --record --arch sm_80 && cargo-kernelgate review --list"), 0, &["filled in from"]);
    team.run("cargo-kernelgate accept --reason 'A new GPU'", 0, &["2 accepted"]);
    let listed =
        team.run(&format!("{CHANGED} --arch sm_80"), 0, &["first::perf::n=1001\n  twice: machine code changed"]);
    assert!(!listed.contains("second"), "{listed}");
    team.run(
        &format!("{CHANGED} --base HEAD --audit"),
        0,
        &["new baseline of first::perf::n=1001 for sm_80", "0 refused"],
    );
}
