//! Clusters: their geometry, their barrier, and the shared memory of their other blocks.

use kernelgate_emulator::{Device, Launch, Machine, Module, Options};

use super::twins;
use crate::support::{kernel, module};

const ABSENT: &str = "shared memory of a block that may not be running";

#[test]
fn each_block_knows_its_place_in_its_cluster() {
    let kernel = kernel(
        "mov.u32 %r0, %ctaid.z; mad.lo.u32 %r0, %r0, %nctaid.y, %ctaid.y; mad.lo.u32 %r0, %r0, %nctaid.x, %ctaid.x;
         mad.wide.u32 %a, %r0, 16, %a; selp.u32 %r1, 1, 0, %is_explicit_cluster;
         st.global.v4.u8 [%a], {%clusterid.x, %clusterid.y, %clusterid.z, %cluster_ctarank};
         st.global.v4.u8 [%a + 4], {%cluster_ctaid.x, %cluster_ctaid.y, %cluster_ctaid.z, %r1};
         st.global.v4.u8 [%a + 8], {%nclusterid.x, %nclusterid.y, %nclusterid.z, 0};
         st.global.v4.u8 [%a + 12], {%cluster_nctaid.x, %cluster_nctaid.y, %cluster_nctaid.z, %cluster_nctarank};",
    );
    let mut device = Device::default();
    let out = device.alloc("out", 1, 4 * 3 * 4 * 16).unwrap();
    let launch = Launch::new([4, 3, 4], [1, 1, 1]).parameter(device.address(out).to_le_bytes()).parameter([0; 8]);
    device.launch(&kernel, &Launch { cluster: Some([2, 3, 2]), ..launch }, &Options::default()).unwrap();
    for (block, got) in (0_u8..).zip(device.read(out).chunks(16)) {
        let (x, y, z) = (block % 4, block / 4 % 3, block / 12);
        assert_eq!(got, [x / 2, 0, z / 2, x % 2 + 2 * y + 6 * (z % 2), x % 2, y, z % 2, 1, 2, 1, 2, 0, 2, 3, 2, 12]);
    }
}

#[test]
fn a_launch_must_fit_its_kernels_clusters() {
    for (machine, directive, cluster, why) in [
        ("h100", "", Some(3), "no multiple of its cluster"),
        ("h100", "", Some(32), "from 1 to 16"),
        ("h100", "", Some(0), "from 1 to 16"),
        ("h100", ".reqnctapercluster 2", Some(4), "the kernel requires [2, 1, 1]"),
        ("h100", ".reqnctapercluster 3", None, "no multiple of its cluster"),
        ("h100", ".explicitcluster", None, "gives no size"),
        ("h100", ".maxclusterrank 2", Some(4), "from 1 to 2"),
        ("a100", "", Some(2), "has no clusters"),
    ] {
        let kernel =
            Module::parse(&module("").replace(") {", &format!(") {directive} {{"))).unwrap().kernel("k").unwrap();
        let launch = Launch::new([32, 1, 1], [1, 1, 1]).parameter([0; 8]).parameter([0; 8]);
        let launch = Launch { cluster: cluster.map(|blocks| [blocks, 1, 1]), ..launch };
        let fault =
            Device::new(Machine::named(machine).unwrap()).launch(&kernel, &launch, &Options::default()).unwrap_err();
        assert!(fault.to_string().contains(why), "{fault}");
    }
}

#[test]
fn another_blocks_memory_is_ordered_by_the_clusters_barrier() {
    for (barrier, advice) in [
        ("barrier.cluster.arrive<.relaxed|>; barrier.cluster.wait", "without .relaxed"),
        ("<bar.sync 0|CLUSTER_SYNC>", "cluster.sync()"),
        ("fence.acq_rel.<cta|cluster>; barrier.cluster.arrive.relaxed; barrier.cluster.wait", "narrow scope"),
    ] {
        twins(&format!(
            "CLUSTER_SYNC; st.shared.u32 [%own], %i; {barrier};
             mapa.shared::cluster.u32 %r3, %own, %peer; ld.shared::cluster.u32 %v, [%r3]; USE; CLUSTER_SYNC;"
        ))
        .in_clusters_of(2)
        .gives((0..128).map(|thread| thread ^ 64))
        .fails("race on tile", advice);
    }
}

#[test]
fn a_flag_in_another_block_hands_data_over() {
    twins(
        "st.shared.u32 [tile + 256], 0; CLUSTER_SYNC; @!%first bra end; @!%leader bra reader;
         mapa.shared::cluster.u32 %r3, tile, 1; st.shared::cluster.u32 [%r3], 77;
         st.<relaxed|release>.cluster.shared::cluster.u32 [%r3 + 256], 1; bra end;
         reader: ld.acquire.cluster.shared.u32 %r3, [tile + 256]; setp.eq.u32 %p0, %r3, 0; @%p0 bra reader;
         ld.shared.u32 %v, [tile]; st.global.u32 [%b], %v;
         end: CLUSTER_SYNC;",
    )
    .in_clusters_of(2)
    .gives([77])
    .fails("race on tile", "");
}

#[test]
fn atomics_on_one_blocks_memory_need_the_clusters_scope() {
    twins(
        "st.shared.u32 [%own], 0; CLUSTER_SYNC; cvta.shared.u64 %d0, tile; mapa.u64 %d0, %d0, 0;
         red.relaxed.<cta|cluster>.add.u32 [%d0], 1; CLUSTER_SYNC; ld.u32 %v, [%d0]; USE; CLUSTER_SYNC;",
    )
    .in_clusters_of(4)
    .gives([256; 256])
    .fails("race on tile", "");
}

#[test]
fn a_block_runs_for_as_long_as_another_uses_it() {
    let store = |before: &str, after: &str| {
        format!(
            "mapa.shared::cluster.u32 %r3, %own, %peer; {before}
             st.shared::cluster.u32 [%r3], 1; // !
             {after}"
        )
    };
    twins(&store("<|CLUSTER_SYNC;>", "CLUSTER_SYNC;")).in_clusters_of(2).fails(ABSENT, "may not have started");
    twins(&store("CLUSTER_SYNC;", "<|CLUSTER_SYNC;> ret; // !")).in_clusters_of(2).fails(ABSENT, "before the exit");
    twins(&store("CLUSTER_SYNC;", "barrier.cluster.arrive; <|barrier.cluster.wait;>"))
        .in_clusters_of(2)
        .fails(ABSENT, "exit");
    twins(
        "CLUSTER_SYNC; mapa.shared::cluster.u32 %r3, %own, <2|%peer>; st.shared::cluster.u32 [%r3], 1; CLUSTER_SYNC;",
    )
    .in_clusters_of(2)
    .fails(ABSENT, "no block of rank 2 in a cluster of 2");
}

#[test]
fn an_arrival_in_another_block_follows_its_init_and_precedes_its_exit() {
    let arrive = |fence: &str, end: &str| {
        format!(
            "INIT [full], 64; {fence} barrier.cluster.arrive.relaxed; barrier.cluster.wait; bar.sync 0;
             mapa.shared::cluster.u32 %r3, full, %peer; mbarrier.arrive.shared::cluster.b64 _, [%r3]; // !
             {end}"
        )
    };
    let (fence, wait) = ("fence.mbarrier_init.release.cluster;", "WAIT( %done, [full], 0)!");
    twins(&arrive(&format!("<|{fence}>"), wait)).in_clusters_of(2).fails("invalid mbarrier", "fence.mbarrier_init");
    twins(&arrive(fence, &format!("<|{wait}>"))).in_clusters_of(2).fails(ABSENT, "cluster.sync()");
}

/// Each block loads half of each tile for both, so each must wait until both have read the last.
#[test]
fn a_multicast_waits_for_the_readers_of_every_block() {
    let step = |parity: u32| {
        format!(
            "EXPECT [full], 256; LOAD.multicast::cluster [%r4], [%d0 + {}], 128, [full], 3;
             WAIT( %done, [full], {parity})! ld.shared.u32 %r5, [%own]; add.u32 %v, %v, %r5; fence.proxy.async;
             ARRIVE [empty]; mbarrier.arrive.shared::cluster.b64 _, [<empty|%r3>]; WAIT( %done, [empty], {parity})!",
            256 * parity
        )
    };
    let body = format!(
        "INIT [full], 1; INIT [empty], 128; CLUSTER_SYNC; mapa.shared::cluster.u32 %r3, empty, %peer; mov.u32 %v, 0;
         mad.lo.u32 %r4, %rank, 128, %r0; mad.wide.u32 %d0, %rank, 128, %a; {} {} USE; CLUSTER_SYNC;",
        step(0),
        step(1)
    );
    let twins = twins(&body).in_clusters_of(2).gives((0..128).map(|thread| 2 * (thread % 64) + 64));
    assert!(twins.run(true, kernelgate_emulator::Schedule::Forward).is_err());
}

#[test]
fn the_clusters_barrier_takes_one_arrival_from_each_thread() {
    twins("<@%leader|> barrier.cluster.arrive; barrier.cluster.wait; // !")
        .in_clusters_of(2)
        .fails("deadlock", "barrier.cluster.arrive");
    twins("barrier.cluster.arrive; <|barrier.cluster.wait;> CLUSTER_SYNC;")
        .in_clusters_of(2)
        .fails("illegal operation", "twice");
    twins("@!%leader ret; CLUSTER_SYNC; USE;").in_clusters_of(2).gives(0..64);
}

#[test]
fn setmaxnreg_takes_only_what_was_given_back() {
    let run = |taken: u32| {
        let kernel = kernel(&format!(
            "setp.ge.u32 %p0, %r2, 256; @%p0 setmaxnreg.dec.sync.aligned.u32 40; @!%p0 setmaxnreg.inc.sync.aligned.u32 {taken};"
        ));
        let launch = Launch::new([1, 1, 1], [384, 1, 1]).parameter([0; 8]).parameter([0; 8]);
        Device::default().launch(&kernel, &launch, &Options::default()).map_err(|fault| fault.to_string())
    };
    run(232).unwrap();
    assert!(run(240).is_err_and(|message| message.starts_with("deadlock") && message.contains("setmaxnreg.inc")));
}

#[test]
fn a_relaxed_cluster_barrier_shows_a_fenced_init_to_the_rest_of_its_own_warp() {
    twins(
        "INIT [full], 32; fence.mbarrier_init.release.cluster; <|barrier.cluster.arrive.relaxed; barrier.cluster.wait;>
         @%producer ARRIVE [full];",
    )
    .in_clusters_of(2)
    .fails("invalid mbarrier", "");
}

#[test]
fn setmaxnreg_goes_the_way_that_it_says_in_a_whole_warpgroup() {
    let [dec, inc] = ["dec", "inc"].map(|way| format!("setmaxnreg.{way}.sync.aligned.u32"));
    twins(&format!("{dec} 64; bar.sync 0; {dec} <72|56>;"))
        .fails("illegal operation: setmaxnreg.dec to 72", "at most 64");
    twins(&format!("{dec} 64; bar.sync 0; {inc} <56|72>;")).fails("illegal operation: setmaxnreg.inc to 56", "has 64");
    twins(&format!("<@%producer|> {dec} 64; // !")).fails("illegal operation: only some warps", "setmaxnreg");
}

#[test]
fn only_an_instruction_for_the_cluster_takes_another_blocks_address() {
    for access in [
        "st.shared<|::cluster>.u32 [%r3], 1",
        "red.shared<::cta|::cluster>.or.b32 [%r3], 1",
        "@%first mbarrier.arrive.shared<|::cluster>.b64 _, [%r4]",
    ] {
        twins(&format!(
            "INIT [full], 1; st.shared.u32 [%own], 0; CLUSTER_SYNC;
             mapa.shared::cluster.u32 %r3, %own, %peer; mapa.shared::cluster.u32 %r4, full, %peer;
             {access}; // !
             CLUSTER_SYNC;"
        ))
        .in_clusters_of(2)
        .fails("illegal operation: a shared::cta instruction", "needs .shared::cluster");
    }
}

#[test]
fn a_deadlock_is_told_from_the_mbarrier_that_holds_the_others_up() {
    twins(
        "INIT [full], 64; bar.sync 0; @%leader bra end; <@%producer|> ARRIVE [full]; @!%first bra end;
         WAIT( %done, [full], 0)! // !
         end: CLUSTER_SYNC; // !",
    )
    .in_clusters_of(2)
    .fails("deadlock: full[0] never completes", "mbarrier.arrive is missing");
}
