//! Buffers and module variables, as the host sees them.

use kernelgate_emulator::BufferRole::{self, Input, Scratch};
use kernelgate_emulator::{Device, FaultKind, Launch, MemoryError, Module, Options};

use crate::support::{HEADER, kernel, run};

const COPY: &str = "mad.wide.u32 %a, %i, 4, %a; mad.wide.u32 %b, %i, 4, %b; ld.u32 %r0, [%a]; st.u32 [%b], %r0;";

#[test]
fn only_written_bytes_are_defined() {
    let mut device = Device::default();
    let [a, b] = ["a", "b"].map(|name| device.alloc(name, 1, 4).unwrap());
    device.write(a, 1, &[7]).unwrap();
    device.fill(a, 3, 1, 9).unwrap();
    device.fill(b, 0, 4, 0).unwrap();
    device.copy(b, 0, a, 1, 3).unwrap();
    assert_eq!(device.read(b), [7, 0xFF, 9, 0]);
    assert_eq!(device.defined(b), [true, false, true, true]);
    device.poison(b);
    assert!(device.read(b) == [0xFF; 4] && !device.defined(b).contains(&true));
    assert!(matches!(device.write(a, usize::MAX, &[0]), Err(MemoryError::OutOfRange { .. })));
    assert!(matches!(device.alloc("c", 1, usize::MAX), Err(MemoryError::TooLarge { .. })));
}

#[test]
fn scratch_carries_undefined_values_from_launch_to_launch() {
    let (mut device, copy, options) = (Device::default(), kernel(COPY), Options::default());
    let [first, second] = ["first", "second"].map(|name| device.alloc(name, 4, 16).unwrap());
    let out = device.alloc("out", 4, 16).unwrap();
    device.fill(first, 0, 13, 1).unwrap();
    device.fill(second, 0, 16, 0).unwrap();
    run(&mut device, &copy, [1, 4], [(first, Scratch), (second, Scratch)], &options).unwrap();
    run(&mut device, &copy, [1, 3], [(second, Scratch), (out, BufferRole::Result)], &options).unwrap();
    let fault = run(&mut device, &copy, [1, 4], [(second, Scratch), (out, BufferRole::Result)], &options).unwrap_err();
    assert!(fault.to_string().starts_with("uninitialised global memory: second[3]"), "{fault}");
}

#[test]
fn a_store_that_leaves_an_input_as_it_was_is_no_fault() {
    let (mut device, copy, options) = (Device::default(), kernel(COPY), Options::default());
    let [a, b] = ["a", "b"].map(|name| device.alloc(name, 4, 8).unwrap());
    device.write(a, 0, &[1, 0, 0, 0, 2, 0, 0, 0]).unwrap();
    device.write(b, 0, &[1, 0, 0, 0, 3, 0, 0, 0]).unwrap();
    run(&mut device, &copy, [1, 1], [(a, Input), (b, Input)], &options).unwrap();
    let fault = run(&mut device, &copy, [1, 2], [(a, Input), (b, Input)], &options).unwrap_err();
    assert!(matches!(&fault.kind, FaultKind::InputOverwritten { place } if place.to_string() == "b[1]"), "{fault}");
}

#[test]
fn variables_last_between_launches_and_have_their_source_names() {
    let text = format!(
        "{HEADER}.const .u32 _ZN2ns4stepE = 5;
        .global .u32 totals[2] = {{0, 100}};
        .global .u64 second = generic(totals) + 4;
        .entry k() {{
            .reg .b32 %r; .reg .b64 %d;
            ld.const.u32 %r, [_ZN2ns4stepE]; ld.global.u64 %d, [second]; red.add.u32 [%d], %r;
        }}"
    );
    let (mut device, module) = (Device::default(), Module::parse(&text).unwrap());
    let add = |device: &mut Device| {
        let kernel = Module::parse(&text).unwrap().kernel("k").unwrap();
        device.launch(&kernel, &Launch::new([1; 3], [1; 3]), &Options::default()).unwrap();
    };
    add(&mut device);
    let step = device.symbol(&module, "ns::step").unwrap();
    device.write(step, 0, &[20]).unwrap();
    add(&mut device);
    let totals = device.symbol(&module, "totals").unwrap();
    assert_eq!(device.read(totals), [0, 0, 0, 0, 125, 0, 0, 0]);
    assert!(matches!(device.free(totals), Err(MemoryError::NotAllocated { .. })));
    assert!(matches!(device.symbol(&module, "absent"), Err(MemoryError::NoSuchSymbol { .. })));
}

#[test]
fn a_role_holds_for_one_launch() {
    let (mut device, copy, options) = (Device::default(), kernel(COPY), Options::default());
    let [unset, kept, out] = ["unset", "kept", "out"].map(|name| device.alloc(name, 4, 4).unwrap());
    device.fill(kept, 0, 4, 1).unwrap();
    let mut fault_of = |buffers| run(&mut device, &copy, [1, 1], buffers, &options).err().map(|fault| fault.kind);
    assert!(fault_of([(kept, Input), (out, BufferRole::Result)]).is_none());
    assert!(matches!(fault_of([(unset, Scratch), (kept, Input)]), Some(FaultKind::InputOverwritten { .. })));
    assert!(fault_of([(unset, Scratch), (kept, Scratch)]).is_none());
    // It was wholly defined when it was last an input, and is no longer.
    assert!(matches!(fault_of([(kept, Input), (out, BufferRole::Result)]), Some(FaultKind::Uninitialised { .. })));
}

#[test]
fn an_address_finds_its_buffer_until_that_is_freed() {
    let mut device = Device::default();
    let [old, empty] = [8, 0].map(|bytes| device.alloc("old", 4, bytes).unwrap());
    let start = device.address(old);
    assert_eq!(device.buffer_at(start + 7), Some((old, 7)));
    assert_eq!(device.buffer_at(device.address(empty)), Some((empty, 0)));
    assert_eq!([0, start - 1, start + 8, u64::MAX].map(|address| device.buffer_at(address)), [None; 4]);

    device.free(old).unwrap();
    let new = device.alloc("new", 4, 8).unwrap();
    assert_eq!(device.buffer_at(start), None);
    assert!(matches!(device.free(old), Err(MemoryError::Freed { .. })));
    assert!(matches!(device.write(old, 0, &[]), Err(MemoryError::Freed { .. })));
    for role in [Input, Scratch] {
        let outcome = run(&mut device, &kernel(COPY), [1, 1], [(old, role), (new, Scratch)], &Options::default());
        assert!(matches!(outcome.unwrap_err().kind, FaultKind::WildPointer { address, .. } if address == start));
    }
}
