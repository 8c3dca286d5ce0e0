//! A kernel that did not run to its end.

use serde::{Deserialize, Serialize};

/// An error that stopped a kernel or a host step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub kind: FaultKind,
    /// The kernel, as the user named it.
    pub kernel: String,
    /// What happened, in words. It may take several lines.
    pub detail: String,
    /// The file and line, where the device can tell.
    pub place: Option<(String, u32)>,
}

/// The cause of a [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FaultKind {
    /// A GPU touched an unmapped page.
    OutOfBounds,
    /// A GPU passed the time limit.
    Hang,
    /// A kernel stopped a GPU in another way: a misaligned address, an assertion, a trap.
    Stopped,
    /// A GPU failed by itself, as with an ECC error. That says nothing of the kernel, so it is never a finding.
    Hardware,
    /// On the emulator, a block passed the limit on steps, or waits for something that never happens.
    EndlessLoop,
    /// One of the emulator's other checks failed.
    Emulated,
    /// The user's host code returned an error or panicked.
    Host,
    /// compute-sanitizer reported it.
    Sanitized,
}

impl Fault {
    /// Whether the kernel ran until its limit.
    pub fn is_hang(&self) -> bool {
        matches!(self.kind, FaultKind::Hang | FaultKind::EndlessLoop)
    }
}

impl FaultKind {
    /// What a `CUresult` from waiting for a kernel means, and how to say it.
    pub fn of_cuda_error(code: u32) -> (Self, &'static str) {
        match code {
            700 => (Self::OutOfBounds, "out of bounds read or write"),
            702 => (Self::Hang, "stopped by the system's watchdog"),
            710 => (Self::Stopped, "failed assert"),
            716 => (Self::Stopped, "misaligned access"),
            // A stack error, an illegal instruction, address space or program counter, a trap, leaked tensor memory.
            714 | 715 | 717 | 718 | 719 | 721 => (Self::Stopped, "stopped by the GPU"),
            _ => (Self::Hardware, "the GPU or its driver failed"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_kernel_can_cause_is_blamed_on_it() {
        let (ecc, nvlink, contained, unknown, trap) = (214, 220, 226, 999, 719);
        for code in [ecc, nvlink, contained, unknown] {
            assert_eq!(FaultKind::of_cuda_error(code).0, FaultKind::Hardware, "{code}");
        }
        assert_eq!(FaultKind::of_cuda_error(trap).0, FaultKind::Stopped);
    }
}
