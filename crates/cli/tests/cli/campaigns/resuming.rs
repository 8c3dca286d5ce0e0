use super::*;
use crate::modelled::rebuild;

const SMALL: &str = "bench plane --preset smoke --arm resident --campaign a";
const WIDER: &str = "bench plane --arm resident --campaign a";

#[test]
fn a_wider_request_extends_and_a_bare_one_resumes_them_all() {
    let folder = package();
    run(&folder, SMALL, 0, &["this run added 1"]);
    run(&folder, &format!("{WIDER} --plan"), 0, &["3 rows, of which the campaign has 1"]);
    run(&folder, WIDER, 0, &["this run added 2"]);
    run(&folder, "bench unverified --arm graph --campaign a", 0, &["this run added 2"]);
    let whole = lines(&folder, "a");
    run(&folder, "bench --campaign a", 0, &["5 timed", "this run added 0"]);
    assert_eq!(lines(&folder, "a"), whole);
    folder.write(&log("a"), whole.split_inclusive('\n').skip(1).take(3).collect::<String>());
    run(&folder, "bench --campaign a", 0, &["5 timed", "this run added 2"]);
    run(&folder, &format!("{SMALL} --repeats 4"), 0, &["this run added 1"]);
    run(&folder, SMALL, 0, &["this run added 0"]);
}

#[test]
fn a_cell_that_cannot_go_on_on_its_gpu_starts_again() {
    let folder = package();
    run(&folder, SMALL, 0, &[]);
    run(&folder, "bench plane --preset smoke --arm graph --campaign a --gpu 1", 0, &["this run added 2"]);
    let table = json(&folder, "logs a");
    assert_eq!(table["lines"][0]["card"], table["lines"][1]["card"]);
}

#[test]
fn builds_are_mixed_only_when_asked() {
    type Change = fn(&Folder, &mut Command);
    let changes: [(Change, &str); 4] = [
        (|folder, _| rebuild(folder, "MODELLED_SLOWER=2"), "the test binary of plane has changed"),
        (|folder, _| folder.write("twice.cu", folder.read("twice.cu") + "\n"), "the kernel files of plane"),
        (|folder, _| folder.write(".config/kernelgate.toml", "[perf]\ncache = 'warm'"), "with a cold cache"),
        (|_, command| _ = command.env("MODELLED_NAME", "X2"), "this run has Modelled X2"),
    ];
    for (change, named) in changes {
        let folder = package();
        run(&folder, SMALL, 0, &[]);
        let mut other_op = command(&folder, "bench unverified --preset smoke --arm resident --campaign a");
        change(&folder, &mut other_op);
        expect(&mut other_op, 2, &[named, "--mix"]);
        assert_eq!((rows(&folder, "a").len(), manifest(&folder, "a")["requests"].as_array().unwrap().len()), (1, 1));
        run(&folder, "logs", 0, &["finished"]);
        expect(other_op.arg("--mix"), 0, &["warning: this campaign mixes", "this run added 1"]);
    }
}

#[test]
fn shards_divide_the_cells_and_their_logs_merge() {
    let folder = package();
    let shard =
        |index, name| format!("bench unverified --shapes n=1..=9 --arm resident --shard {index}/2 --campaign {name}");
    run(&folder, &shard(1, "a"), 0, &[]);
    run(&folder, &shard(2, "b"), 0, &[]);
    assert!(!rows(&folder, "a").is_empty() && !rows(&folder, "b").is_empty());
    run(&folder, "bench --campaign a", 0, &["this run added 0"]);
    run(&folder, "logs a b --merge-into all", 0, &["added 9 rows"]);
    run(&folder, "logs b --merge-into all", 0, &["added 0 rows"]);
    run(&folder, "bench --campaign all", 0, &["9 timed", "this run added 0", "% copy"]);
    folder.write("joined.jsonl", lines(&folder, "a") + &lines(&folder, "b"));
    assert_eq!(json(&folder, "logs joined.jsonl")["lines"].as_array().unwrap().len(), 9);
    rebuild(&folder, "MODELLED_SLOWER=2");
    run(&folder, &shard(2, "c"), 0, &[]);
    run(&folder, "logs a c --merge-into bad", 2, &["different test binaries", "--mix"]);
    assert!(!folder.path(".kernelgate/campaigns/bad").exists());
}

#[test]
fn a_kernel_edited_during_a_run_is_not_filed_under_the_old_one() {
    let folder = package();
    let original = folder.read("twice.cu");
    let mut sweep = command(&folder, "bench unverified --shapes n=1..=20 --arm resident --isolate --campaign a");
    let mut running = Background::start(sweep.env("MODELLED_DELAY_MS", "200"));
    wait_until(|| !rows(&folder, "a").is_empty());
    folder.write("twice.cu", original.replace("slower=1.00", "slower=9.00"));
    assert_eq!(running.0.wait().unwrap().code(), Some(2));
    assert!(rows(&folder, "a").iter().all(|row| row["reading"]["timed"]["time"].as_f64().unwrap() < 3.0));
    run(&folder, "logs --json", 0, &["the kernel files of unverified changed during the run"]);
    folder.write("twice.cu", original);
    run(&folder, "bench --campaign a", 0, &["20 timed"]);
}

#[test]
fn rows_of_several_steps_are_marked_and_never_stand_for_rows_of_one() {
    let folder = package();
    run(&folder, &format!("{SMALL} --steps 10"), 0, &["10 steps a sample"]);
    assert!(!run(&folder, "bench plane --preset smoke --arm cpu --campaign a", 0, &[]).contains("vs CPU"));
    assert!(!run(&folder, SMALL, 0, &["this run added 1", "vs CPU"]).contains("steps a sample"));
}

#[test]
fn a_wrong_row_is_retried_only_once_its_code_has_changed() {
    let folder = package();
    let retry = "bench wrong --shapes n=2048 --arm resident --campaign a --retry --mix";
    expect(&mut faulty(&folder, retry), 1, &["this run added 1"]);
    expect(&mut faulty(&folder, retry), 1, &["this run added 0"]);
    folder.write("twice.cu", folder.read("twice.cu") + "\n");
    expect(&mut faulty(&folder, retry), 1, &["this run added 1"]);
}

#[test]
fn a_refused_run_leaves_the_gpus_that_a_resume_uses() {
    let folder = package();
    run(&folder, &format!("{WIDER} --gpu 1"), 0, &["this run added 3"]);
    folder.write(&log("a"), lines(&folder, "a").split_inclusive('\n').next().unwrap());
    run(&folder, "bench absent --campaign a --gpu 0", 2, &["absent"]);
    run(&folder, &format!("{WIDER} --gpu 7"), 2, &[]);
    run(&folder, "bench --campaign a --gpu 7", 2, &[]);
    run(&folder, "bench --campaign a", 0, &["resuming on GPU 1", "this run added 2"]);
    assert!(rows(&folder, "a").iter().all(|row| row["card"].as_str().unwrap().ends_with(":1")));
}

#[test]
fn a_campaign_is_finished_only_when_all_its_requests_are() {
    let folder = package();
    run(&folder, WIDER, 0, &["this run added 3"]);
    folder.write(&log("a"), lines(&folder, "a").split_inclusive('\n').next().unwrap());
    let other = "bench unverified --arm graph --campaign a";
    run(&folder, other, 0, &["this run added 2", "still lacks 2 rows", "bench --campaign a`"]);
    run(&folder, "logs", 0, &["stopped, 3 of 5 rows"]);
    run(&folder, "bench --campaign a", 0, &["this run added 2"]);
    assert!(!run(&folder, other, 0, &["this run added 0"]).contains("lacks"));
    run(&folder, "logs", 0, &["finished"]);
}
