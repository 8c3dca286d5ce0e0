//! The floating-point forms that kernels spend their time in, on the host's own arithmetic.
//! Each must give the same bits as its general form.

use super::LaneFunction;
use super::soft::{Format, ResultModifiers, Rounding, nan_precedence};
use crate::ptx::Type;

/// A GPU has one single-precision NaN.
#[inline(always)]
pub(crate) fn canonical(value: f32) -> f32 {
    if value.is_nan() { f32::from_bits(0x7FFF_FFFF) } else { value }
}

/// Flushes a subnormal when `on`, without a branch.
#[inline(always)]
pub(crate) fn flush(value: f32, on: bool) -> f32 {
    let lost = u32::from(on & (value.abs() < f32::MIN_POSITIVE)).wrapping_neg() >> 1;
    f32::from_bits(value.to_bits() & !lost)
}

#[inline(always)]
pub(crate) fn from_f16(bits: u32) -> f32 {
    let magnitude = bits & 0x7FFF;
    let value = if magnitude < 0x400 {
        (magnitude as i32 as f32 / 16_777_216.0).to_bits()
    } else {
        (magnitude << 13) + if magnitude < 0x7C00 { 112 << 23 } else { 224 << 23 }
    };
    f32::from_bits(value | (bits & 0x8000) << 16)
}

#[inline(always)]
pub(crate) fn to_f16(value: f32) -> u32 {
    let magnitude = value.abs().to_bits();
    let rounded = if magnitude < 113 << 23 {
        // Adding a half leaves a subnormal's bits at the bottom, rounded by the host.
        (value.abs() + 0.5).to_bits() - 0.5_f32.to_bits()
    } else {
        ((magnitude - (112 << 23) + 0xFFF + (magnitude >> 13 & 1)) >> 13).min(0x7C00)
    };
    if value.is_nan() { 0x7FFF } else { rounded | value.to_bits() >> 16 & 0x8000 }
}

#[inline(always)]
pub(crate) fn from_bf16(bits: u32) -> f32 {
    f32::from_bits(bits << 16)
}

#[inline(always)]
pub(crate) fn to_bf16(value: f32) -> u32 {
    let bits = value.to_bits();
    if value.is_nan() { 0x7FFF } else { (bits + 0x7FFF + (bits >> 16 & 1)) >> 16 }
}

/// `a × b + c` as the nearest single, and what that leaves out, of which only the sign is exact.
#[inline(always)]
fn fused_with_error(a: f32, b: f32, c: f32) -> (f32, f64) {
    let (product, addend) = (f64::from(a) * f64::from(b), f64::from(c));
    let sum = product + addend;
    let share = sum - product;
    let lost = (product - (sum - share)) + (addend - share);
    let nearest = a.mul_add(b, c);
    (nearest, (sum - f64::from(nearest)) + lost)
}

/// `fma.rm.f32`, which `expf` is built on.
#[inline(always)]
fn fused_down(a: f32, b: f32, c: f32) -> f32 {
    // Rounding the negation up also gives an exact zero its sign.
    let (nearest, error) = fused_with_error(-a, b, -c);
    let step = if nearest.is_sign_negative() { -1 } else { 1 };
    let up = nearest.to_bits().wrapping_add_signed(if error > 0.0 { step } else { 0 });
    -f32::from_bits(up)
}

/// `a × b + c` rounded to odd, so that rounding it again to 16 bits is correct.
#[inline(always)]
fn fused_odd(a: f32, b: f32, c: f32) -> f32 {
    let (nearest, error) = fused_with_error(a, b, c);
    let inexact = error.abs() > 0.0;
    let overshot = inexact & ((error < 0.0) != nearest.is_sign_negative());
    f32::from_bits((nearest.to_bits() - u32::from(overshot)) | u32::from(inexact))
}

#[inline(always)]
fn extreme(a: f32, b: f32, maximum: bool) -> f32 {
    let order = |value: f32| value.to_bits() as i32 ^ (value.to_bits() as i32 >> 31 & i32::MAX);
    if b.is_nan() | !a.is_nan() & ((order(a) > order(b)) == maximum) { a } else { b }
}

fn unflushed(f: impl Fn(f32, f32, f32) -> f32 + Send + Sync + 'static) -> LaneFunction {
    LaneFunction::ternary(
        #[inline(always)]
        move |a, b, c| canonical(f(a, b, c)),
    )
}

fn single(ftz: bool, f: impl Fn(f32, f32, f32) -> f32 + Send + Sync + 'static) -> LaneFunction {
    match ftz {
        false => unflushed(f),
        true => unflushed(
            #[inline(always)]
            move |a, b, c| flush(f(flush(a, true), flush(b, true), flush(c, true)), true),
        ),
    }
}

/// [`single`] for a function that rounds `a × g(b) + c`, with the `.ftz` of [`Format::round_flushing`].
fn scaling(ftz: bool, f: impl Fn(f32, f32, f32) -> f32 + Send + Sync + 'static) -> LaneFunction {
    if !ftz {
        return unflushed(f);
    }
    unflushed(
        #[inline(always)]
        move |a, b, c| {
            let (a, b, c) = (flush(a, true), flush(b, true), flush(c, true));
            let (result, is_tiny) = (f(a, b, c), f(2.0 * a, b, 2.0 * c).abs() < 2.0 * f32::MIN_POSITIVE);
            if is_tiny { 0_f32.copysign(result) } else { result }
        },
    )
}

/// The optimiser takes a NaN from `sqrt` to be as good as any other, and would drop [`canonical`].
#[inline(always)]
fn square_root(a: f32) -> f32 {
    if a < 0.0 { f32::NAN } else { a.abs().sqrt().copysign(a) }
}

fn double<const DIVIDES: bool>(f: impl Fn(f64, f64, f64) -> f64 + Send + Sync + 'static) -> LaneFunction {
    LaneFunction::ternary(
        #[inline(always)]
        move |a: f64, b: f64, c: f64| match f(a, b, c) {
            result if result.is_nan() => {
                Format::F64.nan_after(nan_precedence(DIVIDES).map(|index| [a, b, c][index].to_bits()))
            }
            result => result.to_bits(),
        },
    )
}

/// Adds, subtracts and multiplies as cases of one fused operation, to keep the code small.
fn half(
    opcode: &str,
    mask: u32,
    widen: impl Fn(u32) -> f32 + Send + Sync + 'static,
    narrow: impl Fn(f32) -> u32 + Send + Sync + 'static,
) -> Option<LaneFunction> {
    let (sign, adds, multiplies) = match opcode {
        "add" => (1.0, true, false),
        "sub" => (-1.0, true, false),
        "mul" => (1.0, false, true),
        "fma" => (1.0, false, false),
        _ => return None,
    };
    Some(LaneFunction::ternary(
        #[inline(always)]
        move |a: u32, b: u32, c: u32| {
            let mut result = 0;
            for shift in [0, 16] {
                let (a, b, c) = (widen(a >> shift), widen(b >> shift), widen(c >> shift));
                let (factor, addend) = if adds { (1.0, sign * b) } else { (b, if multiplies { -0.0 } else { c }) };
                result |= narrow(fused_odd(a, factor, addend)) << shift;
            }
            result & mask
        },
    ))
}

pub(crate) fn arithmetic(opcode: &str, ty: Type, rounding: Rounding, finish: ResultModifiers) -> Option<LaneFunction> {
    let ftz = finish.flush;
    if finish != (ResultModifiers { flush: ftz, ..ResultModifiers::default() }) || ftz && ty != Type::F32 {
        return None;
    }
    if rounding != Rounding::NearestEven {
        return ((opcode, ty, rounding) == ("fma", Type::F32, Rounding::Down)).then(|| scaling(ftz, fused_down));
    }
    Some(match (opcode, ty) {
        ("add", Type::F32) => single(ftz, |a, b, _| a + b),
        ("sub", Type::F32) => single(ftz, |a, b, _| a - b),
        ("mul", Type::F32) => scaling(ftz, |a, b, _| a * b),
        ("fma", Type::F32) => scaling(ftz, f32::mul_add),
        ("div", Type::F32) => scaling(ftz, |a, b, _| a / b),
        ("rcp", Type::F32) => single(ftz, |a, _, _| 1.0 / a),
        ("sqrt", Type::F32) => single(ftz, |a, _, _| square_root(a)),
        ("min", Type::F32) => single(ftz, |a, b, _| extreme(a, b, false)),
        ("max", Type::F32) => single(ftz, |a, b, _| extreme(a, b, true)),
        ("neg", Type::F32) => single(ftz, |a, _, _| -a),
        ("abs", Type::F32) => single(ftz, |a, _, _| a.abs()),
        ("add", Type::F64) => double::<false>(|a, b, _| a + b),
        ("sub", Type::F64) => double::<false>(|a, b, _| a - b),
        ("mul", Type::F64) => double::<false>(|a, b, _| a * b),
        ("fma", Type::F64) => double::<false>(f64::mul_add),
        ("div", Type::F64) => double::<true>(|a, b, _| a / b),
        (_, Type::F16 | Type::F16x2) => half(opcode, ty.mask() as u32, from_f16, to_f16)?,
        (_, Type::Bf16 | Type::Bf16x2) => half(opcode, ty.mask() as u32, from_bf16, to_bf16)?,
        _ => return None,
    })
}

/// Conversions to a float, with no modifier but `.rn` or `.sat`.
pub(crate) fn conversion(to: Type, from: Type, finish: ResultModifiers) -> Option<LaneFunction> {
    if (to, from, finish) == (Type::F32, Type::F32, ResultModifiers { saturate: true, ..ResultModifiers::default() }) {
        return Some(LaneFunction::unary(|a: f32| if a > 0.0 { a.min(1.0) } else { 0.0 }));
    }
    Some(match (to, from) {
        _ if finish != ResultModifiers::default() => return None,
        (Type::F32, Type::F16) => LaneFunction::unary(|a| canonical(from_f16(a))),
        (Type::F32, Type::Bf16) => LaneFunction::unary(|a: u32| a << 16),
        (Type::F32, Type::F32) | (Type::F64, Type::F64) => LaneFunction::copy(to.bits()),
        (Type::F16, Type::F32) => LaneFunction::unary(to_f16),
        (Type::Bf16, Type::F32) => LaneFunction::unary(to_bf16),
        (Type::F16x2, Type::F32) => LaneFunction::binary(|a, b| to_f16(a) << 16 | to_f16(b)).bitwise(),
        (Type::Bf16x2, Type::F32) => LaneFunction::binary(|a, b| to_bf16(a) << 16 | to_bf16(b)).bitwise(),
        (Type::F64, Type::F32) => LaneFunction::unary(|a: f32| match a.is_nan() {
            true => Format::F64.nan_from(Format::F32, a.to_bits().into()),
            false => f64::from(a).to_bits(),
        }),
        (Type::F32, Type::F64) => LaneFunction::unary(|a: f64| match a.is_nan() {
            true => Format::F32.nan_from(Format::F64, a.to_bits()) as u32,
            false => (a as f32).to_bits(),
        }),
        (Type::F32, Type::S32) => LaneFunction::unary(|a: i32| a as f32),
        (Type::F32, Type::U32) => LaneFunction::unary(|a: u32| a as f32),
        (Type::F32, Type::S16) => LaneFunction::unary(|a: i16| f32::from(a)),
        (Type::F32, Type::U16) => LaneFunction::unary(|a: u16| f32::from(a)),
        _ => return None,
    })
}
