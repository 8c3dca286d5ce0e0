//! Correctly rounded arithmetic in software, for any format and rounding mode.
//!
//! Every format's values fit in an `f64`, so operands are `f64`. An operation gives an [`Exact`],
//! which [`Format::round`] rounds once.

use crate::ptx::{Modifiers, Type};

/// A rounding mode, such as `.rn` or `.rz`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rounding {
    NearestEven,
    NearestAway,
    Zero,
    Down,
    Up,
}

impl Rounding {
    pub(crate) fn take(modifiers: &mut Modifiers) -> Option<Self> {
        modifiers.take_with(Self::named)
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Some(match name {
            "rn" => Self::NearestEven,
            "rna" => Self::NearestAway,
            "rz" => Self::Zero,
            "rm" => Self::Down,
            "rp" => Self::Up,
            _ => return None,
        })
    }

    /// Rounds to an integer.
    #[inline(always)]
    pub(crate) fn to_integer(self, value: f64) -> f64 {
        match self {
            Self::NearestEven => value.round_ties_even(),
            Self::NearestAway => value.round(),
            Self::Zero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }
}

/// A result before rounding. Where it is not exact, its lowest bit is set and lies far below the
/// bits that any format keeps.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Exact {
    Nan,
    Infinite {
        negative: bool,
    },
    /// `mantissa × 2^exponent`.
    Finite {
        negative: bool,
        mantissa: u128,
        exponent: i32,
    },
}

impl From<f64> for Exact {
    fn from(value: f64) -> Self {
        let negative = value.is_sign_negative();
        if value.is_nan() {
            return Self::Nan;
        } else if value.is_infinite() {
            return Self::Infinite { negative };
        }
        let (mantissa, exponent) = parts(value);
        Self::Finite { negative, mantissa, exponent }
    }
}

impl From<i128> for Exact {
    fn from(value: i128) -> Self {
        Self::Finite { negative: value < 0, mantissa: value.unsigned_abs(), exponent: 0 }
    }
}

fn parts(value: f64) -> (u128, i32) {
    let (field, fraction) = ((value.to_bits() >> 52 & 0x7FF) as i32, value.to_bits() & ((1 << 52) - 1));
    match field {
        0 => (fraction.into(), -1074),
        _ => ((fraction | 1 << 52).into(), field - 1075),
    }
}

/// Moves the top bit of a mantissa that is not zero up to bit `top`.
fn normalise((mantissa, exponent): (u128, i32), top: u32) -> (u128, i32) {
    let shift = top - mantissa.ilog2();
    (mantissa << shift, exponent - shift as i32)
}

fn is_ordinary(value: f64) -> bool {
    value.is_finite() && value != 0.0
}

pub(crate) fn multiply(a: f64, b: f64) -> Exact {
    if !is_ordinary(a) || !is_ordinary(b) {
        return (a * b).into();
    }
    let ((a_mantissa, a_exponent), (b_mantissa, b_exponent)) = (parts(a), parts(b));
    Exact::Finite {
        negative: (a < 0.0) != (b < 0.0),
        mantissa: a_mantissa * b_mantissa,
        exponent: a_exponent + b_exponent,
    }
}

/// `a × b + c`. The rounding mode decides the sign of an exact zero.
pub(crate) fn multiply_add(a: f64, b: f64, c: f64, rounding: Rounding) -> Exact {
    let product = multiply(a, b);
    let Exact::Finite { negative, mantissa, exponent } = product else {
        return (a * b + c).into();
    };
    let cancelled = if rounding == Rounding::Down { -0.0 } else { 0.0 };
    let same_sign = negative == c.is_sign_negative();
    match (mantissa == 0, c == 0.0) {
        _ if !c.is_finite() => return c.into(),
        (true, true) if !same_sign => return cancelled.into(),
        (true, _) => return c.into(),
        (false, true) => return product,
        (false, false) => {}
    }
    let (p, q) = (normalise((mantissa, exponent), 125), normalise(parts(c), 125));
    let (large, small, negative) = match (p.1, p.0) >= (q.1, q.0) {
        true => (p, q, negative),
        false => (q, p, c < 0.0),
    };
    let gap = (large.1 - small.1) as u32;
    let kept = small.0.unbounded_shr(gap);
    let aligned = kept | u128::from(kept.unbounded_shl(gap) != small.0);
    match if same_sign { large.0 + aligned } else { large.0 - aligned } {
        0 => cancelled.into(),
        mantissa => Exact::Finite { negative, mantissa, exponent: large.1 },
    }
}

pub(crate) fn divide(a: f64, b: f64) -> Exact {
    if !is_ordinary(a) || !is_ordinary(b) {
        return (a / b).into();
    }
    let (top, bottom) = (normalise(parts(a), 126), normalise(parts(b), 52));
    Exact::Finite {
        negative: (a < 0.0) != (b < 0.0),
        mantissa: (top.0 / bottom.0) | u128::from(top.0 % bottom.0 != 0),
        exponent: top.1 - bottom.1,
    }
}

pub(crate) fn square_root(a: f64) -> Exact {
    if !is_ordinary(a) || a < 0.0 {
        return a.sqrt().into();
    }
    let (mantissa, exponent) = normalise(parts(a), 124);
    let square = mantissa << (exponent & 1);
    let root = square.isqrt();
    Exact::Finite { negative: false, mantissa: root | u128::from(root * root != square), exponent: exponent >> 1 }
}

/// The order in which sources hand on a NaN's payload.
#[inline(always)]
pub(crate) const fn nan_precedence(is_division: bool) -> [usize; 3] {
    if is_division { [0, 1, 2] } else { [1, 2, 0] }
}

/// A binary floating-point format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
}

impl Format {
    pub(crate) const F64: Self = Self::new(11, 52);
    pub(crate) const F32: Self = Self::new(8, 23);
    /// Nineteen bits, which a register holds at its top.
    pub(crate) const TF32: Self = Self::new(8, 10);
    pub(crate) const F16: Self = Self::new(5, 10);
    pub(crate) const BF16: Self = Self::new(8, 7);
    pub(crate) const E5M2: Self = Self::new(5, 2);
    /// It has no infinity, and only all ones is NaN.
    pub(crate) const E4M3: Self = Self::new(4, 3);

    const fn new(exponent_bits: u32, fraction_bits: u32) -> Self {
        Self { exponent_bits, fraction_bits }
    }

    /// The format of a type's elements, and how many it packs.
    pub(crate) fn of(ty: Type) -> Option<(Self, u32)> {
        Some(match ty {
            Type::F64 => (Self::F64, 1),
            Type::F32 => (Self::F32, 1),
            Type::F16 => (Self::F16, 1),
            Type::F16x2 => (Self::F16, 2),
            Type::Bf16 => (Self::BF16, 1),
            Type::Bf16x2 => (Self::BF16, 2),
            Type::E4m3x2 => (Self::E4M3, 2),
            Type::E5m2x2 => (Self::E5M2, 2),
            _ => return None,
        })
    }

    pub(crate) fn bits(self) -> u32 {
        1 + self.exponent_bits + self.fraction_bits
    }

    pub(crate) fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub(crate) fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// The NaN that instructions produce.
    pub(crate) fn nan(self) -> u64 {
        if self == Self::F64 { 0xFFF8 << 48 } else { self.sign() - 1 }
    }

    #[inline(always)]
    pub(crate) fn is_nan(self, bits: u64) -> bool {
        bits & (self.sign() - 1) > self.largest() + u64::from(self != Self::E4M3)
    }

    /// The quiet NaN that keeps the sign and the top of the payload of `bits`, a NaN of `source`.
    #[inline(always)]
    pub(crate) fn nan_from(self, source: Self, bits: u64) -> u64 {
        let payload = bits << (64 - source.fraction_bits) | 1 << 63;
        let sign = if bits & source.sign() == 0 { 0 } else { self.sign() };
        sign | (self.largest() + 1) | payload >> (64 - self.fraction_bits)
    }

    /// The result of an operation on `operands` that gives NaN. Only double precision hands on an
    /// operand's payload: that of the first NaN among them.
    #[inline(always)]
    pub(crate) fn nan_after(self, [a, b, c]: [u64; 3]) -> u64 {
        let or_else = |bits, other| if self.is_nan(bits) { self.nan_from(self, bits) } else { other };
        if self == Self::F64 { or_else(a, or_else(b, or_else(c, self.nan()))) } else { self.nan() }
    }

    pub(crate) fn one(self) -> u64 {
        (self.bias() as u64) << self.fraction_bits
    }

    fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    /// The bits of the largest finite value.
    pub(crate) fn largest(self) -> u64 {
        match self {
            Self::E4M3 => 0x7E,
            _ => self.sign() - (1 << self.fraction_bits) - 1,
        }
    }

    /// Turns a subnormal into a zero of the same sign.
    pub(crate) fn flush(self, bits: u64) -> u64 {
        match (bits & (self.sign() - 1)) >> self.fraction_bits {
            0 => bits & self.sign(),
            _ => bits,
        }
    }

    /// The value of the low bits of `bits`.
    #[inline]
    pub(crate) fn value(self, bits: u64) -> f64 {
        match self {
            Self::F64 => return f64::from_bits(bits),
            Self::F32 => return f32::from_bits(bits as u32).into(),
            _ => {}
        }
        let magnitude = bits & (self.sign() - 1);
        let value = if magnitude <= self.largest() {
            let field = (magnitude >> self.fraction_bits).max(1);
            let mantissa = magnitude - ((field - 1) << self.fraction_bits);
            let exponent = field as i32 - self.bias() - self.fraction_bits as i32;
            mantissa as f64 * f64::from_bits(((exponent + 1023) as u64) << 52)
        } else if magnitude == self.largest() + 1 && self != Self::E4M3 {
            f64::INFINITY
        } else {
            f64::NAN
        };
        if bits & self.sign() == 0 { value } else { -value }
    }

    pub(crate) fn nearest(self, value: f64) -> u64 {
        self.round(value.into(), Rounding::NearestEven)
    }

    /// Rounds for `.ftz`, which judges a result as if its exponent had no floor: one that reaches
    /// the smallest normal only through a subnormal's coarser rounding is flushed as well.
    pub(crate) fn round_flushing(self, exact: Exact, rounding: Rounding) -> u64 {
        if let Exact::Finite { negative, mantissa, exponent } = exact {
            let doubled = self.round(Exact::Finite { negative, mantissa, exponent: exponent + 1 }, rounding);
            if doubled & !self.sign() < 2 << self.fraction_bits {
                return doubled & self.sign();
            }
        }
        self.round(exact, rounding)
    }

    pub(crate) fn round(self, exact: Exact, rounding: Rounding) -> u64 {
        let sign = |negative| if negative { self.sign() } else { 0 };
        let (negative, mantissa, exponent) = match exact {
            Exact::Nan => return self.nan(),
            Exact::Infinite { negative } => return sign(negative) | (self.largest() + 1),
            Exact::Finite { negative, mantissa: 0, .. } => return sign(negative),
            Exact::Finite { negative, mantissa, exponent } => (negative, mantissa, exponent),
        };
        let (mantissa, exponent) = normalise((mantissa, exponent), 126);
        let field = (exponent + 126 + self.bias()).max(1);
        let dropped = (field - self.bias() - self.fraction_bits as i32 - exponent).min(128) as u32;
        let kept = mantissa.unbounded_shr(dropped);
        let (rest, half) = (mantissa - kept.unbounded_shl(dropped), 1 << (dropped - 1));
        let outwards = rounding == if negative { Rounding::Down } else { Rounding::Up };
        let (up, may_overflow) = match rounding {
            Rounding::NearestEven => (rest > half || rest == half && kept & 1 == 1, true),
            Rounding::NearestAway => (rest >= half, true),
            _ => (outwards && rest != 0, outwards),
        };
        // The mantissa's leading one carries into the exponent field.
        let magnitude = ((field as u128 - 1) << self.fraction_bits) + kept + u128::from(up);
        let limit = self.largest() + u64::from(may_overflow);
        sign(negative) | magnitude.min(limit.into()) as u64
    }
}

/// What `.ftz`, `.sat`, `.relu` and `.satfinite` do to a rounded result.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct ResultModifiers {
    pub flush: bool,
    pub saturate: bool,
    pub relu: bool,
    pub finite: bool,
}

impl ResultModifiers {
    pub(crate) fn take(modifiers: &mut Modifiers) -> Self {
        Self {
            flush: modifiers.take("ftz"),
            saturate: modifiers.take("sat"),
            relu: modifiers.take("relu"),
            finite: modifiers.take("satfinite"),
        }
    }

    /// An operand's bits, flushed if `.ftz` says so.
    pub(crate) fn operand(self, format: Format, bits: u64) -> u64 {
        if self.flush { format.flush(bits & format.mask()) } else { bits & format.mask() }
    }

    pub(crate) fn result(self, format: Format, bits: u64) -> u64 {
        let bits = self.operand(format, bits);
        let (sign, magnitude) = (bits & format.sign(), bits & !format.sign());
        if format.is_nan(bits) {
            if self.saturate { 0 } else { bits }
        } else if sign != 0 && (self.saturate || self.relu) {
            0
        } else if self.saturate {
            bits.min(format.one())
        } else if self.finite {
            sign | magnitude.min(format.largest())
        } else {
            bits
        }
    }
}
