use super::*;
use kernelgate_core::base::Digest;
use std::{collections::BTreeSet, os::unix::process::CommandExt};

/// Quick rows: no compiler, and one sample each.
fn quick(cells: usize, name: &str) -> String {
    let shapes = format!("--shapes n=1..={cells} --dtype f32 --batch 1");
    format!("bench twice {shapes} --arm cpu --warmup 0 --repeats 1 --device emulator --campaign {name}")
}

#[track_caller]
fn assert_each_once(folder: &Folder, name: &str, rows: usize) {
    let gists = gists(folder, name);
    assert_eq!((gists.len(), BTreeSet::from_iter(&gists).len()), (rows, rows));
    assert!(gists.iter().all(|gist| gist.ends_with(" timed")), "{gists:?}");
}

fn state(folder: &Folder) -> Value {
    json(folder, "logs")["campaigns"][0]["progress"].clone()
}

/// A run that has two rows, and then waits ten minutes for its third.
fn stuck(folder: &Folder, flags: &str) -> Background {
    let line = format!("bench slow_cpu --arm cpu --shapes n=1,2,2048 --cpu-seconds 900 --campaign a{flags}");
    let run = Background::start(faulty(folder, &line).process_group(0));
    wait_until(|| state(folder)["current"] == "slow_cpu at n=2048");
    run
}

#[test]
fn a_hundred_kills_lose_no_row_and_repeat_none() {
    const CELLS: usize = 80;
    let folder = package();
    let (mut campaign, mut kept, mut kills, mut startup) = (0, String::new(), 0, Duration::ZERO);
    for draw in 0u64.. {
        let (name, started) = (format!("c{campaign}"), Instant::now());
        let mut run = Background::start(&mut command(&folder, &quick(CELLS, &name)));
        let share = (Digest::of(&draw.to_le_bytes()).to_u64() % 1000) as f64 / 1000.0;
        // Most kills fall among the writes, and the others anywhere before them.
        if draw % 4 == 3 {
            std::thread::sleep(startup.mul_f64(share));
        } else {
            wait_until(|| lines(&folder, &name).len() > kept.len() || run.0.try_wait().unwrap().is_some());
            startup = started.elapsed();
            std::thread::sleep(Duration::from_millis(4).mul_f64(share));
        }
        run.0.kill().unwrap();
        kills += usize::from(run.0.wait().unwrap().code().is_none());
        let now = lines(&folder, &name);
        assert!(now.starts_with(&kept), "a row was lost");
        kept = now;
        if kills == 100 || kept.lines().count() >= CELLS {
            super::run(&folder, &quick(CELLS, &name), 0, &[]);
            assert!(lines(&folder, &name).starts_with(&kept));
            assert_each_once(&folder, &name, CELLS);
            (campaign, kept) = (campaign + 1, String::new());
        }
        if kills == 100 {
            break;
        }
    }
}

#[test]
fn a_torn_last_line_is_measured_again() {
    let folder = package();
    run(&folder, &quick(3, "a"), 0, &[]);
    let whole = lines(&folder, "a");
    folder.write(&log("a"), &whole[..whole.len() - 40]);
    assert_eq!(json(&folder, "logs a")["lines"].as_array().unwrap().len(), 2);
    run(&folder, &quick(3, "a"), 0, &["this run added 1"]);
    assert_each_once(&folder, "a", 3);
}

#[test]
fn a_full_disk_ends_the_run_and_spoils_nothing() {
    let folder = package();
    let mut limited = command(&folder, &quick(40, "a"));
    // SAFETY: both calls are safe between fork and exec, and the limit outlives the one that reads it.
    unsafe {
        limited.pre_exec(|| {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 5000, rlim_max: 5000 });
            Ok(())
        });
    }
    expect(&mut limited, 2, &["results.jsonl", "free some space"]);
    assert!((1..40).contains(&rows(&folder, "a").len()) && folder.read(&log("a")).ends_with('\n'));
    assert!(state(&folder)["error"].as_str().unwrap().contains("free some space"));
    run(&folder, "bench --campaign a --device emulator", 0, &["40 timed"]);
    assert_each_once(&folder, "a", 40);
}

#[test]
fn a_second_writer_is_refused_and_a_stop_waits_for_no_row() {
    let folder = package();
    let mut first = stuck(&folder, "");
    run(&folder, "logs", 0, &["running, 2 of 3 rows, about"]);
    for second in ["bench --campaign a", "bench --campaign a --shard 1/2", "logs a --merge-into a"] {
        run(&folder, second, 2, &["running already", "--stop"]);
    }
    run(&folder, "bench --campaign a --stop", 0, &["a: stopped, 2 of 3 rows"]);
    assert_eq!(first.0.wait().unwrap().code(), Some(2));
    run(&folder, "bench --campaign a --stop", 0, &["not running"]);
    assert_each_once(&folder, "a", 2);
}

#[test]
fn a_signal_is_a_stop_and_no_crash() {
    for (signal, ending) in [(libc::SIGINT, "stopped"), (libc::SIGTERM, "stopped"), (libc::SIGKILL, "killed")] {
        let folder = package();
        let mut run = stuck(&folder, "");
        // SAFETY: it touches no memory, and the group is that of our own child.
        unsafe { libc::killpg(run.0.id() as i32, signal) };
        run.0.wait().unwrap();
        assert_eq!(state(&folder)["state"], ending);
        assert_each_once(&folder, "a", 2);
    }
}

#[test]
fn a_run_stopped_before_its_first_row_keeps_its_request() {
    let folder = package();
    crate::modelled::rebuild(&folder, "touch started; while [ -e started ] && [ ! -e go ]; do sleep 0.02; done;");
    let _run = Background::start(&mut command(&folder, &quick(2, "a")));
    wait_until(|| folder.path("started").exists());
    run(&folder, "bench --campaign a --stop", 0, &["a: stopped"]);
    run(&folder, "logs a", 0, &["It has no rows yet"]);
    folder.write("go", "");
    run(&folder, "bench --campaign a --device emulator", 0, &["2 rows: 2 timed"]);
}

#[test]
fn shards_write_to_one_folder_at_once() {
    let folder = package();
    let shard = |index| Background::start(&mut command(&folder, &format!("{} --shard {index}/3", quick(90, "a"))));
    for mut run in [1, 2, 3].map(shard) {
        assert!(run.0.wait().unwrap().success());
    }
    assert_each_once(&folder, "a", 90);
    assert_eq!(manifest(&folder, "a")["requests"].as_array().unwrap().len(), 3);
    assert_eq!(state(&folder)["done"], 90);
}

#[test]
fn the_archive_that_a_killed_run_unpacked_is_cleared_away() {
    let folder = package();
    let own_cache = |mut command: Command| {
        command.env("KERNELGATE_CACHE", folder.path("cache")).env("KERNELGATE_DEVICE", "emulator");
        command
    };
    let marks = || glob::glob(&format!("{}/archives/*/*/in-use", folder.path("cache").display())).unwrap().flatten();
    let line = "bench slow_cpu --arm cpu --shapes n=2048 --cpu-seconds 900";
    let run = Background::start(&mut own_cache(faulty(&folder, line)));
    wait_until(|| state(&folder)["state"] == "running");
    marks().for_each(|mark| std::fs::File::open(mark).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap());
    let left_by_another_command = || {
        expect(&mut own_cache(command(&folder, "bench plane --plan")), 0, &[]);
        marks().count()
    };
    assert_eq!(left_by_another_command(), 1);
    drop(run);
    wait_until(|| left_by_another_command() == 0);
}
