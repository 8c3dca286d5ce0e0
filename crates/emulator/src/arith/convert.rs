//! `cvt`. An integer result is extended to 64 bits, since its register may be wider than its type.

use super::soft::{Format, ResultModifiers, Rounding};
use super::{Decoded, LaneFunction, UndefinedFlow, integer_value, native, saturate};
use crate::ptx::{Modifiers, Type};

pub(crate) fn decode(to: Type, modifiers: &mut Modifiers, sources: usize) -> Option<Decoded> {
    if modifiers.take("pack") {
        return pack(to, modifiers, sources);
    }
    let from = modifiers.take_type()?;
    let finish = ResultModifiers::take(modifiers);
    let whole = modifiers.take_with(|word| Rounding::named(word.strip_suffix('i')?));
    let rounding = Rounding::take(modifiers).unwrap_or(Rounding::NearestEven);
    let native = (whole.is_none() && rounding == Rounding::NearestEven).then(|| native::conversion(to, from, finish));
    let function = match (to.is_integer(), from.is_integer()) {
        (true, true) => between_integers(to, from, finish.saturate),
        (true, false) => to_integer(to, from, whole?, finish)?,
        (false, true) => native.flatten().or_else(|| from_integer(to, from, rounding, finish))?,
        (false, false) => native.flatten().or_else(|| between_floats(to, from, rounding, whole, finish))?,
    };
    let takes_two = from == Type::F32 && matches!(Format::of(to), Some((_, 2)));
    Some(Decoded::new(to, &[from; 2][..1 + usize::from(takes_two)], function))
}

fn between_integers(to: Type, from: Type, saturates: bool) -> LaneFunction {
    let wide = to.bits() == 64;
    if saturates {
        LaneFunction::scalar(move |[a, ..]| saturate(to, integer_value(from, a)) as u64)
    } else if wide && from.bits() == 64 {
        LaneFunction::copy(64)
    } else if to.bits() <= from.bits() {
        LaneFunction::field(0, to.bits(), to.is_signed(), false)
    } else if from.is_signed() && !to.is_signed() && to.bits() == 16 {
        LaneFunction::unary(|a: u32| a as i8 as u16).bitwise()
    } else {
        LaneFunction::field(0, from.bits(), from.is_signed(), wide)
    }
}

fn to_integer(to: Type, from: Type, rounding: Rounding, finish: ResultModifiers) -> Option<LaneFunction> {
    let (format, 1) = Format::of(from)? else {
        return None;
    };
    if (to, from, rounding) == (Type::S32, Type::F32, Rounding::Zero) {
        return Some(LaneFunction::unary(|a: f32| a as i32));
    }
    let nan = if from == Type::F64 || to.bits() == 64 { 1 << (to.bits() - 1) } else { 0 };
    Some(LaneFunction::scalar(move |[a, ..]| match format.value(finish.operand(format, a)) {
        value if value.is_nan() => integer_value(to, nan) as u64,
        value => saturate(to, rounding.to_integer(value) as i128) as u64,
    }))
}

fn from_integer(to: Type, from: Type, rounding: Rounding, finish: ResultModifiers) -> Option<LaneFunction> {
    let (format, 1) = Format::of(to)? else {
        return None;
    };
    Some(LaneFunction::scalar(move |[a, ..]| {
        finish.result(format, format.round(integer_value(from, a).into(), rounding))
    }))
}

fn between_floats(
    to: Type,
    from: Type,
    rounding: Rounding,
    whole: Option<Rounding>,
    finish: ResultModifiers,
) -> Option<LaneFunction> {
    let (source, source_count) = Format::of(from)?;
    if (to, from, rounding) == (Type::Tf32, Type::F32, Rounding::NearestAway) {
        return Some(LaneFunction::unary(move |a| tf32_away(a, finish.finite)));
    }
    let (target, target_count) = if to == Type::Tf32 { (Format::TF32, 1) } else { Format::of(to)? };
    // `.ftz` concerns only single precision, and the hardware ignores it on the way to half.
    let flushes = finish.flush && target != Format::F16;
    let only_single = |format| ResultModifiers { flush: flushes && format == Format::F32, ..finish };
    let (before, after) = (only_single(source), only_single(target));
    let one = move |bits: u64| {
        let value = source.value(before.operand(source, bits));
        if value.is_nan() && (source == Format::F64 || target == Format::F64) {
            // Flushing a single is arithmetic, which loses its payload.
            let bits = if before.flush { source.nan() } else { bits };
            return after.result(target, target.nan_from(source, bits));
        }
        let value = whole.map_or(value, |whole| whole.to_integer(value));
        if target == Format::E4M3 && value.abs() > 448.0 {
            // With no infinity to round to, an overflow would read as NaN.
            return after.result(target, target.nearest(448_f64.copysign(value)));
        }
        after.result(target, target.round(value.into(), rounding))
    };
    Some(match (target_count, source_count) {
        (1, 1) if to == Type::Tf32 => LaneFunction::scalar(move |[a, ..]| one(a) << 13),
        (1, 1) => LaneFunction::scalar(move |[a, ..]| one(a)),
        (2, 1) => {
            LaneFunction::scalar(move |[a, b, ..]| one(a) << target.bits() | one(b)).with_flow(UndefinedFlow::Bits)
        }
        (2, 2) => LaneFunction::scalar(move |[a, ..]| one(a >> source.bits()) << target.bits() | one(a)).bitwise(),
        _ => return None,
    })
}

/// `cvt.rna.tf32.f32`, which the GPU does with integer instructions: a NaN is cut like any other
/// bits, even where that leaves an infinity.
#[inline(always)]
fn tf32_away(value: f32, saturates: bool) -> u32 {
    const ULP: u32 = 1 << 13;
    let rounded = (value.to_bits() + if value.is_finite() { ULP / 2 } else { 0 }) & !(ULP - 1);
    if saturates && !f32::from_bits(rounded).is_finite() { rounded - ULP } else { rounded }
}

/// `cvt.pack.sat`: two saturated integers, below what is left of a third source.
fn pack(first: Type, modifiers: &mut Modifiers, sources: usize) -> Option<Decoded> {
    let narrow = modifiers.take_any(&["u4", "s4", "u2", "s2"]);
    let (width, signed) = match narrow {
        Some(name) => (if name.ends_with('4') { 4 } else { 2 }, name.starts_with('s')),
        None => (first.bits(), first.is_signed()),
    };
    while modifiers.take_any(&["sat", "s32", "b32"]).is_some() {}
    if width > 16 || sources != if width == 16 { 2 } else { 3 } {
        return None;
    }
    let mask = (1_i64 << width) - 1;
    let (low, high) = if signed { (-mask / 2 - 1, mask / 2) } else { (0, mask) };
    let one = move |bits: u64| (i64::from(bits as i32).clamp(low, high) & mask) as u64;
    let function =
        LaneFunction::scalar(move |[a, b, c, _]| (c << (2 * width) | one(a) << width | one(b)) & 0xFFFF_FFFF);
    Some(Decoded::uniform(Type::S32, sources, function.bitwise()))
}
