//! The `.approx` and `.full` forms. The ISA bounds their error and leaves their bits open, so they
//! are computed as well as their result's format allows.

use super::LaneFunction;
use super::float::elementwise;
use super::native::{self, canonical, flush};
use super::soft::{Format, ResultModifiers, Rounding};
use crate::ptx::Type;

pub(crate) fn decode(opcode: &str, ty: Type, full_range: bool, finish: ResultModifiers) -> Option<LaneFunction> {
    let (format, _) = Format::of(ty)?;
    let ftz = finish.flush;
    let f: fn(f64) -> f64 = match (opcode, ty) {
        ("div", Type::F32) if !full_range => return Some(LaneFunction::binary(move |a, b| divide(a, b, ftz))),
        ("div" | "rcp" | "sqrt", Type::F32) => return native::arithmetic(opcode, ty, Rounding::NearestEven, finish),
        ("ex2", Type::F32) => {
            return Some(LaneFunction::unary(
                #[inline(always)]
                move |a: f32| canonical(flush(exp2(a.into()) as f32, ftz)),
            ));
        }
        ("rsqrt", Type::F32) => {
            return Some(LaneFunction::unary(move |a| canonical((1.0 / f64::from(flush(a, ftz)).sqrt()) as f32)));
        }
        ("rcp", _) => |a| 1.0 / a,
        ("rsqrt", _) => |a| 1.0 / a.sqrt(),
        ("ex2", _) => exp2,
        ("lg2", _) => f64::log2,
        ("sin", _) => f64::sin,
        ("cos", _) => f64::cos,
        ("tanh", _) => f64::tanh,
        _ => return None,
    };
    if ty == Type::F64 && ftz {
        // These two read and write only the top word.
        const TOP: u64 = !0 << 32;
        return Some(elementwise(ty, format, finish, move |[a, ..]| match f(format.value(a & TOP)) {
            result if result.is_nan() => 0x7FFF_FFFF << 32,
            result => result.to_bits() & TOP,
        }));
    }
    Some(elementwise(ty, format, finish, move |[a, ..]| format.nearest(f(format.value(a)))))
}

/// `a × (1 / b)`, whose reciprocal is zero once it would be subnormal.
#[inline(always)]
fn divide(a: f32, b: f32, ftz: bool) -> f32 {
    let (a, b) = (flush(a, ftz), flush(b, ftz));
    let quotient = if b.abs() > 1.0 / f32::MIN_POSITIVE { a * 0.0_f32.copysign(b) } else { a / b };
    canonical(flush(quotient, ftz))
}

/// `2^x` to 1e-11, for formats up to single precision. It has no calls, so it vectorises.
#[inline(always)]
fn exp2(x: f64) -> f64 {
    const SHIFTER: f64 = (3_u64 << 51) as f64;
    let x = x.clamp(-200.0, 200.0);
    // The sum holds the nearest integer in its low bits.
    let shifted = x + SHIFTER;
    let y = (x - (shifted - SHIFTER)) * std::f64::consts::LN_2;
    let mut series = 1.0 / 362_880.0;
    for factorial in [40_320.0, 5040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
        series = series * y + 1.0 / factorial;
    }
    series * f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52)
}
