//! Chains of programmatic dependent launches.

use kernelgate_emulator::{Device, Launch, Options};

use crate::support::kernel;

const WAIT: &str = "griddepcontrol.wait;";
const TRIGGER: &str = "griddepcontrol.launch_dependents;";
const READ: &str = "ld.global.u32 %r3, [%a]; setp.eq.u32 %p0, %r3, 9; @%p0 trap;";
const WRITE: &str = "st.global.u32 [%a], 1;";

/// Launches each kernel as a dependent of the one before, and returns the first fault.
fn chain(bodies: &[&[&str]], dependent: bool) -> Option<String> {
    chain_of_blocks(1, bodies, dependent)
}

fn chain_of_blocks(threads: u32, bodies: &[&[&str]], dependent: bool) -> Option<String> {
    let mut device = Device::default();
    let a = device.alloc("a", 4, 64).unwrap();
    device.fill(a, 0, 64, 0).unwrap();
    let launch = Launch::new([1, 1, 1], [threads, 1, 1]).parameter(device.address(a).to_le_bytes()).parameter([0; 8]);
    let launch = Launch { dependent, has_dependent: Some(true), ..launch };
    let run = |body: &&[&str]| device.launch(&kernel(&body.join("\n")), &launch, &Options::default()).err();
    bodies.iter().find_map(run).map(|fault| fault.to_string())
}

#[test]
fn it_waits_before_it_touches_what_the_last_launch_writes() {
    let message = chain(&[&[WRITE], &["", READ, WAIT]], true).unwrap();
    for part in
        ["a dependent launch reads a[0]", "earlier write at PTX line 9", "read at PTX line 10", "griddepcontrol.wait"]
    {
        assert!(message.contains(part), "{message}");
    }
    assert!(chain(&[&[WRITE, TRIGGER], &[WRITE]], true).is_some());
    assert_eq!(chain(&[&[WRITE], &[WAIT, READ, WRITE]], true), None);
    assert_eq!(chain(&[&[WRITE], &[&READ.replace("%a", "%a + 4")]], true), None);
    assert_eq!(chain(&[&[WRITE], &["ld.global.u32 %r3, [%a];"]], true), None, "its value is dropped");
    assert_eq!(chain(&[&[WRITE, TRIGGER], &[READ]], false), None);
}

#[test]
fn it_may_overwrite_only_what_was_read_before_the_trigger() {
    assert_eq!(chain(&[&[READ, TRIGGER], &[WRITE]], true), None);
    assert_eq!(chain(&[&[TRIGGER, READ], &[READ]], true), None);
    assert!(chain(&[&[TRIGGER, READ], &[WRITE]], true).is_some_and(|message| message.contains("may still read")));
}

#[test]
fn a_launch_that_triggers_before_it_waits_lets_its_dependent_overlap_the_one_before() {
    assert_eq!(chain(&[&[WRITE], &[WAIT, TRIGGER], &[READ]], true), None);
    assert!(chain(&[&[WRITE], &[TRIGGER, WAIT], &[READ]], true).is_some());
}

#[test]
fn one_thread_triggers_for_its_block_whatever_the_others_have_done() {
    let (first_warp, both) = ("setp.ge.u32 %p1, %i, 32; @%p1 bra both;", "both:");
    let chain = |bodies: &[&[&str]]| chain_of_blocks(64, bodies, true);
    assert!(chain(&[&[first_warp, READ, both, TRIGGER], &[WRITE]]).is_some_and(|it| it.contains("may still read")));
    assert_eq!(chain(&[&[first_warp, READ, both, "bar.sync 0;", TRIGGER], &[WRITE]]), None);
    assert!(chain(&[&[WRITE], &[first_warp, WAIT, both, TRIGGER], &[READ]]).is_some());
    assert_eq!(chain(&[&[WRITE], &[first_warp, WAIT, both, "bar.sync 0;", TRIGGER], &[READ]]), None);
}

#[test]
fn a_copy_that_is_in_flight_at_the_trigger_may_still_read() {
    let copy = ".shared .align 16 .b8 tile[16]; .shared .align 8 .b64 full; mbarrier.init.shared.b64 [full], 1;
        mbarrier.arrive.expect_tx.shared.b64 _, [full], 16;
        cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [%a], 16, [full];";
    let wait = "again: mbarrier.try_wait.parity.shared.b64 %p0, [full], 0; @!%p0 bra again;";
    assert!(chain(&[&[copy, TRIGGER, wait], &[WRITE]], true).is_some_and(|it| it.contains("may still read")));
    assert_eq!(chain(&[&[copy, wait, TRIGGER], &[WRITE]], true), None);
}
