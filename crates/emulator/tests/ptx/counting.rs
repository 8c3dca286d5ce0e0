//! Counts, against values worked out by hand from CUDA's programming guide, and against ncu's on an H100.

use crate::support::{kernel, module};
use kernelgate_emulator::{
    Access::{self, *},
    BufferId, Counts, Device, FaultKind, Launch,
    Metric::{self, *},
    Module, Options, Pipe, Sampling, Totals,
    texture::{ChannelKind, Image, ImageLayout, Sampler, TexelFormat},
};
use std::collections::BTreeSet;

const BYTES: usize = 1 << 20;
/// Sets `%d0` to the address of the thread's own word of `a`.
const OWN_WORD: &str = "mad.wide.u32 %d0, %i, 4, %a;";

/// A device whose buffers hold zeros, and a launch on them.
fn prepared(blocks: u32, threads: u32) -> (Device, Launch, [BufferId; 2]) {
    let mut device = Device::default();
    let buffers = ["a", "b"].map(|name| device.alloc(name, 4, BYTES).unwrap());
    buffers.iter().for_each(|buffer| device.fill(*buffer, 0, BYTES, 0).unwrap());
    let pass = |launch: Launch, buffer: &BufferId| launch.parameter(device.address(*buffer).to_le_bytes());
    let launch = buffers.iter().fold(Launch::new([blocks, 1, 1], [threads, 1, 1]), pass);
    (device, launch, buffers)
}

fn count(body: &str, blocks: u32, threads: u32, sampling: Sampling) -> Counts {
    let (mut device, launch, _) = prepared(blocks, threads);
    device.count(&kernel(body), &launch, &Options::default(), sampling).unwrap_or_else(|fault| panic!("{fault}"))
}

fn of_one_warp(body: &str) -> Totals {
    count(body, 1, 32, Sampling::Forbidden).totals()
}

fn amounts<const N: usize>(totals: &Totals, access: Access, metrics: [fn(Access) -> Metric; N]) -> [u64; N] {
    metrics.map(|metric| totals[metric(access)])
}

#[test]
fn requests_cost_what_ncu_counted() {
    let rows = include_str!("access_patterns.txt").lines().filter(|line| !line.starts_with('#'));
    let mut checked = 0;
    for row in rows {
        let numbers: Vec<i64> = row.split_whitespace().filter_map(|word| word.parse().ok()).collect();
        let (width, recorded, offsets) = (numbers[0], &numbers[1..4], &numbers[4..]);
        let (kind, registers) = match width {
            2 => ("u16", "%h"),
            4 => ("u32", "%r4"),
            8 => ("v2.u32", "{%r4, %r5}"),
            _ => ("v4.u32", "{%r4, %r5, %r6, %r7}"),
        };
        let body = format!(
            ".reg .b16 %h; .shared .align 128 .b8 s[32768]; {OWN_WORD} ld.global.u32 %r3, [%d0];
             setp.lt.s32 %p0, %r3, 0; @%p0 exit;
             mad.wide.u32 %d1, %r3, 1, %b; ld.global.{kind} {registers}, [%d1];
             mov.u32 %r0, s; add.u32 %r0, %r0, %r3; ld.shared.{kind} {registers}, [%r0];
             mov.u16 %h, 0; mov.u32 %r4, 0; mov.u32 %r5, 0; mov.u32 %r6, 0; mov.u32 %r7, 0;
             bar.warp.sync 0xffffffff; st.shared.{kind} [%r0], {registers};"
        );
        let (mut device, launch, [a, _]) = prepared(1, 32);
        device.write(a, 0, &offsets.iter().flat_map(|at| (*at as i32).to_le_bytes()).collect::<Vec<_>>()).unwrap();
        let totals = device.count(&kernel(&body), &launch, &Options::default(), Sampling::Forbidden).unwrap().totals();
        // The offsets themselves take four sectors.
        let counted =
            [totals[Wavefronts(SharedLoad)], totals[Wavefronts(SharedStore)], totals[Sectors(GlobalLoad)] - 4];
        assert_eq!(counted.map(|amount| amount as i64), recorded, "{row}");
        checked += 1;
    }
    assert!(checked > 100);
}

#[test]
fn scattered_shared_accesses_cost_what_their_busiest_bank_does() {
    let kernel = kernel(&format!(
        ".shared .align 4 .b8 s[32768]; {OWN_WORD} ld.global.u32 %r3, [%d0]; setp.lt.s32 %p0, %r3, 0; @%p0 exit;
         mov.u32 %r0, s; mad.lo.u32 %r0, %r3, 4, %r0; st.shared.u32 [%r0], 0; bar.warp.sync 0xffffffff;
         red.shared.add.u32 [%r0], 1; red.shared.or.b32 [%r0], 2;"
    ));
    let (mut device, launch, [a, _]) = prepared(1, 32);
    let mut state = 1_u32;
    // The spans lie on both sides of the widest that is counted in a table. A negative word leaves its lane idle.
    for span in [2, 40, 256, 1000, 1024, 1100, 8000].repeat(10) {
        let words: [i32; 32] = std::array::from_fn(|lane| {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            if lane > 0 && state >> 29 == 0 { -1 } else { 7 + (state >> 8) as i32 % span }
        });
        device.write(a, 0, words.map(i32::to_le_bytes).as_flattened()).unwrap();
        let totals = device.count(&kernel, &launch, &Options::default(), Sampling::Forbidden).unwrap().totals();
        let in_bank = |bank| words.iter().filter(move |word| **word >= 0 && **word % 32 == bank);
        let distinct = (0..32).map(|bank| in_bank(bank).collect::<BTreeSet<_>>().len()).max().unwrap();
        let lanes = (0..32).map(|bank| in_bank(bank).count()).max().unwrap();
        let equal = words.iter().map(|word| in_bank(word % 32).filter(|other| *other == word).count()).max().unwrap();
        let counted = [Wavefronts(SharedStore), Wavefronts(SharedAtomic), Collisions(SharedAtomic)];
        assert_eq!(counted.map(|it| totals[it] as usize), [distinct, distinct + lanes, 2 * equal], "{words:?}");
    }
}

#[test]
fn sectors_are_set_against_the_least_that_would_do() {
    let strided = |bytes: u32, offset: u32| {
        let totals = of_one_warp(&format!("mad.wide.u32 %d0, %i, {bytes}, %a; ld.global.u32 %r3, [%d0+{offset}];"));
        amounts(&totals, GlobalLoad, [Requests, Sectors, LeastSectors, Wavefronts])
    };
    assert_eq!(strided(4, 0), [1, 4, 4, 1]);
    assert_eq!(strided(4, 4), [1, 5, 4, 2]);
    assert_eq!(strided(8, 0), [1, 8, 4, 2]);
    assert_eq!(strided(4096, 0), [1, 32, 4, 32]);
    assert_eq!(strided(0, 0), [1, 1, 1, 1]);
}

#[test]
fn a_pattern_that_moves_is_looked_at_again() {
    // Of each eight offsets one is aligned, and the others reach into a fifth sector.
    let body = format!(
        "{OWN_WORD} mov.u32 %r4, 0; again: ld.global.u32 %r3, [%d0]; add.u64 %d0, %d0, 4; add.u32 %r4, %r4, 1;
         setp.lt.u32 %p0, %r4, 16; @%p0 bra again;"
    );
    let counts = count(&body, 200, 32, Sampling::Forbidden);
    assert_eq!(counts.totals()[Sectors(GlobalLoad)], 200 * (2 * 4 + 14 * 5));
}

#[test]
fn aligned_shared_loads_are_merged_as_ptxas_merges_them() {
    let loads = |stride: u32, between: &str| {
        let totals = of_one_warp(&format!(
            ".shared .align 16 .b8 s[1024]; mov.u32 %r0, s; mad.lo.u32 %r0, %i, {stride}, %r0;
             ld.shared.u32 %r3, [%r0]; ld.shared.u32 %r4, [%r0+4]; {between}
             ld.shared.u32 %r5, [%r0+8]; ld.shared.u32 %r6, [%r0+12];"
        ));
        amounts(&totals, SharedLoad, [Requests, Wavefronts, LeastWavefronts])
    };
    assert_eq!(loads(16, ""), [1, 4, 4]);
    assert_eq!(loads(20, ""), [4, 4, 4]);
    assert_eq!(loads(16, "bar.sync 0;"), [2, 8, 4]);

    let last_three = of_one_warp(
        ".shared .align 16 .b8 s[16]; ld.shared.u32 %r3, [s+4]; ld.shared.u32 %r4, [s+8]; ld.shared.u32 %r5, [s+12];
         bar.sync 0; st.shared.u32 [s+4], 0; st.shared.u32 [s+8], 0; st.shared.u32 [s+12], 0;",
    );
    assert_eq!([last_three[Requests(SharedLoad)], last_three[Requests(SharedStore)]], [1, 2]);
}

#[test]
fn wmma_reads_shared_memory_as_ldmatrix_does() {
    let wavefronts = |pitch: u32| {
        let load = "wmma.load.a.sync.aligned.row.m16n16k16.shared.f16 {%w0, %w1, %w2, %w3, %w4, %w5, %w6, %w7}";
        let body = format!(".reg .b32 %w<8>; .shared .align 32 .b8 s[2048]; {load}, [s], {pitch};");
        of_one_warp(&body)[Wavefronts(SharedLoad)]
    };
    assert_eq!([16, 32, 40, 48, 64].map(wavefronts), [8, 16, 4, 8, 32]);
}

#[test]
fn local_and_constant_memory_take_a_wavefront_for_each_offset() {
    let local = of_one_warp(
        ".local .align 4 .b8 t[32]; and.b32 %r3, %i, 7; mov.u64 %d0, t; mad.wide.u32 %d1, %r3, 4, %d0;
         st.local.u32 [%d0], %i; st.local.u32 [%d1], %i;",
    );
    assert_eq!(amounts(&local, LocalStore, [Requests, Wavefronts, Sectors]), [2, 1 + 8, 4 + 32]);

    let text = module(
        "and.b32 %r3, %i, 3; mov.u64 %d0, c; mad.wide.u32 %d0, %r3, 4, %d0; ld.const.u32 %r4, [%d0]; ld.const.u32 %r5, [c];",
    );
    let kernel =
        Module::parse(&text.replace(".entry", ".const .align 4 .b8 c[16];\n.entry")).unwrap().kernel("k").unwrap();
    let (mut device, launch, _) = prepared(1, 32);
    let totals = device.count(&kernel, &launch, &Options::default(), Sampling::Forbidden).unwrap().totals();
    assert_eq!(amounts(&totals, ConstantLoad, [Requests, Wavefronts]), [1, 4]);
}

#[test]
fn atomics_count_their_contention() {
    let contended = |address: &str, kind: &str| {
        let totals =
            count(&format!("{address} red.global.add.{kind} [%d0], %r1;"), 8, 32, Sampling::Forbidden).totals();
        [totals[Requests(GlobalAtomic)], totals[Collisions(GlobalAtomic)], totals[ContendedUpdates]]
    };
    assert_eq!(contended("mov.u64 %d0, %a;", "f32"), [8, 8 * 32, 8 * 32]);
    // ptxas adds up a warp's integers first.
    assert_eq!(contended("mov.u64 %d0, %a;", "u32"), [8, 8 * 32, 8]);
    assert_eq!(contended(OWN_WORD, "f32"), [8, 8, 4]);
}

#[test]
fn an_atomic_reads_what_it_updates() {
    let dram =
        |access: &str| of_one_warp(&format!("{OWN_WORD} {access}.u32 [%d0], 1; {access}.u32 [%d0], 1;"))[DramSectors];
    assert_eq!([dram("st.global"), dram("red.global.add")], [4, 8]);
}

#[test]
fn fences_and_sleeps_hold_a_warp_up() {
    let paused = |body: &str| {
        let counts = count(&format!("mul.lo.u32 %r3, %r2, 100; {body}"), 3, 32, Sampling::Forbidden);
        let [fences, slept] = [Fences, SleptNanoseconds].map(|metric| counts.totals()[metric]);
        [fences, slept, counts.mean_latency.cycles as u64 / 100]
    };
    assert_eq!(paused("membar.cta;"), [0, 0, 0]);
    assert_eq!(paused("membar.gl; fence.acq_rel.sys;"), [6, 0, 6]);
    assert_eq!(paused("nanosleep.u32 %r3; nanosleep.u32 900;"), [0, 3 * 4000, 40]);
    // How often a warp backs off says more of the emulator than of the kernel.
    assert_eq!(
        paused("wait: nanosleep.u32 900; ld.volatile.global.u32 %r4, [%a]; setp.ne.u32 %p0, %r4, 0; @%p0 bra wait;")[1],
        0
    );
}

#[test]
fn a_long_block_that_is_not_traced_adds_no_waits_to_other_lines() {
    let body = format!(
        "{OWN_WORD} ld.global.u32 %r4, [%d0]; setp.eq.u32 %p0, %r0, 77; selp.u32 %r3, 5000, 1, %p0;
         again: sub.u32 %r3, %r3, 1; setp.ne.u32 %p0, %r3, 0; @%p0 bra again;"
    );
    let totals = count(&body, 256, 32, Sampling::Forbidden).totals();
    assert_eq!([totals[MemoryWaits], totals[L1Misses]], [256, 4 * 256]);
}

#[test]
fn instructions_are_counted_by_pipe_with_their_lanes_branches_and_barriers() {
    let totals = count(
        ".reg .f64 %f; and.b32 %r3, %i, 3; setp.ne.u32 %p0, %r3, 0; @%p0 bra skip;
         mov.f64 %f, 1.0; fma.rn.f64 %f, %f, %f, %f; add.f64 %f, %f, %f;
         skip: bar.sync 0; ex2.approx.ftz.f32 %r4, %r3; add.f32 %r4, %r4, %r4;",
        3,
        64,
        Sampling::Forbidden,
    )
    .totals();
    let each_warp = |metric| totals[metric] as f64 / 6.0;
    assert_eq!([Pipe::Double, Pipe::Special, Pipe::Float].map(|pipe| each_warp(Operations(pipe))), [2.0, 1.0, 1.0]);
    assert_eq!([Branches, DivergentBranches, Barriers].map(each_warp), [1.0; 3]);
    assert_eq!(32.0 * each_warp(Instructions) - each_warp(ActiveLanes), 2.0 * 24.0);
}

#[test]
fn a_load_waits_for_a_store_that_may_overlap_it() {
    let round_trips = |load: &str| {
        let copy = |at: u32| format!("{load}.u32 %r{}, [%d0+{at}]; st.global.u32 [%d1+{at}], %r{0};", 3 + at / 128);
        let body = format!("{OWN_WORD} mad.wide.u32 %d1, %i, 4, %b; {}", [0, 128, 256].map(copy).join(" "));
        let counts = count(&body, 1, 32, Sampling::Forbidden);
        (counts.mean_latency.round_trips, counts.totals()[MemoryWaits])
    };
    assert_eq!([round_trips("ld.global"), round_trips("ld.global.nc")], [(3.0, 3), (1.0, 1)]);
}

#[test]
fn only_a_read_only_load_is_moved_ahead_of_a_barrier() {
    let round_trips = |load: &str| {
        let stage = |at: u32| {
            format!("add.u64 %d1, %d0, {at}; {load}.u32 %r3, [%d1]; st.shared.u32 [%r4+{at}], %r3; bar.sync 0;")
        };
        let stages = [0, 128, 256].map(stage).join(" ");
        let body =
            format!(".shared .align 4 .b8 s[384]; mov.u32 %r4, s; mad.lo.u32 %r4, %i, 4, %r4; {OWN_WORD} {stages}");
        count(&body, 1, 32, Sampling::Forbidden).mean_latency.round_trips
    };
    assert_eq!([round_trips("ld.global"), round_trips("ld.global.nc")], [3.0, 1.0]);
}

#[test]
fn a_texture_fetch_counts_its_texels_as_traffic() {
    let fetched = |stride: u32| {
        let (mut device, mut launch, [_, buffer]) = prepared(1, 32);
        let format = TexelFormat { kind: ChannelKind::Unsigned, bits: 32, channels: 1 };
        let image = Image { buffer, offset: 0, format, layout: ImageLayout::Linear { width: 4096 } };
        launch.parameters[1] = device.create_texture(image, Sampler::default()).unwrap().to_le_bytes().into();
        let body = format!(
            "mul.lo.u32 %r3, %i, {stride}; tex.1d.v4.u32.s32 {{%r4, %r5, %r6, %r7}}, [%b, {{%r3}}];
             {OWN_WORD} st.global.u32 [%d0], %r4;"
        );
        let counts = device.count(&kernel(&body), &launch, &Options::default(), Sampling::Forbidden).unwrap();
        assert_eq!(counts.mean_latency.round_trips, 1.0);
        [Requests(TextureLoad), Sectors(TextureLoad), L1Misses, DramSectors].map(|metric| counts.totals()[metric])
    };
    // The store adds four sectors of DRAM.
    assert_eq!([fetched(1), fetched(16)], [[1, 4, 4, 4 + 4], [1, 32, 32, 64 + 4]]);
}

#[test]
fn what_blocks_share_comes_from_dram_once() {
    let totals = count(
        "mad.wide.u32 %d0, %r2, 4, %a; ld.global.u32 %r3, [%d0]; ld.global.u32 %r4, [%d0];",
        100,
        64,
        Sampling::Forbidden,
    )
    .totals();
    assert_eq!([Sectors(GlobalLoad), L1Misses, DramSectors].map(|metric| totals[metric]), [1600, 800, 8]);
}

#[test]
fn a_bulk_copy_counts_its_bytes_as_traffic() {
    let totals = count(
        ".shared .align 128 .b8 s[4096]; .shared .align 8 .b64 full; setp.ne.u32 %p0, %r2, 0; @%p0 exit;
         mad.wide.u32 %d0, %r0, 4096, %a; mad.wide.u32 %d1, %r0, 4096, %b;
         mbarrier.init.shared.b64 [full], 1; fence.proxy.async; mbarrier.arrive.expect_tx.shared.b64 _, [full], 4096;
         cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [s], [%d0], 4096, [full];
         wait: mbarrier.try_wait.parity.shared.b64 %p1, [full], 0; @!%p1 bra wait;
         cp.async.bulk.global.shared::cta.bulk_group [%d1], [s], 2048;
         cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;",
        10,
        32,
        Sampling::Forbidden,
    )
    .totals();
    assert_eq!(amounts(&totals, BulkLoad, [Requests, Bytes, Sectors, Wavefronts]), [10, 40960, 1280, 320]);
    assert_eq!([totals[Sectors(BulkStore)], totals[DramSectors]], [640, 1280 + 640]);
}

/// Block `n` loops `1 + n % 7` times, and then stores.
fn uneven() -> String {
    format!(
        "rem.u32 %r3, %r0, 7; again: mad.wide.u32 %d1, %r3, 4096, %b; ld.global.u32 %r4, [%d1];
         setp.ne.u32 %p0, %r3, 0; sub.u32 %r3, %r3, 1; @%p0 bra again; {OWN_WORD} st.global.u32 [%d0], %r4;"
    )
}

#[test]
fn counts_do_not_depend_on_the_number_of_cores() {
    let on = |threads| {
        let (mut device, launch, _) = prepared(700, 64);
        device
            .count(&kernel(&uneven()), &launch, &Options { threads, ..Options::default() }, Sampling::Allowed)
            .unwrap()
    };
    assert_eq!([on(2), on(5)], [on(1), on(1)]);
    assert_eq!(on(1).totals()[Requests(GlobalLoad)], 2 * 100 * (1..=7).sum::<u64>());
}

#[test]
fn a_large_launch_is_sampled_and_leaves_its_results_undefined() {
    let body = "and.b32 %r3, %i, 0xffff; mad.wide.u32 %d0, %r3, 4, %a; mad.wide.u32 %d1, %r3, 4, %b;
                ld.global.u32 %r4, [%d1]; st.global.u32 [%d0], %r4;";
    let (mut device, launch, [a, b]) = prepared(1 << 20, 32);
    let counts = device.count(&kernel(body), &launch, &Options::default(), Sampling::Allowed).unwrap();
    assert!(counts.counted_blocks < 100 && counts.sampling_error == 0.0, "{counts:?}");
    assert_eq!(counts.totals()[Sectors(GlobalStore)], 4 << 20);
    assert_eq!([a, b].map(|buffer| device.defined(buffer).contains(&true)), [false, true]);
}

#[test]
fn blocks_that_take_work_from_a_queue_are_never_sampled() {
    let (mut device, launch, _) = prepared(1 << 30, 32);
    let (kernel, options) = (
        kernel("atom.global.add.u32 %r3, [%a], 1; setp.eq.u32 %p0, %r3, 0; @%p0 exit;"),
        Options { work_limit: 100_000, ..Options::default() },
    );
    let fault = device.count(&kernel, &launch, &options, Sampling::Allowed).unwrap_err();
    assert!(matches!(fault.kind, FaultKind::TooLarge { .. }), "{fault}");
}
