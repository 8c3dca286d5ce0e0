//! `--nsys`, `--ncu` and `--import`, with one script in the place of both tools.

use super::*;
use std::{fs, os::unix::fs::PermissionsExt};

/// Like the real nsys, it gives its program no standard input, and ends well even if it wrote nothing.
const MOCK: &str = r#"#!/bin/sh
tool=${0##*/}
[ "$1" != --import ] || exec cat "$MOCK_FOLDER/raw.csv"
echo "$@" >"$MOCK_FOLDER/$tool.arguments"
case $MOCK in
    refuses) echo '==ERROR== ERR_NVGPUCTRPERM - no permission' && exit 1 ;;
    hangs) exec sleep 60 ;;
esac
while [ $# -gt 2 ]; do
    case $1 in
        --output=*) report=${1#--output=}.sqlite ;;
        --export) report=$2.ncu-rep ;;
    esac
    shift
done
NVTX_INJECTION64_PATH=$MOCK_FOLDER/nvtx.so MODELLED_CHATTY=1 "$@" </dev/null >"$MOCK_FOLDER/$tool.saw"
[ "$MOCK" = forgets ] || cp "$MOCK_FOLDER/export.sqlite" "$report"
"#;

fn package() -> Folder {
    let folder = modelled::package();
    for tool in ["toolkit/nsight-compute-2025.1/ncu", "toolkit/nsight-systems-2025.1/bin/nsys"] {
        folder.write(tool, MOCK);
        fs::set_permissions(folder.path(tool), fs::Permissions::from_mode(0o755)).unwrap();
    }
    folder.write("raw.csv", include_str!("raw.csv"));
    let export = rusqlite::Connection::open(folder.path("export.sqlite")).unwrap();
    export.execute_batch(concat!("BEGIN;", include_str!("export.sql"), "COMMIT")).unwrap();
    folder
}

/// The stand-ins are in a toolkit, and `PATH` has no real tool.
fn wrapped(folder: &Folder, arguments: &str, behaviour: &str) -> Command {
    let path = std::env::var_os("PATH").unwrap();
    let others = std::env::split_paths(&path).filter(|it| !it.join("ncu").exists() && !it.join("nsys").exists());
    let mut command = profile(folder, &format!("--op staged {arguments}"));
    command.env("PATH", std::env::join_paths(others).unwrap()).env("CUDA_HOME", folder.path("toolkit"));
    command.env("MOCK", behaviour).env("MOCK_FOLDER", folder.path(""));
    command
}

#[test]
fn the_tools_see_only_the_steps_between_start_and_stop_each_in_its_ranges() {
    let folder = package();
    folder.write("nvtx.c", include_str!("nvtx.c"));
    expect(
        Command::new("cc").args(["-shared", "-fPIC", "-o", "nvtx.so", "nvtx.c"]).current_dir(folder.path("")),
        0,
        &[],
    );
    let flags = "--steps 1 --warmup 1 --nsys --ncu --kernel-name regex:^tw --launch-skip 2 --launch-count 5";
    let page = expect(&mut wrapped(&folder, flags, ""), 0, &[]);
    insta::assert_snapshot!(steady(&page));

    let saw = |tool: &str| {
        let lines = folder.read(&format!("{tool}.saw"));
        lines.lines().filter_map(|line| line.strip_prefix("@ ")).collect::<Vec<_>>().join(", ")
    };
    let expected = |restore: &str| {
        format!(
            "restore and evict, restore and evict, push kernelgate profile, profiler on, {restore}, \
             push kernelgate step, push memset, pop, push sweep, pop, push solve, pop, push sweep, pop, pop, \
             profiler off, pop"
        )
    };
    assert_eq!((saw("nsys"), saw("ncu")), (expected("restore and evict"), expected("restore")));
    assert!(folder.read("nsys.arguments").contains("--capture-range=cudaProfilerApi"));
    for flags in ["--profile-from-start off --clock-control none", "=regex:^tw --launch-skip 2 --launch-count 5"] {
        assert!(folder.read("ncu.arguments").contains(flags), "{flags}");
    }
}

#[test]
fn a_tool_that_is_missing_or_fails_leaves_a_gap_and_no_earlier_report() {
    let folder = package();
    let kept = |all: &Value| fs::read_dir(all["folder"].as_str().unwrap()).unwrap().count();
    assert_eq!(kept(&printed(&mut wrapped(&folder, "--nsys --ncu", ""), 0)), 4);
    let gaps = |command: &mut Command, phrases: [&str; 2]| {
        let all = printed(command, 0);
        let profile = &all["profiles"][0];
        assert_eq!((column(&profile["gaps"], "source"), kept(&all)), (json!(["nsys", "ncu"]), 2));
        assert!(profile["breakdown"].is_object() && profile["nsys"].is_null() && profile["ncu"].is_null());
        (0..2).for_each(|at| assert!(profile["gaps"][at].to_string().contains(phrases[at]), "{}", profile["gaps"]));
    };
    gaps(&mut wrapped(&folder, "--nsys --ncu", "forgets"), ["wrote no export", "wrote no report"]);
    gaps(&mut wrapped(&folder, "--nsys --ncu", "refuses"), ["did not run the steps", "performance counters"]);
    gaps(&mut wrapped(&folder, "--nsys --ncu --tool-seconds 1", "hangs"), ["still running"; 2]);
    let absent = [("KERNELGATE_NSYS", folder.path("absent")), ("KERNELGATE_NCU", folder.path("raw.csv"))];
    gaps(wrapped(&folder, "--nsys --ncu", "").envs(absent), ["install Nsight Systems", "which is no program"]);
}

#[test]
fn an_export_is_summarised_with_no_gpu_and_no_tool() {
    let folder = package();
    let import = |arguments: &str| folder.command(&format!("profile --import {arguments}"));
    expect(&mut import("export.sqlite"), 0, &["export.sqlite (Made-up GPU)", "2 ranges", "scale<float> (50.0 %)"]);
    expect(&mut import("export.sqlite --range solve"), 0, &["1 range named `solve`"]);
    expect(&mut import("export.sqlite --range other"), 2, &["no NVTX range \"other\""]);
    let clean = printed(&mut import("raw.csv"), 0)["profiles"][0]["ncu"].clone();
    assert_eq!(column(&clean["kernels"], "dram_throughput"), json!([61.5, 1.0]));
    let windows = format!("\u{feff}{}", folder.read("raw.csv").replace('\n', "\r\n"));
    folder.write("Größe.CSV", windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(printed(&mut import("Größe.CSV"), 0)["profiles"][0]["ncu"], clean);
    expect(&mut import("twice.cu"), 2, &["twice.cu", "next: give a .sqlite"]);
    expect(&mut import("absent.csv"), 2, &["cannot read absent.csv"]);
    expect(&mut import("raw.csv --op staged"), 2, &["cannot be used with"]);
}
