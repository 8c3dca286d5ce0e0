//! Floats of 8 and 16 bits, rounded once from `f64`.
//!
//! `half` rounds through `f32`, which is one ULP off just above a tie, and inputs are a stored format.

/// A binary floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatFormat {
    pub exponent_bits: u32,
    pub mantissa_bits: u32,
    /// E4M3 spends its top exponent on finite values, keeping one pattern for NaN.
    pub has_infinity: bool,
}

impl FloatFormat {
    pub const F64: Self = Self::ieee(11, 52);
    pub const F32: Self = Self::ieee(8, 23);
    pub const F16: Self = Self::ieee(5, 10);
    pub const BF16: Self = Self::ieee(8, 7);
    pub const E5M2: Self = Self::ieee(5, 2);
    pub const E4M3: Self = Self { exponent_bits: 4, mantissa_bits: 3, has_infinity: false };

    const fn ieee(exponent_bits: u32, mantissa_bits: u32) -> Self {
        Self { exponent_bits, mantissa_bits, has_infinity: true }
    }

    fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    fn sign_bit(self) -> u64 {
        1 << (self.exponent_bits + self.mantissa_bits)
    }

    fn largest_bits(self) -> u64 {
        self.sign_bit() - 1 - if self.has_infinity { 1 << self.mantissa_bits } else { 1 }
    }

    /// The gap between 1 and the next value.
    pub fn epsilon(self) -> f64 {
        power_of_two(-(self.mantissa_bits as i32))
    }

    pub fn least_normal(self) -> f64 {
        power_of_two(1 - self.bias())
    }

    pub fn least_subnormal(self) -> f64 {
        self.least_normal() * self.epsilon()
    }

    pub fn largest(self) -> f64 {
        self.decode(self.largest_bits())
    }

    #[inline]
    pub fn decode(self, bits: u64) -> f64 {
        let magnitude = bits & (self.sign_bit() - 1);
        let exponent = (magnitude >> self.mantissa_bits) as i32;
        let fraction = (magnitude & ((1 << self.mantissa_bits) - 1)) as f64 * self.epsilon();
        let value = if magnitude > self.largest_bits() {
            if fraction == 0.0 { f64::INFINITY } else { f64::NAN }
        } else if exponent == 0 {
            fraction * self.least_normal()
        } else {
            (1.0 + fraction) * power_of_two(exponent - self.bias())
        };
        if bits & self.sign_bit() == 0 { value } else { -value }
    }

    /// Rounds to nearest, ties to even. Overflow gives infinity, or the largest value where there is none.
    #[inline]
    pub fn encode(self, value: f64) -> u64 {
        if value.is_nan() {
            return self.sign_bit() - 1;
        }
        let sign = if value.is_sign_negative() { self.sign_bit() } else { 0 };
        let least = 1 - self.bias();
        let exponent = ((value.abs().to_bits() >> 52) as i32 - 1023).clamp(least, self.bias() + 1);
        let steps = (value.abs() * power_of_two(self.mantissa_bits as i32 - exponent)).round_ties_even();
        // The leading one of a normal value, and a carry out of the mantissa, both add to the exponent field.
        let magnitude = (((exponent - least) as u64) << self.mantissa_bits).saturating_add(steps as u64);
        sign | magnitude.min(self.largest_bits() + u64::from(self.has_infinity))
    }
}

/// 2 to a power from -1022 to 1023.
#[inline]
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_decodes_as_half_does() {
        let same = |a: f64, b: f64| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
        for bits in 0..=u16::MAX {
            assert!(same(FloatFormat::F16.decode(bits.into()), half::f16::from_bits(bits).to_f64()));
            assert!(same(FloatFormat::BF16.decode(bits.into()), half::bf16::from_bits(bits).to_f64()));
        }
    }

    #[test]
    fn every_tie_goes_to_even_and_its_neighbours_do_not() {
        for format in [FloatFormat::F16, FloatFormat::BF16, FloatFormat::E4M3, FloatFormat::E5M2] {
            for bits in 0..format.largest_bits() {
                let tie = (format.decode(bits) + format.decode(bits + 1)) / 2.0;
                assert_eq!(format.encode(format.decode(bits)), bits);
                assert_eq!(format.encode(tie), bits + bits % 2);
                assert_eq!(format.encode(tie.next_down()), bits);
                assert_eq!(format.encode(-tie.next_up()), format.sign_bit() | (bits + 1));
            }
        }
    }

    #[test]
    fn the_ends_of_the_range() {
        assert_eq!((FloatFormat::E4M3.largest(), FloatFormat::E5M2.largest()), (448.0, 57344.0));
        assert_eq!((FloatFormat::F64.largest(), FloatFormat::F32.largest()), (f64::MAX, f32::MAX.into()));
        assert_eq!(FloatFormat::F16.encode(65520.0), 0x7C00);
        assert_eq!(FloatFormat::F16.encode(f64::NEG_INFINITY), 0xFC00);
        assert_eq!(FloatFormat::E4M3.encode(1e300), 0x7E);
        assert!(FloatFormat::E4M3.decode(0xFF).is_nan());
    }
}
