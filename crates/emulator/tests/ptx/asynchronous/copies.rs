//! Bulk copies: their waits, their proxy fences and their counts of bytes. `tests/copies` holds their data to a GPU's.

use kernelgate_emulator::{BufferRole, Device, LoadError, Module, Options, Schedule, TensorElement, TensorMap};
use proptest::prelude::*;

use super::twins;
use crate::support::{module, run};

const START: &str = "INIT [full], 1; INIT [empty], 64; bar.sync 0;";
const FINISH: &str = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;";

#[test]
fn a_load_is_read_only_after_a_wait() {
    let read = |between: &str| {
        format!(
            "{START} EXPECT [full], 256;
             LOAD [tile], [%a], 256, [full]; // !
             {between}
             ld.shared.u32 %v, [%own]; // !
             USE; WAIT( %done, [full], 0)!"
        )
    };
    let ignored =
        "bar.sync 0; <{ .reg .pred p; mbarrier.test_wait.shared.b64.parity p, [full], 0; }|WAIT( %done, [full], 0)!>";
    for between in [
        ignored,
        "<bar.sync 0;|WAIT( %done, [full], 0)!>",
        "@!%producer bra on; WAIT( %done, [full], 0)! on: <|bar.sync 0;>",
    ] {
        twins(&read(between)).gives(0..64).fails("missing wait: tile[", "mbarrier.try_wait");
    }
    twins(&read("WAIT(<.relaxed.cta|> %done, [full], 0)!")).fails("missing wait", "drop .relaxed");
}

#[test]
fn one_lanes_wait_is_not_its_warps() {
    twins(&format!(
        "{START} @!%producer ret; EXPECT [full], 128;
         LOAD [tile], [%a], 128, [full]; // !
         @!%first bra on; WAIT( %done, [full], 0)! on: <|bar.warp.sync -1;>
         ld.shared.u32 %v, [%own]; // !
         USE;"
    ))
    .gives(0..32)
    .fails("missing wait: tile[1]", "__syncwarp()");
    twins(
        "@!%producer ret; st.shared.u32 [%own], %v; fence.proxy.async; bar.warp.sync -1;
         STORE [%b], [tile], 128; // !
         cp.async.bulk.commit_group; @%first cp.async.bulk.wait_group.read 0; <|bar.warp.sync -1;>
         st.shared.u32 [%own], 0; // !",
    )
    .fails("overwritten in flight: tile[1]", "__syncwarp()");
    twins(&format!(
        "{START} EXPECT [full], 256; LOAD [tile], [%a], 256, [full];
         @%first bra alone; WAIT( %done, [full], 0)! bra on; alone: WAIT( %done, [full], 0)!
         on: ld.shared.u32 %v, [%own]; USE;"
    ))
    .gives(0..64);
}

/// The reader runs first and finds nothing written, but the cause is still the wait.
#[test]
fn a_read_that_comes_before_its_copy_names_the_copy() {
    twins(&format!(
        "{START} setp.eq.u32 %first, %r2, 32; EXPECT [full], 128;
         LOAD [tile], [%a], 128, [full]; // !
         <|WAIT( %done, [full], 0)!>
         @%producer ld.shared.u32 %v, [%own]; // !
         USE;"
    ))
    .fails("asynchronous race", "mbarrier.try_wait");
}

#[test]
fn a_read_in_flight_whose_value_is_dropped_is_no_fault() {
    twins(&format!(
        "{START} EXPECT [full], 256; LOAD [tile], [%a], 256, [full]; bar.sync 0;
         ld.shared.u32 %r3, [%own]; setp.eq.u32 %p0, %r2, <3|64>; selp.u32 %v, %r3, %v, %p0; USE; WAIT( %done, [full], 0)!"
    ))
    .gives(0..64)
    .fails("missing wait", "");
}

#[test]
fn a_source_stays_until_its_copy_has_read_it() {
    let staged = |wait: &str| {
        format!(
            "st.shared.u32 [%own], %v; fence.proxy.async; bar.sync 0;
             STORE [%b], [tile], 256; // !
             {wait}
             st.shared.u32 [%own], 0; // !
             {FINISH}"
        )
    };
    for wait in [
        "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read <1|0>; bar.sync 0;",
        "<|cp.async.bulk.commit_group;> cp.async.bulk.wait_group.read 0; bar.sync 0;",
        "cp.async.bulk.commit_group; @<!|>%first cp.async.bulk.wait_group.read 0; bar.sync 0;",
        "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0; <|bar.sync 0;>",
    ] {
        twins(&staged(wait)).gives(0..64).fails("overwritten in flight: tile[", "cp.async.bulk.wait_group.read");
    }
    twins(&format!(
        "{START} EXPECT [full], 256;
         LOAD [tile], [%a], 256, [full]; // !
         bar.sync 0; <|WAIT( %done, [full], 0)!>
         st.global.u32 [%in], 7; // !"
    ))
    .fails("overwritten in flight: a[0] in global memory", "mbarrier.try_wait");
}

#[test]
fn a_store_is_read_back_only_after_a_wait_for_its_writes() {
    twins(
        "st.shared.u32 [%own], 5; fence.proxy.async; bar.sync 0;
         STORE [%a], [tile], 256; // !
         cp.async.bulk.commit_group; cp.async.bulk.wait_group<.read|> 0; bar.sync 0;
         ld.global.u32 %v, [%in]; // !
         USE;",
    )
    .gives([5; 64])
    .fails("missing wait: a[0] in global memory", "without .read");
}

#[test]
fn a_block_outlives_its_copies() {
    twins(&format!(
        "{START} EXPECT [full], 256;
         LOAD [tile], [%a], 256, [full]; // !
         <|WAIT( %done, [full], 0)!>
         ret; // !"
    ))
    .fails("missing wait: a block exits", "mbarrier.try_wait");
    twins(&format!("st.shared.u32 [%own], 5; fence.proxy.async; bar.sync 0; STORE [%b], [tile], 256; <|{FINISH}>"))
        .fails("missing wait: a block exits", "wait_group.read");
}

#[test]
fn a_proxy_fence_lies_between_a_write_and_a_copy() {
    for between in [
        "<|fence.proxy.async;> bar.sync 0;",
        "bar.sync 0; <|@%first fence.proxy.async.shared::cta;>",
        "<@%first|> fence.proxy.async; bar.sync 0;",
        "fence.proxy.async<.global|.shared::cta>; bar.sync 0;",
        "<fence.acq_rel.gpu|fence.proxy.async>; bar.sync 0;",
    ] {
        twins(&format!(
            "fence.proxy.async; st.shared.u32 [%own], %v; // !
             {between}
             STORE [%b], [tile], 256; // !
             {FINISH}"
        ))
        .gives(0..64)
        .fails("missing proxy fence: tile[", "fence.proxy.async.shared::cta after the write");
    }
    twins(&format!(
        "st.global.u32 [%in], 9; // !
         fence.proxy.async<.shared::cta|.global>; {START} EXPECT [full], 256;
         LOAD [tile], [%a], 256, [full]; // !
         WAIT( %done, [full], 0)! ld.shared.u32 %v, [%own]; USE;"
    ))
    .gives([9; 64])
    .fails("missing proxy fence: a[0] in global memory", "fence.proxy.async.global");
    twins(&format!("st.shared.u32 [%own], %v; fence.proxy.async; <|bar.sync 0;> STORE [%b], [tile], 256; {FINISH}"))
        .fails("asynchronous race", "__syncthreads()");
}

#[test]
fn a_proxy_fence_or_a_barrier_lies_between_a_read_and_a_copy() {
    for between in ["<|fence.proxy.async;>", "<|bar.sync 0;>"] {
        twins(&format!(
            "{START} EXPECT [full], 256; LOAD [tile], [%a], 256, [full]; WAIT( %done, [full], 0)!
             ld.shared.u32 %v, [%own]; // !
             USE; {between} ARRIVE [empty]; WAIT( %done, [empty], 0)! EXPECT [full], 256;
             LOAD [tile], [%a + 256], 256, [full]; // !
             WAIT( %done, [full], 1)!"
        ))
        .gives(0..64)
        .fails("missing proxy fence: tile[", "after the read");
    }
}

#[test]
fn an_mbarrier_expects_the_bytes_that_its_copies_bring() {
    let two_copies = |bytes: &str| {
        format!(
            "{START} EXPECT [full], <{bytes}|256>; // !
             LOAD [tile], [%a], 128, [full];
             LOAD [tile + 128], [%a + 128], 128, [full]; // !
             WAIT( %done, [full], 0)! ld.shared.u32 %v, [%own]; USE;"
        )
    };
    twins(&two_copies("128")).gives(0..64).fails("wrong byte count: full[0] expected 128 bytes", "expect_tx");
    twins(&two_copies("64"))
        .fails("wrong byte count: full[0] expects 64 bytes in phase 0 and its copies bring 256", "expect_tx");
    twins(&two_copies("512")).fails("wrong byte count: full[0] expects 512 bytes", "deadlock");
    twins("INIT [full], 1; @%first mbarrier.expect_tx.shared.b64 [full], <1048576|16>;")
        .fails("wrong byte count", "1048575");
}

#[test]
fn a_run_is_in_bounds_aligned_and_a_multiple_of_16_bytes() {
    let load = |operands: &str| format!("{START} EXPECT [full], 32; LOAD {operands}, [full]; WAIT( %done, [full], 0)!");
    twins(&load("[tile], [%a], <24|32>")).fails("invalid copy: its size is 24 bytes", "");
    twins(&load("[tile], [%a], <0xFFFFFFF0|32>")).fails("invalid copy", "fits in shared memory");
    twins(&load("[tile + <496|480>], [%a], 32")).fails("out of bounds write of tile", "");
    twins(&load("[tile], [%a + <4080|4064>], 32")).fails("out of bounds read of a[1024]", "");
    twins(&load("[tile + <8|16>], [%a], 32")).fails("misaligned write", "");
}

#[test]
fn undefined_bytes_stay_so_through_a_copy() {
    twins(&format!(
        "<@%producer|> st.shared.u32 [%own], %v; fence.proxy.async; bar.sync 0; STORE [%b], [tile], 256; {FINISH}"
    ))
    .fails("uninitialised shared memory: tile[32]", "reaches b[32]");
}

/// Makes a map of `a` as 64 words, in boxes of 16, at `a + 1024`.
const MAKE_MAP: &str = "add.u64 %d0, %a, 1024; st.global.u32 [%in + 1024], 0; bar.sync 0; @!%first ret;
    tensormap.replace.tile.global_address.global.b1024.b64 [%d0], %a;
    tensormap.replace.tile.elemtype.global.b1024.b32 [%d0], 2;
    tensormap.replace.tile.global_dim.global.b1024.b32 [%d0], 0, 64;
    tensormap.replace.tile.box_dim.global.b1024.b32 [%d0], 0, 16;
    tensormap.replace.tile.element_stride.global.b1024.b32 [%d0], 0, 1;";
const RELEASE: &str = "fence.proxy.tensormap::generic.release.gpu;";
const ACQUIRE: &str = "fence.proxy.tensormap::generic.acquire.gpu [%d0], 128;";

#[test]
fn a_tensor_map_is_valid_fenced_and_where_a_copy_can_read_it() {
    let load = |before: &str, rank: &str, operand: &str| {
        format!(
            "{START} {MAKE_MAP} {before} EXPECT [full], 64;
             cp.async.bulk.tensor.{rank}.shared::cluster.global.mbarrier::complete_tx::bytes [tile], {operand}, [full];
             WAIT( %done, [full], 0)! ld.shared.u32 %v, [tile]; USE;"
        )
    };
    for fences in [
        format!("{RELEASE} <|{ACQUIRE}>"),
        format!("<|{RELEASE}> {ACQUIRE}"),
        format!("{ACQUIRE} {RELEASE} <|{ACQUIRE}>"),
        format!("{RELEASE} {}", ACQUIRE.replace("%d0", "%d0< + 128|>")),
    ] {
        twins(&load(&fences, "1d", "[%d0, {20}]"))
            .gives([20])
            .fails("missing proxy fence", "tensormap::generic.acquire");
    }
    let acquire = &format!("{RELEASE} {ACQUIRE}");
    twins(&load(acquire, "<2d|1d>", "[%d0, {0<, 0|>}]"))
        .fails("invalid copy: the instruction has 2 coordinates", "rank 1");
    twins(&load(acquire, "1d", "[<%a|%d0>, {0}]")).fails("invalid copy: its tensor map is invalid", "");
    twins(&load(acquire, "1d", "[<%b|%d0>, {0}]")).fails("uninitialised global memory: b[0]", "");
    twins(&load(&format!("{acquire} cvta.shared.u64 %d1, tile;"), "1d", "[<%d1|%d0>, {0}]"))
        .fails("invalid copy", "__grid_constant__");
}

#[test]
fn what_is_not_run_is_refused_by_name() {
    for (name, operands) in [
        ("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32", "[%r0], 32"),
        ("tcgen05.fence::before_thread_sync", ""),
        ("tcgen05.ld.sync.aligned.16x64b.x1.b32", "{%r0}, [%r1]"),
        (
            "cp.async.bulk.tensor.3d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes",
            "[%r0], [%a, {0, 0, 0}], [%r1], {0}",
        ),
        (
            "cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes.cta_group::2",
            "[%r0], [%a, {0}], [%r1]",
        ),
        ("cp.async.bulk.global.shared::cta.bulk_group.cp_mask", "[%a], [%r0], 16, 1"),
        ("st.async.release.gpu.global.u32", "[%a], 1"),
        ("clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.b128", "[%r0], [%r1]"),
    ] {
        let error =
            Module::parse(&module(&format!("{name} {operands};"))).and_then(|module| module.kernel("k")).unwrap_err();
        assert!(matches!(&error, LoadError::Unsupported { what, .. } if what == name), "{name}: {error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(0), ..ProptestConfig::default() })]

    /// Whatever is changed in a map or its coordinates, the copy runs or gets a message.
    #[test]
    fn a_damaged_map_never_panics(changes in prop::collection::vec((0..128_usize, any::<u8>()), 0..3), corner: [i32; 2], stores: bool) {
        let map = TensorMap {
            element: TensorElement::F16, address: 0, dims: vec![40, 9], strides: vec![80], tile: vec![16, 4],
            element_strides: vec![1, 1], interleave: 0, swizzle: 1, fills_nan: true,
        };
        let mut bytes = map.encode().unwrap();
        prop_assert_eq!(TensorMap::decode(&bytes), Ok(map));
        changes.into_iter().for_each(|(at, byte)| bytes[at] = byte);
        let written: String = bytes.iter().enumerate().map(|(at, byte)| format!("st.global.u8 [%a + {at}], {byte};")).collect();
        let [x, y] = corner.map(|index| (index >> (index & 31)) & !7);
        let copy = match stores {
            true => format!("global.shared::cta.bulk_group [%a, {{{x}, {y}}}], [tile]"),
            false => format!("shared::cluster.global.mbarrier::complete_tx::bytes [tile], [%a, {{{x}, {y}}}], [full]"),
        };
        let body = format!(
            "{START} @!%first ret; {written} ld.global.u64 %d0, [%a]; add.u64 %d0, %d0, %b; st.global.u64 [%a], %d0;
             {RELEASE} fence.proxy.tensormap::generic.acquire.gpu [%a], 128; cp.async.bulk.tensor.2d.{copy};"
        );
        // Nothing waits for the copy, so even a sound one is a fault.
        prop_assert!(twins(&body).run(false, Schedule::Forward).is_err());
    }
}

#[test]
fn the_lanes_of_a_warp_may_all_issue_one_store() {
    twins(&format!(
        "st.shared.u32 [%own], %v; st.shared.u32 [%own + 256], %v; fence.proxy.async; bar.sync 0;
         and.b32 %r3, %r2, <16|0>; add.u32 %r3, %r3, %r0;
         @%producer cp.async.bulk.global.shared::cta.bulk_group [%b], [%r3], 256; {FINISH}"
    ))
    .gives(0..64)
    .fails("missing wait", "");
}

#[test]
fn each_block_acquires_a_tensor_map_for_itself() {
    let make = MAKE_MAP.replace("@!%first ret", "@!%first bra made");
    twins(&format!(
        "{START} @!%leader bra made; {make} {RELEASE} {ACQUIRE}
         made: CLUSTER_SYNC; @%leader ret; add.u64 %d0, %a, 1024; <|{ACQUIRE}> EXPECT [full], 64;
         @%first cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [%d0, {{0}}], [full]; // !
         WAIT( %done, [full], 0)!"
    ))
    .in_clusters_of(2)
    .fails("missing proxy fence", "which its block has not acquired");
}

#[test]
fn a_wait_for_a_copy_is_repeated_until_it_returns_true() {
    let try_wait = "mbarrier.try_wait.parity.shared.b64 %done, [full], 0;";
    for tries in [format!("{try_wait} selp.u32 %r3, 1, 0, %done;"), format!("{try_wait} @!%done {try_wait}")] {
        twins(&format!(
            "{START} EXPECT [full], 256;
             LOAD [tile], [%a], 256, [full]; // !
             bar.sync 0; {tries} @%done bra read; <|WAIT( %done, [full], 0)!>
             read: ld.shared.u32 %v, [%own]; // !
             USE;"
        ))
        .gives(0..64)
        .fails_in_the_usual_order("missing wait: tile[", "until it returns true");
    }
}

#[test]
fn the_path_on_which_a_single_try_succeeds_runs_too() {
    twins(&format!(
        "{START} mov.u32 %r3, 0; next: EXPECT [full], 256; LOAD [tile], [%a], 256, [full]; bar.sync 0;
         mbarrier.try_wait.parity.shared.b64 %done, [full], %r3; @%done <trap|bra over>; WAIT( %done, [full], %r3)!
         over: bar.sync 0; add.u32 %r3, %r3, 1; setp.eq.u32 %p0, %r3, 1; @%p0 bra next;"
    ))
    .fails("trap", "");
}

#[test]
fn a_try_that_has_only_failed_calls_for_a_reversed_run_in_which_it_succeeds() {
    let outcome = |tries: &str, schedule| {
        let body = format!("{START} EXPECT [full], 256; LOAD [tile], [%a], 256, [full]; bar.sync 0; {tries}");
        let mut device = Device::default();
        let (a, options) = (device.alloc("a", 4, 256).unwrap(), Options { schedule, ..Options::default() });
        device.fill(a, 0, 256, 0).unwrap();
        let stats = run(&mut device, &twins(&body).kernel(false), [1, 64], [(a, BufferRole::Input); 2], &options);
        stats.map(|stats| stats.depends_on_schedule).map_err(|fault| fault.to_string())
    };
    let wait = "WAIT( %done, [full], 0)!";
    let once = format!("mbarrier.try_wait.parity.shared.b64 %done, [full], 0; @%done trap; {wait}");
    assert_eq!(outcome(wait, Schedule::Forward), Ok(false));
    assert_eq!(outcome(&once, Schedule::Forward), Ok(true));
    assert!(outcome(&once, Schedule::Reversed).is_err_and(|message| message.starts_with("trap")));
}

#[test]
fn an_arrival_follows_what_a_phase_is_told_to_expect() {
    let bulk = "@%first mbarrier.expect_tx.shared.b64 [full], 256; LOAD [tile], [%a], 256, [full];";
    let plain =
        "@%first cp.async.ca.shared.global [tile], [%a], 4; @%first cp.async.mbarrier.arrive.shared.b64 [full];";
    for copy in [bulk, plain] {
        for arriving in [1, 32] {
            twins(&format!(
                "{START} {copy} // !
                 <|bar.sync 0;> setp.eq.u32 %p0, %r2, {arriving}; @%p0 ARRIVE [full]; // !
                 WAIT( %done, [full], 0)!"
            ))
            .fails("wrong phase: full[0] can complete phase 0 before it is told", "mbarrier.arrive must follow");
        }
    }
}

#[test]
fn a_producer_that_comes_round_too_soon_is_told_to_wait() {
    twins(&format!(
        "{START} EXPECT [full], 256; // !
         <|LOAD [tile], [%a], 256, [full]; WAIT( %done, [full], 0)! bar.sync 0;>
         EXPECT [full], 256; // !"
    ))
    .fails("invalid mbarrier", "an mbarrier.try_wait for the stage to be free is missing");
}

#[test]
fn a_reduction_adds_up_on_any_number_of_host_threads() {
    let kernel = twins(&format!(
        "st.shared.u32 [%own], %v; fence.proxy.async; bar.sync 0;
         @%first cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%b], [tile], 256; {FINISH}"
    ))
    .kernel(false);
    for threads in [1, 2] {
        let mut device = Device::default();
        let sums = device.alloc("sums", 4, 256).unwrap();
        device.fill(sums, 0, 256, 0).unwrap();
        let options = Options { threads, ..Options::default() };
        run(&mut device, &kernel, [16, 64], [(sums, BufferRole::Result); 2], &options).unwrap();
        assert_eq!(device.ran_in_parallel(), threads > 1);
        assert_eq!(device.read(sums), (0..64_u32).flat_map(|thread| (16 * thread).to_le_bytes()).collect::<Vec<_>>());
    }
}
