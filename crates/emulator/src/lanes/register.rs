//! Registers as the emulator numbers them. Each is 32 bits wide, so a 64-bit PTX register is a pair.

use super::LaneValues;

/// The index of a 32-bit register in a warp's register file. A predicate is a register that holds 0 or 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Register(pub u32);

impl Register {
    /// Always holds zero.
    pub(crate) const ZERO: Self = Self(0);
    /// Takes results that nothing reads.
    pub(crate) const SINK: Self = Self(1);

    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// An operand of up to 64 bits. A narrower one has [`Register::ZERO`] or [`Register::SINK`] as its high half.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct RegisterPair {
    pub low: Register,
    pub high: Register,
}

impl RegisterPair {
    pub(crate) const ZERO: Self = Self::source(Register::ZERO);
    pub(crate) const SINK: Self = Self::target(Register::SINK);

    pub(crate) const fn source(low: Register) -> Self {
        Self { low, high: Register::ZERO }
    }

    pub(crate) const fn target(low: Register) -> Self {
        Self { low, high: Register::SINK }
    }
}

/// One register's value in every lane, aligned so that no vector straddles a cache line.
#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
pub(crate) struct RegisterStorage(pub LaneValues);
