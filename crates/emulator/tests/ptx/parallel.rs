//! Blocks that pass data to each other run on several host threads, and end just as they do on one.

use kernelgate_emulator::BufferRole::{Result as Output, Scratch};
use kernelgate_emulator::{Device, Kernel, Options, Schedule, Stats};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{RngSeed, TestRunner};

use crate::support::{kernel, run};

const BLOCKS: u32 = 24;
const THREADS: u32 = 64;

/// `a` holds data and `b` flags, a word for each block at `%d0` and `%d1`. `%p0` is a block's first thread, `%p1` that
/// of any block but the first, and `%p2` that of the last. `%r4` is the value that a thread passes on.
const PROLOGUE: &str = "mad.wide.u32 %d0, %r0, 4, %a; mad.wide.u32 %d1, %r0, 4, %b; add.u32 %r4, %r0, 1;
    setp.eq.u32 %p0, %r2, 0; setp.ne.and.u32 %p1, %r0, 0, %p0; setp.eq.and.u32 %p2, %r0, 23, %p0; mov.u32 %r5, 0;";

const WRITE_OWN: &str = "@%p0 st.global.u32 [%d0+4], %r4;";
const FENCE: &str = "membar.gl;";
const SET_FLAG: &str = "@%p0 st.volatile.global.u32 [%d1+4], 1;";
const AWAIT_PREVIOUS: &str =
    "{ @!%p1 bra done; wait: ld.volatile.global.u32 %r6, [%d1]; setp.eq.u32 %p3, %r6, 0; @%p3 bra wait; done: }";
const READ_PREVIOUS: &str = "@%p1 ld.global.u32 %r5, [%d0]; add.u32 %r4, %r4, %r5;";
const TICKET: &str = "@%p0 atom.global.add.u32 %r5, [%b+256], 1; mad.lo.u32 %r4, %r4, 3, %r5;";
const READ_COMMON: &str = "@%p0 ld.global.u32 %r5, [%a+256]; add.u32 %r4, %r4, %r5;";
const LAST_WRITES_COMMON: &str = "@%p2 st.global.u32 [%a+256], %r4;";
const LAST_READS_FIRST: &str = "@%p2 ld.global.u32 %r5, [%a+4]; add.u32 %r4, %r4, %r5;";
const LAST_RESETS_TICKETS: &str = "@%p2 st.global.u32 [%b+256], 0;";

const STATEMENTS: [&str; 17] = [
    WRITE_OWN,
    FENCE,
    FENCE,
    SET_FLAG,
    READ_PREVIOUS,
    TICKET,
    TICKET,
    READ_COMMON,
    LAST_WRITES_COMMON,
    LAST_READS_FIRST,
    LAST_RESETS_TICKETS,
    "bar.sync 0;",
    "red.global.add.f32 [%b+260], 0f3DCCCCCD;",
    "@%p0 ld.volatile.global.u32 %r5, [%d1+8]; add.u32 %r4, %r4, %r5;",
    "@%p0 atom.global.exch.b32 %r5, [%a+260], %r4; add.u32 %r4, %r4, %r5;",
    "@%p2 ld.global.u32 %r5, [%b+256]; add.u32 %r4, %r4, %r5;",
    // The guess of this atomic's buffer is wrong, since it follows the text and not the branch.
    "{ mov.u64 %d2, %b; bra over; mov.u64 %d2, %a; over: @%p0 atom.global.add.u32 %r5, [%d2+264], 1; add.u32 %r4, %r4, %r5; }",
];

/// The statistics and both buffers, or the fault's message.
type Outcome = Result<(Stats, Vec<u8>), String>;

fn kernel_of(statements: &[&str]) -> Kernel {
    kernel(&format!("{PROLOGUE}\n{}\n@%p0 st.global.u32 [%d0+512], %r4;", statements.join("\n")))
}

/// Also gives whether the launch ran in parallel.
fn launch(kernel: &Kernel, schedule: Schedule, threads: usize) -> (Outcome, bool) {
    let mut device = Device::default();
    let [a, b] = ["a", "b"].map(|name| device.alloc(name, 4, 1024).unwrap());
    [a, b].into_iter().for_each(|buffer| device.fill(buffer, 0, 1024, 0).unwrap());
    let options = Options { threads, schedule, step_limit: 100_000, ..Options::default() };
    let ended = run(&mut device, kernel, [BLOCKS, THREADS], [(a, Output), (b, Scratch)], &options);
    let outcome = ended.map(|stats| (stats, [device.read(a), device.read(b)].concat()));
    (outcome.map_err(|fault| fault.to_string()), device.ran_in_parallel())
}

#[test]
fn tickets_chains_and_a_last_block_run_in_parallel() {
    let chain = [AWAIT_PREVIOUS, READ_PREVIOUS, WRITE_OWN, FENCE, SET_FLAG];
    let last_block = [WRITE_OWN, FENCE, TICKET, FENCE, LAST_READS_FIRST, LAST_RESETS_TICKETS];
    for statements in [&[TICKET][..], &chain, &last_block] {
        let kernel = kernel_of(statements);
        let (in_order, was_parallel) = launch(&kernel, Schedule::Forward, 1);
        assert!(in_order.is_ok() && !was_parallel, "{in_order:?}");
        for threads in [2, 3, 8] {
            assert_eq!(launch(&kernel, Schedule::Forward, threads), (in_order.clone(), true), "{statements:?}");
        }
    }
}

#[test]
fn a_missing_fence_and_a_wait_for_a_later_block_end_as_on_one_thread() {
    let unfenced = kernel_of(&[AWAIT_PREVIOUS, READ_PREVIOUS, WRITE_OWN, SET_FLAG]);
    let (fault, _) = launch(&unfenced, Schedule::Forward, 1);
    assert!(fault.as_ref().is_err_and(|message| message.starts_with("race on a[1]")), "{fault:?}");
    assert_eq!(launch(&unfenced, Schedule::Forward, 4), (fault, false));

    let chain = kernel_of(&[AWAIT_PREVIOUS, READ_PREVIOUS, WRITE_OWN, FENCE, SET_FLAG]);
    let (reversed, _) = launch(&chain, Schedule::Reversed, 1);
    assert!(reversed.is_ok(), "{reversed:?}");
    assert_eq!(launch(&chain, Schedule::Reversed, 4), (reversed, false));
}

#[test]
fn drawn_kernels_end_alike_on_any_number_of_threads() {
    let config = ProptestConfig { rng_seed: RngSeed::Fixed(20), failure_persistence: None, ..Default::default() };
    let some = || prop::collection::vec(select(&STATEMENTS[..]), 0..4);
    let chained = (some(), some(), some()).prop_map(|(before, during, after)| {
        [&before[..], &[AWAIT_PREVIOUS], &during, &[FENCE, SET_FLAG], &after].concat()
    });
    let kernels = prop_oneof![chained, prop::collection::vec(select(&STATEMENTS[..]), 1..8)];
    let [in_parallel, faulty] = [(); 2].map(|()| std::cell::Cell::new(0));
    let outcome = TestRunner::new(config).run(&(kernels, any::<bool>()), |(statements, is_reversed)| {
        let (kernel, schedule) =
            (kernel_of(&statements), if is_reversed { Schedule::Reversed } else { Schedule::Forward });
        let (in_order, _) = launch(&kernel, schedule, 1);
        faulty.set(faulty.get() + u32::from(in_order.is_err()));
        for threads in [2, 5] {
            let (outcome, was_parallel) = launch(&kernel, schedule, threads);
            prop_assert_eq!(&outcome, &in_order);
            in_parallel.set(in_parallel.get() + u32::from(was_parallel));
        }
        Ok(())
    });
    outcome.unwrap_or_else(|error| panic!("{error}"));
    assert!(in_parallel.get() > 50 && faulty.get() > 25, "{in_parallel:?} ran in parallel, and {faulty:?} were faulty");
}

/// Only each block's first thread goes on. `%d2` points into `a`, to one place if `STRIDE` is 0. `tile` holds ones.
const AT_A_WORD: &str = ".shared .align 128 .b8 tile[16]; @!%p0 bra over; st.shared.v4.u32 [tile], {1, 1, 1, 1};
    fence.proxy.async; mad.wide.u32 %d2, %r0, STRIDE, %a;";

const ACCESSES: [&str; 11] = [
    "ld.global.u32 %r4, [%d2];",
    "ld.volatile.global.u32 %r4, [%d2];",
    "st.global.u32 [%d2], 0;",
    "st.global.v4.u32 [%d2], {1, 1, 1, 1};",
    "st.volatile.global.u32 [%d2], 0;",
    "red.global.add.u32 [%d2], 3;",
    "red.global.add.v2.f32 [%d2], {0f3F800000, 0f40000000};",
    "red.global.add.noftz.f16x2 [%d2], %r4;",
    "{ .reg .b128 %q; mov.b128 %q, {%a, %a}; atom.global.exch.b128 %q, [%d2], %q; }",
    "cp.async.bulk.global.shared::cta.bulk_group [%d2], [tile], 16; FINISH",
    "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%d2], [tile], 16; FINISH",
];

#[test]
fn each_pair_of_accesses_ends_alike_on_any_number_of_threads() {
    let (mut in_parallel, mut faulty) = (0, 0);
    let pairs = ACCESSES.into_iter().flat_map(|first| ACCESSES.into_iter().chain([""]).map(move |next| (first, next)));
    for ((first, next), stride) in pairs.flat_map(|pair| [(pair, "0"), (pair, "16")]) {
        let body = format!("{} {first} fence.proxy.async; {next} over:", AT_A_WORD.replace("STRIDE", stride));
        let kernel = kernel_of(&[&body.replace("FINISH", "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;")]);
        let [(in_order, _), (outcome, was_parallel)] =
            [1, 2].map(|threads| launch(&kernel, Schedule::Forward, threads));
        assert_eq!(outcome, in_order, "{body}");
        (in_parallel, faulty) = (in_parallel + u32::from(was_parallel), faulty + u32::from(in_order.is_err()));
    }
    assert!(in_parallel > 50 && faulty > 25, "{in_parallel} ran in parallel, and {faulty} were faulty");
}
