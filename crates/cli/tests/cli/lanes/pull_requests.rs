//! Pull requests, through the scripts that CI runs.

use super::Team;

const CPU: &str = "ci/lanes/cpu --base main";
const GATE: &str = "ci/lanes/summary";

#[test]
fn the_lanes_pass_a_good_pull_request_and_stop_the_others() {
    let team = Team::new("lanes");
    // Compressing the tools would take most of a lane's time.
    team.mock("xz", "cat \"${@: -1}\"");
    team.edit(
        "Cargo.toml",
        "harness = false\n",
        "harness = false\nrequired-features = ['gpu']\n[features]\ngpu = []\n",
    );
    team.commit("Put the suite behind a feature");
    good(&team);
    wrong(&team);
    slow_and_then_proposed(&team);
    loosened(&team);
}

fn good(team: &Team) {
    team.branch("good");
    team.edit("kernels/first.cu", "micros=100", "micros=101");
    team.edit("kernels/second.cu", "// Doubles x.", "// Doubles\n// each x.");
    team.commit("Tune the first kernel");
    team.run(CPU, 0, &["3 of 6 tests changed", "machine code changed", "needs-gpu=true"]);
    team.run(GATE, 1, &["lane gpu is missing", "for a fork once a maintainer has approved"]);
    team.run("ci/lanes/gpu --shard 1/2 --cards 2", 0, &[]);
    team.run(GATE, 1, &["lane gpu is missing shard hash:2/4 and hash:4/4"]);
    team.run("ci/lanes/gpu --shard 2/2", 0, &[]);
    team.run("cp -r target/lanes/pack target/foreign && echo 'exit 1' >target/foreign/cargo-nextest.xz", 0, &[]);
    team.run("ci/gpu --pack target/foreign", 2, &["the packed cargo-nextest does not start here"]);
    let page = team.run(GATE, 0, &["kernelgate: passed", "9 passed", "Scripted X1 | within budget |", "101.0 µs"]);
    assert!(!page.contains("second"), "{page}");
    assert!(team.read("target/lanes/report/bencher.json").contains("lanes::first::perf::n=1001 on Scripted X1"));

    team.mock("gh", "echo \"$@\" >>target/gh.log; [[ $2 != --paginate ]] || cat target/comments");
    team.run("touch target/comments && ci/lanes/comment 7 && echo 42 >target/comments && ci/lanes/comment 7", 0, &[]);
    team.run("cat target/gh.log", 0, &["POST repos/{owner}/{repo}/issues/7/comments", "PATCH", "issues/comments/42"]);
}

fn wrong(team: &Team) {
    team.branch("wrong");
    team.edit("kernels/first.cu", "if (i < n)", "if (i <= n)");
    team.write(".config/nextest.toml", "[profile.default]\ndefault-filter = 'not test(first)'\n");
    team.commit("Run one further, and hide it");
    team.run(CPU, 1, &["out of bounds"]);
    team.run(&format!("GITHUB_ACTIONS=true {GATE}"), 1, &["::error file=kernels/first.cu,line=5,", "### Failed"]);
}

fn slow_and_then_proposed(team: &Team) {
    team.branch("slow");
    team.edit("kernels/first.cu", "micros=100", "micros=108");
    team.commit("Handle more cases");
    team.mock("sbatch", "cat >target/job; for i in 1 2; do SLURM_ARRAY_TASK_ID=$i bash target/job || true; done");
    team.run("CUDA_VISIBLE_DEVICES=0 ci/recipes/slurm 2 main", 1, &["first has regressed", "| regressed |"]);

    team.run(
        "git clean -qfdx golden && git init -q --bare target/origin && git remote add origin target/origin",
        0,
        &[],
    );
    team.run("ci/lanes/propose 'More cases cost 8 %'", 0, &["1 accepted"]);
    team.run(
        "git -C target/origin log --all --stat -1; cat target/gh.log",
        0,
        &["More cases", "baseline.snap", "pr create"],
    );
    let audit = "cargo-kernelgate changed --base main --audit";
    team.run(audit, 0, &["baseline of first::perf::n=1001 for sm_90", "reason: More cases cost 8 %", "0 refused"]);

    // A slow baseline would make room for whatever comes later.
    team.edit("kernels/first.cu", "micros=108", "micros=100");
    team.run(audit, 1, &["REFUSED: its code is not what the tree compiles to"]);
}

fn loosened(team: &Team) {
    team.branch("loose");
    team.edit("kernels/first.cu", "micros=100", "micros=108");
    team.edit("tests/kernels/first.rs", "percent(2.0)", "percent(10.0)");
    team.edit("tests/kernels/first.rs", ".golden(\"n=5\")", "");
    team.commit("Tidy up");
    team.run(CPU, 1, &["2 of 5 tests changed", "2 refused"]);
    team.run("ci/lanes/gpu", 0, &[]);
    team.run(GATE, 1, &["budget: 2 % -&gt; 10 % | **Refused:**", "the test is removed | **Refused:**"]);

    team.commit("Explain\n\nKernelgate-Reason: first: the <new> path is worth it");
    team.run("cargo-kernelgate changed --base main --audit --save-in target/lanes/results/cpu", 0, &["0 refused"]);
    team.run(GATE, 0, &["budget: 2 % -&gt; 10 % | the &lt;new&gt; path is worth it |"]);
}
