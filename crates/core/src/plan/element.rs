//! The types that buffers hold.

use super::minifloat::FloatFormat;
use half::{bf16, f16};
use serde::{Deserialize, Serialize};
use std::fmt;

/// An element type, as data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ElementType {
    F64,
    F32,
    F16,
    Bf16,
    F8e4m3,
    F8e5m2,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    Cf32,
    Cf64,
}

impl ElementType {
    pub fn size(self) -> usize {
        use ElementType::*;
        match self {
            F8e4m3 | F8e5m2 | I8 | U8 => 1,
            F16 | Bf16 | I16 | U16 => 2,
            F32 | I32 | U32 => 4,
            F64 | I64 | U64 | Cf32 => 8,
            Cf64 => 16,
        }
    }

    /// The type of one value: a complex element holds two.
    pub fn scalar(self) -> Self {
        match self {
            Self::Cf32 => Self::F32,
            Self::Cf64 => Self::F64,
            real => real,
        }
    }

    /// How many values an element holds.
    pub fn parts(self) -> usize {
        self.size() / self.scalar().size()
    }

    /// `None` for integers.
    pub fn float_format(self) -> Option<FloatFormat> {
        match self {
            Self::F64 | Self::Cf64 => Some(FloatFormat::F64),
            Self::F32 | Self::Cf32 => Some(FloatFormat::F32),
            Self::F16 => Some(FloatFormat::F16),
            Self::Bf16 => Some(FloatFormat::BF16),
            Self::F8e4m3 => Some(FloatFormat::E4M3),
            Self::F8e5m2 => Some(FloatFormat::E5M2),
            _ => None,
        }
    }

    pub fn is_signed_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// The value of one scalar, given its bits in the low end of a word.
    #[inline]
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::F64 | Self::Cf64 => f64::from_bits(bits),
            Self::F32 | Self::Cf32 => f32::from_bits(bits as u32).into(),
            Self::F16 => FloatFormat::F16.decode(bits),
            Self::Bf16 => FloatFormat::BF16.decode(bits),
            Self::F8e4m3 => FloatFormat::E4M3.decode(bits),
            Self::F8e5m2 => FloatFormat::E5M2.decode(bits),
            Self::I8 => (bits as i8).into(),
            Self::I16 => (bits as i16).into(),
            Self::I32 => (bits as i32).into(),
            Self::I64 => bits as i64 as f64,
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => bits as f64,
        }
    }

    /// The bits of the nearest scalar, ties to even. Integers saturate, and take NaN as zero.
    #[inline]
    pub fn encode(self, value: f64) -> u64 {
        let whole = || value.round_ties_even();
        match self {
            // Hosts disagree on the bits of a computed NaN.
            Self::F64 | Self::Cf64 if value.is_nan() => u64::MAX >> 1,
            Self::F32 | Self::Cf32 if value.is_nan() => (u32::MAX >> 1).into(),
            Self::F64 | Self::Cf64 => value.to_bits(),
            Self::F32 | Self::Cf32 => (value as f32).to_bits().into(),
            Self::F16 => FloatFormat::F16.encode(value),
            Self::Bf16 => FloatFormat::BF16.encode(value),
            Self::F8e4m3 => FloatFormat::E4M3.encode(value),
            Self::F8e5m2 => FloatFormat::E5M2.encode(value),
            Self::I8 => (whole() as i8 as u8).into(),
            Self::I16 => (whole() as i16 as u16).into(),
            Self::I32 => (whole() as i32 as u32).into(),
            Self::I64 => whole() as i64 as u64,
            Self::U8 => (whole() as u8).into(),
            Self::U16 => (whole() as u16).into(),
            Self::U32 => (whole() as u32).into(),
            Self::U64 => whole() as u64,
        }
    }

    /// The nearest value that this type holds.
    pub fn round(self, value: f64) -> f64 {
        self.decode(self.encode(value))
    }

    /// One scalar in the fewest digits that read back to the same bits; 64-bit integers exactly.
    pub fn format(self, bits: u64) -> String {
        let value = self.decode(bits);
        match self.scalar() {
            Self::I64 => (bits as i64).to_string(),
            Self::U64 => bits.to_string(),
            Self::F64 => format!("{value:?}"),
            Self::F32 => format!("{:?}", value as f32),
            integer if integer.float_format().is_none() => value.to_string(),
            _ => {
                let digits = (2..6).filter_map(|places| format!("{value:.places$e}").parse::<f64>().ok());
                format!("{:?}", { digits }.find(|short| self.encode(*short) == bits).unwrap_or(value))
            }
        }
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// An 8-bit float with four exponent bits: CUDA's `__nv_fp8_e4m3`. It has no infinities, so it saturates at ±448.
#[allow(non_camel_case_types)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct f8e4m3(u8);

/// An 8-bit float with five exponent bits: CUDA's `__nv_fp8_e5m2`.
#[allow(non_camel_case_types)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct f8e5m2(u8);

/// A complex number of `f32` or `f64`: CUDA's `float2` or `double2`.
///
/// Fills and references see a complex buffer as twice as many values, each real part before its imaginary one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Complex<T> {
    /// The real part.
    pub re: T,
    /// The imaginary part.
    pub im: T,
}

/// What the harness needs of an element. Users cannot name it, which seals [`Element`].
pub trait Storable: Sized {
    const TYPE: ElementType;
    fn append_to(self, bytes: &mut Vec<u8>);
    /// `bytes` has the element's size.
    fn read_from(bytes: &[u8]) -> Self;
}

/// A type that buffers hold and kernels take by value.
///
/// These are `f64`, `f32`, [`f16`](struct@f16), [`bf16`], [`f8e4m3`], [`f8e5m2`], the integers of 8 to 64 bits and [`Complex`].
pub trait Element: Storable + Copy + Default + PartialEq + fmt::Debug + Send + Sync + 'static {
    /// The type's name in CUDA C++, for naming a template's instance.
    const CUDA: &'static str;
    /// The type's name in the names of tests.
    const NAME: &'static str;

    /// The nearest element, ties to even. Integers saturate; a complex number gets `value` as its real part.
    fn from_f64(value: f64) -> Self {
        let mut bytes = [0; 16];
        bytes[..8].copy_from_slice(&Self::TYPE.encode(value).to_le_bytes());
        Self::read_from(&bytes[..Self::TYPE.size()])
    }

    /// The element's value, or its real part.
    fn to_f64(self) -> f64 {
        let mut bytes = Vec::new();
        self.append_to(&mut bytes);
        Self::TYPE.decode(word(&bytes[..Self::TYPE.scalar().size()]))
    }
}

/// One, two, four or eight little-endian bytes as a word.
#[inline]
pub fn word(bytes: &[u8]) -> u64 {
    match *bytes {
        [a] => a.into(),
        [a, b] => u16::from_le_bytes([a, b]).into(),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => u64::from_le_bytes(std::array::from_fn(|i| bytes[i])),
    }
}

macro_rules! elements {
    ($($rust:ty, $kind:ident, $name:literal, $cuda:literal;)*) => {$(
        impl Element for $rust {
            const CUDA: &'static str = $cuda;
            const NAME: &'static str = $name;
        }

        impl Storable for $rust {
            const TYPE: ElementType = ElementType::$kind;

            fn append_to(self, bytes: &mut Vec<u8>) {
                bytes.extend_from_slice(&self.to_le_bytes());
            }

            fn read_from(bytes: &[u8]) -> Self {
                Self::from_le_bytes(bytes.try_into().expect("callers pass one element"))
            }
        }
    )*};
}

elements! {
    f64, F64, "f64", "double";
    f32, F32, "f32", "float";
    f16, F16, "f16", "__half";
    bf16, Bf16, "bf16", "__nv_bfloat16";
    f8e4m3, F8e4m3, "f8e4m3", "__nv_fp8_e4m3";
    f8e5m2, F8e5m2, "f8e5m2", "__nv_fp8_e5m2";
    i8, I8, "i8", "signed char";
    i16, I16, "i16", "short";
    i32, I32, "i32", "int";
    i64, I64, "i64", "long long";
    u8, U8, "u8", "unsigned char";
    u16, U16, "u16", "unsigned short";
    u32, U32, "u32", "unsigned int";
    u64, U64, "u64", "unsigned long long";
    Complex<f32>, Cf32, "cf32", "float2";
    Complex<f64>, Cf64, "cf64", "double2";
}

macro_rules! byte_floats {
    ($($name:ident)*) => {$(
        impl $name {
            /// The value with these bits.
            pub const fn from_bits(bits: u8) -> Self {
                Self(bits)
            }

            /// The value's bits.
            pub const fn to_bits(self) -> u8 {
                self.0
            }

            fn to_le_bytes(self) -> [u8; 1] {
                [self.0]
            }

            fn from_le_bytes([bits]: [u8; 1]) -> Self {
                Self(bits)
            }
        }
    )*};
}

byte_floats!(f8e4m3 f8e5m2);

macro_rules! complex_bytes {
    ($($part:ty)*) => {$(
        impl Complex<$part> {
            fn to_le_bytes(self) -> Vec<u8> {
                [self.re.to_le_bytes(), self.im.to_le_bytes()].concat()
            }

            fn from_le_bytes(bytes: [u8; size_of::<Self>()]) -> Self {
                let (re, im) = bytes.split_at(size_of::<$part>());
                Self { re: Storable::read_from(re), im: Storable::read_from(im) }
            }
        }
    )*};
}

complex_bytes!(f32 f64);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conversions_round_and_saturate() {
        assert_eq!([2.5, -300.0, f64::NAN].map(i8::from_f64), [2, -128, 0]);
        assert_eq!(Complex::<f32>::from_f64(1.5), Complex { re: 1.5, im: 0.0 });
        assert_eq!(f8e4m3::from_f64(-1000.0).to_f64(), -448.0);
    }

    #[test]
    fn values_print_briefly_and_exactly() {
        assert_eq!(ElementType::F16.format(ElementType::F16.encode(0.1)), "0.1");
        assert_eq!(ElementType::U64.format(u64::MAX), "18446744073709551615");
        assert_eq!(ElementType::I16.format(0xFFFF), "-1");
        assert_eq!(ElementType::F8e4m3.to_string(), f8e4m3::NAME);
    }
}
