//! An `mbarrier`'s life, counts, phases and ordering.

use super::twins;

#[test]
fn it_must_be_initialised_once_with_a_count_in_range() {
    twins("INIT [full], <0|64>; bar.sync 0; ARRIVE [full];")
        .fails("invalid mbarrier: full[0] is given a count of 0", "mbarrier.init");
    twins("INIT [full], <1048576|1048575>;").fails("invalid mbarrier", "from 1 to 1048575");
    twins("<|INIT [full], 64;> bar.sync 0; ARRIVE [full];")
        .fails("invalid mbarrier: full[0] is used before", "mbarrier.init");
    twins(
        "INIT [full], 64; // !
         <|bar.sync 0;>
         ARRIVE [full]; // !",
    )
    .fails("invalid mbarrier", "__syncthreads()");
    twins(
        "INIT [full], 64; // !
         <|@%first mbarrier.inval.shared.b64 [full];>
         INIT [full], 1; // !",
    )
    .fails("invalid mbarrier: full[0] is initialised again", "mbarrier.inval");
    for between in ["<@%first ARRIVE [full];|>", "bar.sync 0; <setp.eq.u32 %first, %r2, 1;|>"] {
        twins(&format!("INIT [full], 64; {between} INIT [full], 64;")).fails("invalid mbarrier", "initialised again");
    }
    twins("@%first mbarrier.init<|.shared>.b64 [<%a|full>], 1;").fails("invalid mbarrier", "not in shared memory");
}

#[test]
fn it_is_unusable_once_invalidated_and_its_bytes_until_then() {
    twins(
        "INIT [full], 64;
         <@%first mbarrier.inval.shared.b64 [full];|> // !
         bar.sync 0; ARRIVE [full]; // !",
    )
    .fails("invalid mbarrier: full[0] is used after mbarrier.inval", "");
    twins(
        "INIT [full], 64; bar.sync 0; ARRIVE [full];
         WAIT( %done, [full], 0)! // !
         <|bar.sync 0;> @%first mbarrier.inval.shared.b64 [full]; // !",
    )
    .fails("invalid mbarrier", "mbarrier.inval");
    twins(
        "INIT [tile], 64; // !
         <|@%first mbarrier.inval.shared.b64 [tile];> bar.sync 0;
         st.shared.u32 [%own], 1; // !",
    )
    .fails("invalid mbarrier: tile[0] in shared memory is overwritten while it holds an mbarrier", "mbarrier.inval");
}

#[test]
fn one_that_is_initialised_again_starts_at_phase_0() {
    let round = "INIT [full], 64; bar.sync 0; ARRIVE [full]; WAIT( %done, [full], 0)!
                 bar.sync 0; @%first mbarrier.inval.shared.b64 [full];";
    twins(&format!("{round} {round} {round} USE;")).gives(0..64);
}

#[test]
fn a_relaxed_arrival_or_wait_orders_memory_only_with_a_fence() {
    let exchange = |arrive: &str, wait: &str, after: &str| {
        format!(
            "INIT [full], 64; bar.sync 0; st.shared.u32 [%own], %v; {arrive}.shared.b64 _, [full];
             WAIT({wait} %done, [full], 0)! {after} ld.shared.u32 %v, [%other]; USE;"
        )
    };
    for body in [
        exchange("mbarrier.arrive<.relaxed.cta|>", "", ""),
        exchange("<|fence.acq_rel.cta;> mbarrier.arrive.relaxed.cta", "", ""),
        exchange("mbarrier.arrive", "<.relaxed.cta|>", ""),
        exchange("mbarrier.arrive", ".relaxed.cta", "<|fence.acquire.sync_restrict::shared::cluster.cluster;>"),
    ] {
        twins(&body)
            .gives((0..64).map(|thread| thread ^ 32))
            .fails("relaxed synchronisation: race on tile", "drop .relaxed");
    }
}

#[test]
fn arrivals_are_counted() {
    twins("INIT [full], 2; bar.sync 0; @%first ARRIVE [full], <3|2>;")
        .fails("invalid mbarrier", "3 came, and 2 were left");
    twins("INIT [full], 2; @%first mbarrier.arrive.noComplete.shared.b64 %d0, [full], <2|1>;")
        .fails("invalid mbarrier", ".noComplete");
    twins("INIT [full], <32|64>; bar.sync 0; ARRIVE [full];").fails("wrong phase", "more threads arrive than the 32");
    twins(
        "INIT [full], <65|64>; // !
         bar.sync 0; ARRIVE [full];
         WAIT( %done, [full], 0)! // !",
    )
    .fails("deadlock: full[0] never completes phase 0 (parity 0): 1 of its 65 arrivals", "mbarrier.arrive is missing");
    twins(
        "INIT [full], 100; bar.sync 0; @%first mbarrier.arrive.noComplete.shared.b64 %d0, [full], 7;
           @%first mbarrier.pending_count.b64 %v, %d0; USE;",
    )
    .gives([100].into_iter().chain(1..64));
}

#[test]
fn a_thread_that_drops_out_is_not_waited_for_again() {
    twins(
        "INIT [full], 64; bar.sync 0;
         @!%producer mbarrier.arrive<|_drop>.shared.b64 _, [full]; @!%producer ret;
         ARRIVE [full]; WAIT( %done, [full], 0)! ARRIVE [full]; WAIT( %done, [full], 1)!",
    )
    .fails("deadlock", "32 of its 64 arrivals");
}

#[test]
fn a_wait_must_name_the_current_phase_or_the_last() {
    let token =
        |register| format!("{{ again: mbarrier.test_wait.shared.b64 %done, [full], {register}; @!%done bra again; }}");
    let arrive = |register| format!("mbarrier.arrive.shared.b64 {register}, [full];");
    let phases = ["%d0", "%d1"].map(|register| arrive(register) + &token(register)).concat();
    twins(&format!("INIT [full], 64; bar.sync 0; {phases} {}", token("<%d0|%d1>")))
        .fails("wrong phase", "phase 1 is already complete");
    twins("INIT [full], 64; bar.sync 0; ARRIVE [full]; WAIT( %done, [full], <2|0>)!")
        .fails("wrong phase", "a parity is 0 or 1");
    twins(
        "INIT [full], 64; bar.sync 0; ARRIVE [full]; WAIT( %done, [full], 0)!
         ARRIVE [full]; // !
         WAIT( %done, [full], <0|1>)! // !",
    )
    .fails("wrong phase", "parity");
}

/// No data passes, so only the rules of phases can see it.
#[test]
fn a_waiter_that_nothing_holds_the_barrier_back_for_can_be_lapped() {
    twins(
        "INIT [full], 32; INIT [empty], 32; bar.sync 0; @!%producer bra consumer;
         ARRIVE [full]; WAIT( %done, [full], 0)! <|WAIT( %done, [empty], 0)!>
         ARRIVE [full]; ret; // !
         consumer: WAIT( %done, [full], 0)! // !
         ARRIVE [empty];",
    )
    .fails("wrong phase", "phase 1");
}

#[test]
fn a_copy_that_an_mbarrier_tracks_is_complete_only_for_those_who_wait() {
    let tracked = |wait: &str| {
        format!(
            "INIT [full], 64; bar.sync 0;
             cp.async.ca.shared.global [%own], [%in], 4; // !
             cp.async.mbarrier.arrive{wait}
             ld.shared.u32 %v, [%other]; // !
             USE;"
        )
    };
    for wait in [
        ".noinc.shared.b64 [full]; <bar.sync 0;|WAIT( %done, [full], 0)!>",
        ".shared.b64 [full]; ARRIVE [full]; <bar.sync 0;|WAIT( %done, [full], 0)!>",
        ".noinc.shared.b64 [full]; <|cp.async.wait_all;> bar.sync 0;",
    ] {
        twins(&tracked(wait))
            .gives((0..64).map(|thread| thread ^ 32))
            .fails("missing wait: tile[", "mbarrier.try_wait");
    }
}

#[test]
fn a_copy_may_overwrite_one_that_is_never_used() {
    for (before, after) in [("<ARRIVE [tile + 8];|>", ""), ("", "<ARRIVE [tile + 8];|>")] {
        twins(&format!(
            "INIT [full], 1; INIT [tile], 64; INIT [tile + 8], 64; fence.proxy.async; bar.sync 0; {before} bar.sync 0;
             EXPECT [full], 256; LOAD [tile], [%a], 256, [full]; WAIT( %done, [full], 0)! {after}"
        ))
        .fails("invalid mbarrier", "");
    }
}

/// A `cuda::barrier` with a completion function is a counter, and the last thread to arrive reads what all wrote.
#[test]
fn the_last_arrival_at_a_counter_follows_the_other_lanes_of_its_warp() {
    twins(
        "@%first st.shared.u32 [full], 0; bar.sync 0; @!%producer ret; st.shared.u32 [%own], %v;
         atom.<relaxed|acq_rel>.cta.shared.add.u32 %r3, [full], 1; setp.ne.u32 %p0, %r3, 31; @%p0 ret;
         ld.shared.u32 %v, [tile + 20]; st.global.u32 [%b], %v;",
    )
    .gives([5])
    .fails("race on tile[5]", "");
}

#[test]
fn one_lanes_wait_holds_for_the_others_only_once_they_have_met() {
    for meeting in ["bar.warp.sync -1", "shfl.sync.idx.b32 %r4, %v, 0, 31, -1"] {
        twins(&format!(
            "INIT [full], 64; st.shared.u32 [%own], 0; bar.sync 0; st.shared.u32 [%own], %v; ARRIVE [full];
             @%producer bra end; setp.ne.u32 %p0, %r2, 32; @%p0 bra met; WAIT( %done, [full], 0 )!
             met: <|{meeting};>
             ld.shared.u32 %v, [%other]; st.global.u32 [%out + -128], %v; // !
             end:"
        ))
        .gives(0..32)
        .fails("race on tile", "holds only for the lane that makes it");
    }
}

#[test]
fn a_read_that_runs_before_the_write_that_it_should_wait_for_is_a_race() {
    twins(
        "INIT [full], 32; bar.sync 0; @%producer bra reader;
         st.shared.u32 [%own], %v; // !
         ARRIVE [full]; ret; reader: @!%first bra met; WAIT( %done, [full], 0 )! met: <|bar.warp.sync -1;>
         ld.shared.u32 %v, [%other]; USE; // !",
    )
    .gives(32..64)
    .fails("race on tile", "__syncwarp()");
}

#[test]
fn one_test_is_enough_once_all_arrivals_are_known() {
    twins(
        "INIT [full], 64; bar.sync 0; ARRIVE [full]; bar.sync 0;
         mbarrier.test_wait.parity.shared.b64 %done, [full], 0; selp.u32 %v, 1, 0, %done; USE;",
    )
    .gives([1; 64]);
}
