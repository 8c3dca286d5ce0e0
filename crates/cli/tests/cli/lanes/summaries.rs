//! `summary`, on the stored sample of a run's records.

use super::ROOT;
use crate::support::{Folder, expect};

/// A folder that holds the sample under `run`.
fn sample() -> Folder {
    let folder = Folder::with(&[]);
    for entry in std::fs::read_dir(format!("{ROOT}/tests/formats/run-1")).unwrap().flatten() {
        folder.write(&format!("run/{}", entry.file_name().to_string_lossy()), std::fs::read(entry.path()).unwrap());
    }
    folder
}

#[test]
fn a_run_reads_the_same_in_every_format() {
    let folder = sample();
    let files = "--junit junit.xml --bencher bencher.json --benchmark-action action.json";
    let mut outputs = vec![expect(&mut folder.command(&format!("summary run {files}")), 1, &[])];
    outputs.push(expect(&mut folder.command("summary run --annotations"), 1, &[]));
    outputs.extend(["junit.xml", "bencher.json", "action.json"].map(|name| folder.read(name)));
    insta::assert_snapshot!(outputs.join("\n-----\n"));
}

#[test]
fn what_is_missing_or_damaged_never_passes() {
    let folder = sample();
    expect(&mut folder.command("summary absent"), 2, &["absent is not a folder"]);
    expect(&mut folder.command("summary absent --expect gpu"), 1, &["lane gpu is missing"]);
    folder.write("empty/notes.txt", "");
    expect(&mut folder.command("summary empty"), 1, &["no test left a result"]);
    folder.write("run/changed.json", folder.read("run/changed.json").replace("first::check", "third::check"));
    expect(&mut folder.command("summary run"), 1, &["lane gpu did not run third::check, which changed"]);
    let shard = folder.read("run/1-of-1.gpu.hash.shard");
    folder.write("lost/1.shard", &shard);
    expect(&mut folder.command("summary lost"), 1, &["the results of first"]);
    folder.write("lost/1.shard", shard.replace("\"format\": 1", "\"format\": 9"));
    expect(&mut folder.command("summary lost"), 2, &["comes from a newer kernelgate"]);
    folder.write("lost/1.shard", &shard[..40]);
    expect(&mut folder.command("summary lost"), 2, &["1.shard is corrupt"]);
}

#[test]
fn a_record_with_runs_listings_and_sources_opens() {
    let mut summary = Folder::with(&[]).command("summary");
    summary.arg(format!("{ROOT}/tests/formats/run-2")).current_dir("/");
    let said =
        ["kernelgate: failed", "1 failed, 2 out of date, 3 passed and 1 not run", "halve.cu changed after it ran"];
    expect(&mut summary, 1, &[&said[..], &["The last run finished. It started at 20", "UTC, on commit"]].concat());
}
