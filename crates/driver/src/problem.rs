//! What the stand-in found wrong with a program, or could not do for it.

use std::fmt;

use kernelgate_emulator::{Fault, Waiver, WaiverKind, WaiverTarget};

use crate::program::HostLine;

/// One thing to tell the user.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Problem {
    pub kind: ProblemKind,
    /// A headline, and then indented lines that say who and where.
    pub message: String,
    /// What the user should do, for a refusal.
    pub next: Option<String>,
    /// The kernel that it concerns, named as in the source.
    pub kernel: Option<String>,
    /// The line of host code that made the call.
    pub line: Option<HostLine>,
    /// The emulator's own account of a kernel's fault.
    pub fault: Option<Box<Fault>>,
    /// A waiver that would let it pass, if any can.
    pub waiver: Option<Waiver>,
}

/// The kinds of [`Problem`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ProblemKind {
    /// Any fault that the emulator finds within one launch.
    KernelFault,
    /// Work on two streams touches the same bytes, one writes, and nothing orders them.
    StreamRace,
    /// The host touches pinned or managed memory that queued work may still be using.
    EarlyHostAccess,
    /// Memory, a stream or an event is used after it was freed, or freed twice.
    UseAfterFree,
    /// A copy or memset leaves its allocation.
    CopyOutOfBounds,
    /// A host pointer is used as a device's, or a call is given a pointer of the wrong kind.
    WrongPointer,
    /// A launch, a copy or other work was refused, and the program never asked for the error.
    UnreadLaunchError,
    /// A value that a kernel computed from uninitialised memory reaches the host.
    UninitialisedResult,
    /// A rule is broken for which CUDA need give no error, as by an overlapping copy or a capture that never ends.
    Misuse,
    /// The call is not served.
    NotServed,
    /// NVIDIA's own runtime is in the program.
    NvidiaRuntime,
    /// A module holds no PTX that the profile's GPU can run.
    NoPtx,
    /// A kernel uses something that the emulator lacks.
    UnsupportedKernel,
    /// An allocation or a launch is past the emulator's limits.
    TooLarge,
    /// A kernel waits on memory that the host could write, if it ran meanwhile.
    WaitsForHost,
    /// Work was refused, and the program asked for the error.
    LaunchError,
    /// Bytes that nothing wrote are copied to the host.
    UnwrittenCopy,
}

/// What a [`Problem`] means for a gate.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// It may be intended, so it fails nothing.
    Warning,
    /// The program could not be run as it is. That is never a pass.
    Refusal,
    /// The program is wrong.
    Fault,
}

impl ProblemKind {
    pub fn severity(self) -> Severity {
        match self {
            Self::LaunchError | Self::UnwrittenCopy => Severity::Warning,
            Self::NotServed
            | Self::NvidiaRuntime
            | Self::NoPtx
            | Self::UnsupportedKernel
            | Self::TooLarge
            | Self::WaitsForHost => Severity::Refusal,
            _ => Severity::Fault,
        }
    }

    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::KernelFault => "kernel-fault",
            Self::StreamRace => "stream-race",
            Self::EarlyHostAccess => "early-host-access",
            Self::UseAfterFree => "use-after-free",
            Self::CopyOutOfBounds => "copy-out-of-bounds",
            Self::WrongPointer => "wrong-pointer",
            Self::UnreadLaunchError => "unread-launch-error",
            Self::UninitialisedResult => "uninitialised-result",
            Self::Misuse => "misuse",
            Self::NotServed => "not-served",
            Self::NvidiaRuntime => "nvidia-runtime",
            Self::NoPtx => "no-ptx",
            Self::UnsupportedKernel => "unsupported-kernel",
            Self::TooLarge => "too-large",
            Self::WaitsForHost => "waits-for-host",
            Self::LaunchError => "launch-error",
            Self::UnwrittenCopy => "unwritten-copy",
        }
    }
}

impl Problem {
    pub(crate) fn new(kind: ProblemKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), next: None, kernel: None, line: None, fault: None, waiver: None }
    }

    /// The same, which a waiver of this kind on the allocation of this name would let pass.
    pub(crate) fn waivable(self, kind: WaiverKind, name: String) -> Self {
        Self { waiver: Some(Waiver { kind, target: WaiverTarget::Name(name) }), ..self }
    }

    pub(crate) fn next(self, step: impl Into<String>) -> Self {
        Self { next: Some(step.into()), ..self }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.next.iter().try_for_each(|step| write!(f, "\nnext: {step}"))
    }
}
