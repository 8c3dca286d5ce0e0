//! Memory that both the host and kernels address: what work does to it, and the host touching it too early.

use std::ops::Range;

use kernelgate_emulator::{AccessKind, Footprint, Launch, UndefinedByte, WaiverKind};

use super::Call;
use crate::problem::{Problem, ProblemKind};
use crate::record::MemoryKind;
use crate::state::watch::{HostUse, Verdict};
use crate::state::{Origin, allocations::Allocation};

impl Call<'_> {
    /// The host addresses in a footprint. A strong read is left out, as that is how a kernel waits for the host.
    pub(super) fn host_use(&self, footprint: &Footprint) -> Option<HostUse> {
        let mut all = HostUse::default();
        for (ranges, is_write) in
            [(&footprint.reads, false), (&footprint.writes, true), (&footprint.strong_writes, true)]
        {
            for (allocation, offsets) in self.driver.allocations.host_parts(ranges) {
                let on_host = |range: &Range<u64>| allocation.start + range.start..allocation.start + range.end;
                let (ranges, watched): (Vec<_>, _) =
                    (offsets.iter().map(on_host).collect(), if is_write { &mut all.writes } else { &mut all.reads });
                watched.add(&ranges, allocation.end(), allocation.kind != MemoryKind::Registered);
            }
        }
        (all != HostUse::default()).then_some(all)
    }

    /// Before a launch, copies in the registered memory that a kernel has been given, in this launch or earlier.
    pub(super) fn refresh_mirrors(&mut self, launch: &Launch) {
        let allocations = &mut self.driver.allocations;
        if !allocations.has_host_addresses() {
            return;
        }
        for word in launch.parameters.iter().flat_map(|bytes| bytes.as_chunks().0) {
            let registered = allocations.near(u64::from_le_bytes(*word)).filter(|it| it.kind == MemoryKind::Registered);
            allocations.mirrored.extend(registered.map(|it| it.device_start));
        }
        for allocation in allocations.mirrored.iter().filter_map(|&start| allocations.near_device_address(start)) {
            let bytes = self.program.read(allocation.start, allocation.bytes as usize);
            self.driver.device.write(allocation.buffer, 0, &bytes).expect("the mirror is as long");
        }
    }

    /// After a launch, hands the host what the kernel wrote to its memory. The host's own writes are not seen, so that
    /// memory counts as initialised from then on.
    pub(super) fn publish_writes(&mut self, footprint: &Footprint, kernel: &str, origin: Origin) {
        for ranges in [&footprint.writes, &footprint.strong_writes] {
            for (allocation, offsets) in self.driver.allocations.host_parts(ranges) {
                let (&Allocation { buffer, kind, start, .. }, mut computed) = (&allocation, None);
                for range in offsets.iter().map(|range| range.start as usize..range.end as usize) {
                    let undefined = self.driver.device.first_undefined(buffer, range.clone());
                    computed = computed.or(undefined.filter(|it| matches!(it, UndefinedByte::Computed(_))));
                    if kind == MemoryKind::Registered {
                        self.program.write(start + range.start as u64, &self.driver.device.read(buffer)[range.clone()]);
                    }
                    self.driver.device.define(buffer, range);
                }
                if let Some(byte) = computed {
                    self.report_undefined(&allocation, byte, origin, Some(kernel));
                }
            }
        }
    }

    /// Reports a byte that reaches the host uninitialised, by a copy or else by a kernel's store.
    pub(super) fn report_undefined(
        &mut self,
        allocation: &Allocation,
        byte: UndefinedByte,
        origin: Origin,
        kernel: Option<&str>,
    ) {
        let (kind, byte, what) = match byte {
            UndefinedByte::Unwritten(byte) => (ProblemKind::UnwrittenCopy, byte, "was never written"),
            UndefinedByte::Computed(byte) => {
                (ProblemKind::UninitialisedResult, byte, "was computed from memory that nothing had written")
            }
        };
        if self.driver.is_waived(WaiverKind::Uninitialised, allocation, [Some(origin), None]) {
            return;
        }
        self.driver.report(kind, [Some(origin), None], |driver| {
            let way = match kernel {
                Some(kernel) => format!("stored by {}", driver.describe_launch(kernel, origin)),
                None => format!("copied by {}", driver.describe(origin)),
            };
            let (name, history) = (driver.name_of(allocation), driver.history_of(allocation));
            let message =
                format!("uninitialised memory reaches the host: byte {byte} of {name} {what}\n  {way}{history}");
            let problem = Problem::new(kind, message).waivable(WaiverKind::Uninitialised, name);
            Problem { kernel: kernel.map(String::from), ..problem }
        });
    }

    /// Answers the signal of a thread that has touched a protected page.
    pub(crate) fn judge_host_access(&mut self, address: u64, is_write: bool) -> Verdict {
        let found = self.driver.allocations.near(address).filter(|it| it.is_host_addressed()).cloned();
        let Some(allocation) = found.filter(|it| {
            it.freed.is_some() || self.driver.watch.is_protected(address) || it.kind != MemoryKind::Registered
        }) else {
            return Verdict::NotOurs;
        };
        let (byte, verb) = (address - allocation.start, if is_write { "writes" } else { "reads" });
        let is_racing =
            |it: &HostUse| it.writes.bytes.contains(address) || is_write && it.reads.bytes.contains(address);
        let racing = self.driver.order.pending().find(|work| work.host_use.as_ref().is_some_and(is_racing));
        // Work that has been reported is watched no longer, so that the rest of a loop runs at full speed.
        let racing =
            racing.and_then(|work| Some((work.label.clone(), work.host_use.take()?.writes.bytes.contains(address))));
        if allocation.freed.is_some() {
            let origin = self.origin();
            self.driver.report(ProblemKind::UseAfterFree, [Some(origin), None], |driver| {
                let (name, place) = (driver.name_of(&allocation), driver.sites.describe(origin.site, None));
                let message =
                    format!("use after free: the host {verb} {name}{place}{}", driver.history_of(&allocation));
                Problem::new(ProblemKind::UseAfterFree, message)
            });
        } else if let Some((label, is_written)) = racing {
            self.driver.order.has_host_use_changed = true;
            self.driver.watch.update(&mut self.driver.order, &mut self.program);
            let origin = self.origin();
            let calls = [Some(origin), label.origin];
            if !self.driver.is_waived(WaiverKind::Race, &allocation, calls) {
                self.driver.report(ProblemKind::EarlyHostAccess, calls, |driver| {
                    let work =
                        driver.describe_access(if is_written { AccessKind::Write } else { AccessKind::Read }, &label);
                    let (name, place) = (driver.name_of(&allocation), driver.sites.describe(origin.site, None));
                    let what = if label.name.is_some() { "kernel" } else { "copy" };
                    let message = format!(
                        "the host {verb} {name}, at byte {byte}, before the {what} that uses it has ended\n  {work}\n  \
                         the host {verb} it{place}\n  nothing waits in between: is a cudaStreamSynchronize missing?{}",
                        driver.history_of(&allocation)
                    );
                    Problem::new(ProblemKind::EarlyHostAccess, message).waivable(WaiverKind::Race, name)
                });
            }
        }
        self.driver.watch.open(address, &mut self.program)
    }
}
