//! Reading CUPTI's activity records.
//!
//! Each CUDA version has its own record structs, but they only ever grow at the end. The offsets here are the same in
//! the headers of 12.0 (`Kernel9`, `Memcpy5`, `Memory3`) and 13.0 (`Kernel10`, `Memcpy6`, `Memory4`).

use crate::{
    compile::source_name,
    device::trace::{Activity, ActivityKind, Call, Direction, MemoryEvent, Span, TracedLaunch},
    plan::Dim3,
};
use std::{
    cmp::Reverse,
    collections::BTreeMap,
    ffi::{CStr, CString, c_char},
};

const MEMCPY: u32 = 1;
const MEMSET: u32 = 2;
const DRIVER: u32 = 4;
const RUNTIME: u32 = 5;
const CONCURRENT_KERNEL: u32 = 10;
const PEER_MEMCPY: u32 = 22;
const MEMORY: u32 = 49;

/// The API version of CUDA 12.8, whose `Memcpy6` added `copyCount`.
const BATCHES_FROM: u32 = 26;

pub(crate) const GPU: [u32; 4] = [CONCURRENT_KERNEL, MEMCPY, MEMSET, PEER_MEMCPY];
pub(crate) const HOST: [u32; 3] = [DRIVER, RUNTIME, MEMORY];

/// One activity record, parsed.
#[derive(Debug)]
pub(crate) enum Record {
    Activity(Activity),
    /// `function` is a callback domain and a number in it. The call has no name yet.
    Call {
        function: (u32, u32),
        call: Call,
    },
    Memory(MemoryEvent),
}

/// The source name of each symbol seen. Demangling one takes longer than a short kernel runs.
pub(crate) struct KernelNames(BTreeMap<CString, String>);

impl KernelNames {
    pub(crate) const fn new() -> Self {
        Self(BTreeMap::new())
    }

    fn of(&mut self, symbol: &CStr) -> String {
        self.0.entry(symbol.to_owned()).or_insert_with(|| source_name(&symbol.to_string_lossy())).clone()
    }
}

/// # Safety
/// `record` must point to a whole activity record, from a CUPTI of this API version.
pub(crate) unsafe fn parse(record: *const u8, version: u32, names: &mut KernelNames) -> Option<Record> {
    // SAFETY: each offset lies in the struct that the record's kind names, and a kernel's name is null or a C string.
    unsafe {
        let half = |offset| record.add(offset).cast::<u32>().read_unaligned();
        let word = |offset| record.add(offset).cast::<u64>().read_unaligned();
        let span = |offset| Span { start_ns: word(offset), end_ns: word(offset + 8) };
        let sizes = |offset: usize| Dim3([0, 4, 8].map(|axis| half(offset + axis).max(1) as usize));
        let activity = |kind, stream, correlation| {
            Record::Activity(Activity { kind, span: span(16), stream: half(stream), correlation: half(correlation) })
        };
        Some(match half(0) {
            CONCURRENT_KERNEL => {
                let symbol = word(104) as *const c_char;
                let symbol = if symbol.is_null() { c"" } else { CStr::from_ptr(symbol) };
                let launched = TracedLaunch {
                    kernel: names.of(symbol),
                    grid: sizes(52),
                    block: sizes(64),
                    cluster: sizes(176),
                    shared_bytes: half(76) as usize + half(80) as usize,
                };
                activity(ActivityKind::Kernel(launched), 48, 92)
            }
            MEMCPY => {
                let batched = (version >= BATCHES_FROM).then(|| word(88)).filter(|copies| *copies > 1);
                activity(ActivityKind::Copy { direction: direction(*record.add(4)), bytes: word(8), batched }, 40, 44)
            }
            PEER_MEMCPY => {
                activity(ActivityKind::Copy { direction: Direction::OnDevice, bytes: word(8), batched: None }, 40, 60)
            }
            MEMSET => activity(ActivityKind::Memset { bytes: word(8) }, 40, 44),
            kind @ (DRIVER | RUNTIME) => Record::Call {
                function: (if kind == DRIVER { 1 } else { 2 }, half(4)),
                call: Call { name: String::new(), span: span(8), thread: half(28), correlation: half(32) },
            },
            // Pinned, device, array and managed memory. A module's variables are no allocation of the case's.
            MEMORY if (2..=5).contains(&half(8)) => Record::Memory(MemoryEvent {
                at_ns: word(32),
                is_release: half(4) == 2,
                is_pinned: half(8) == 2,
                address: word(16),
                bytes: word(24),
            }),
            _ => return None,
        })
    }
}

/// From `CUpti_ActivityMemcpyKind`. An array is device memory.
fn direction(kind: u8) -> Direction {
    match kind {
        1 | 3 => Direction::ToDevice,
        2 | 4 | 9 => Direction::ToHost,
        _ => Direction::OnDevice,
    }
}

/// Drops each call that was made inside another, as the runtime calls the driver. The rest are put in order of time.
pub(crate) fn keep_outermost(calls: &mut Vec<Call>) {
    calls.sort_by_key(|call| (call.thread, call.span.start_ns, Reverse(call.span.end_ns)));
    calls.dedup_by(|inner, outer| inner.thread == outer.thread && inner.span.start_ns < outer.span.end_ns);
    calls.sort_by_key(|call| call.span.start_ns);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_counts_each_of_its_copies_where_the_record_has_them() {
        let mut record = [0u64; 12];
        (record[0], record[1], record[11]) = (u64::from(MEMCPY) | 1 << 32, 4096, 7);
        // SAFETY: the array is as large as a `Memcpy6`.
        let batched = |version| match unsafe { parse(record.as_ptr().cast(), version, &mut KernelNames::new()) } {
            Some(Record::Activity(Activity { kind: ActivityKind::Copy { batched, .. }, .. })) => batched,
            other => panic!("{other:?}"),
        };
        assert_eq!([batched(24), batched(130_001)], [None, Some(7)]);
    }

    #[test]
    fn a_runtime_call_is_not_counted_again_as_the_drivers() {
        let call = |name: &str, thread, start_ns, end_ns| Call {
            name: name.to_owned(),
            span: Span { start_ns, end_ns },
            thread,
            correlation: 0,
        };
        let mut calls = vec![
            call("inner", 1, 12, 14),
            call("second inner", 1, 15, 19),
            call("outer", 1, 10, 20),
            call("other thread", 2, 11, 13),
            call("next", 1, 20, 30),
        ];
        keep_outermost(&mut calls);
        assert_eq!(calls.iter().map(|call| &call.name).collect::<Vec<_>>(), ["outer", "other thread", "next"]);
    }
}
