//! Thirty-two lanes at once: registers of values, masks of lanes, and the host's vector unit.

/// The lanes of a warp.
pub const LANES: usize = 32;

/// A set of lanes, with lane 0 in bit 0.
pub type Mask = u32;

/// Every lane.
pub const ALL: Mask = Mask::MAX;

/// A 32-bit value for each lane.
pub type LaneValues = [u32; LANES];

const BITS: LaneValues = {
    let mut bits = [0; LANES];
    let mut lane = 0;
    while lane < LANES {
        bits[lane] = 1 << lane;
        lane += 1;
    }
    bits
};

/// The lanes in a mask, lowest first.
#[inline(always)]
pub fn each(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| first(mask));
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// The lowest lane of a mask that is not empty.
#[inline(always)]
pub fn first(mask: Mask) -> usize {
    mask.trailing_zeros() as usize % LANES
}

#[inline(always)]
pub fn has(mask: Mask, lane: usize) -> bool {
    mask & BITS[lane] != 0
}

/// All the lanes, for a loop that is to be vectorised.
///
/// The count is hidden from the optimiser. Given a constant, it unrolls the loop, scatters the
/// arrays over scalar registers and never puts them together again, which is several times slower.
#[inline(always)]
pub fn indices() -> std::ops::Range<usize> {
    0..std::hint::black_box(LANES) & LANES
}

#[inline(always)]
pub fn words(value: impl Fn(usize) -> u32) -> LaneValues {
    let mut words = [0; LANES];
    fill(&mut words, value);
    words
}

/// [`words`] in place, which spares the hottest paths a copy.
#[inline(always)]
pub fn fill(words: &mut LaneValues, value: impl Fn(usize) -> u32) {
    for lane in indices() {
        words[lane] = value(lane);
    }
}

/// The lanes for which `test` holds.
#[inline(always)]
pub fn those(test: impl Fn(usize) -> bool) -> Mask {
    let mut mask = 0;
    for lane in indices() {
        mask |= BITS[lane] & u32::from(test(lane)).wrapping_neg();
    }
    mask
}

/// Copies the lanes in `mask`.
#[inline(always)]
pub fn blend(into: &mut LaneValues, from: &LaneValues, mask: Mask) {
    if mask == ALL {
        *into = *from;
        return;
    }
    for lane in indices() {
        let chosen = u32::from(has(mask, lane)).wrapping_neg();
        into[lane] = from[lane] & chosen | into[lane] & !chosen;
    }
}

/// Whether lane loops run on vector and fused multiply-add instructions. Without them the results
/// are the same, and floating-point kernels are several times slower.
#[inline(always)]
pub fn is_vectorised() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    return cfg!(target_arch = "aarch64");
}

/// Runs `work` compiled for AVX2 and FMA where the host has them, since users build for plain
/// x86-64. Only what is inlined into `work` gains, so mark the closure `#[inline(always)]`.
#[inline(always)]
pub fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,fma")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        if is_vectorised() {
            // SAFETY: the CPU has just reported both features that `with_avx2` is compiled for.
            return unsafe { with_avx2(work) };
        }
    }
    work()
}

/// A register of a warp's register file: 32 bits for each lane. A predicate is a register of 0 and 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Register(pub u32);

impl Register {
    /// Always holds zero.
    pub const ZERO: Self = Self(0);
    /// Takes results that nothing reads.
    pub const SINK: Self = Self(1);

    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An operand of up to 64 bits. A narrower one has [`Register::ZERO`] or [`Register::SINK`] as its high half.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RegisterPair {
    pub low: Register,
    pub high: Register,
}

impl RegisterPair {
    pub const ZERO: Self = Self::source(Register::ZERO);
    pub const SINK: Self = Self::target(Register::SINK);

    pub const fn source(low: Register) -> Self {
        Self { low, high: Register::ZERO }
    }

    pub const fn target(low: Register) -> Self {
        Self { low, high: Register::SINK }
    }
}

/// The storage of a register, aligned so that no vector straddles a cache line.
#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
pub struct RegisterStorage(pub LaneValues);

#[inline(always)]
pub fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}
