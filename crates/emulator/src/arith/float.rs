//! Floating-point arithmetic in every format, packed pairs included.

use super::soft::{self, Exact, Format, ResultModifiers, Rounding};
use super::{Decoded, LaneFunction, UndefinedFlow, approximate, native};
use crate::ptx::{Modifiers, Type};

pub(crate) fn decode(opcode: &str, ty: Type, modifiers: &mut Modifiers) -> Option<Decoded> {
    let (format, count) = Format::of(ty).filter(|(format, _)| format.bits() >= 16)?;
    let finish = ResultModifiers::take(modifiers);
    let opcode = if opcode == "mad" { "fma" } else { opcode };
    let sources = match opcode {
        "fma" => 3,
        "add" | "sub" | "mul" | "div" | "min" | "max" | "copysign" => 2,
        _ => 1,
    };
    let function = if let Some(kind) = modifiers.take_any(&["approx", "full"]) {
        approximate::decode(opcode, ty, kind == "full", finish)?
    } else {
        let rounding = Rounding::take(modifiers).unwrap_or(Rounding::NearestEven);
        let native = modifiers.is_empty().then(|| native::arithmetic(opcode, ty, rounding, finish));
        native.flatten().or_else(|| general(opcode, ty, format, rounding, finish, modifiers))?
    };
    let flow = if count == 2 { UndefinedFlow::Halves } else { UndefinedFlow::Whole };
    Some(Decoded::uniform(ty, sources, function.with_flow(flow)))
}

/// Applies `f` to each element of up to three sources of type `ty`.
pub(crate) fn elementwise(
    ty: Type,
    format: Format,
    finish: ResultModifiers,
    f: impl Fn([u64; 3]) -> u64 + Send + Sync + 'static,
) -> LaneFunction {
    let packed = ty.bits() > format.bits();
    LaneFunction::scalar(move |[a, b, c, _]| {
        let one = |shift: u32| {
            let operands = [a, b, c].map(|bits| finish.operand(format, bits >> shift));
            finish.result(format, f(operands)) << shift
        };
        if packed { one(0) | one(16) } else { one(0) }
    })
}

fn general(
    opcode: &str,
    ty: Type,
    format: Format,
    rounding: Rounding,
    finish: ResultModifiers,
    modifiers: &mut Modifiers,
) -> Option<LaneFunction> {
    let exact: fn([f64; 3], Rounding) -> Exact = match opcode {
        "add" => |[a, b, _], rounding| soft::multiply_add(a, 1.0, b, rounding),
        "sub" => |[a, b, _], rounding| soft::multiply_add(a, 1.0, -b, rounding),
        "mul" => |[a, b, _], _| soft::multiply(a, b),
        "fma" => |[a, b, c], rounding| soft::multiply_add(a, b, c, rounding),
        "div" => |[a, b, _], _| soft::divide(a, b),
        "rcp" => |[a, ..], _| soft::divide(1.0, a),
        "sqrt" => |[a, ..], _| soft::square_root(a),
        "neg" => |[a, ..], _| (-a).into(),
        "abs" => |[a, ..], _| a.abs().into(),
        "copysign" => {
            let sign = format.sign();
            return Some(elementwise(ty, format, finish, move |[a, b, _]| a & sign | b & !sign));
        }
        "min" | "max" => {
            let extreme = MinMax {
                maximum: opcode == "max",
                keeps_nan: modifiers.take("NaN"),
                xor_sign: modifiers.take("xorsign") && modifiers.take("abs"),
            };
            return Some(elementwise(ty, format, finish, move |[a, b, _]| extreme.of(format, a, b)));
        }
        _ => return None,
    };
    let precedence = soft::nan_precedence(opcode == "div");
    Some(elementwise(ty, format, finish, move |operands| {
        match exact(operands.map(|bits| format.value(bits)), rounding) {
            Exact::Nan => format.nan_after(precedence.map(|index| operands[index])),
            exact if finish.flush => format.round_flushing(exact, rounding),
            exact => format.round(exact, rounding),
        }
    }))
}

/// `min` or `max`, in which -0 is less than +0.
#[derive(Clone, Copy)]
pub(crate) struct MinMax {
    pub maximum: bool,
    pub keeps_nan: bool,
    pub xor_sign: bool,
}

impl MinMax {
    pub(crate) fn of(self, format: Format, a: u64, b: u64) -> u64 {
        let stripped = if self.xor_sign { format.sign() } else { 0 };
        let sign = (a ^ b) & stripped;
        let (a, b) = (a & !stripped, b & !stripped);
        let (x, y) = (format.value(a), format.value(b));
        match (x.is_nan(), y.is_nan()) {
            (true, true) => format.nan_after([b, a, 0]),
            (true, _) | (_, true) if self.keeps_nan => format.nan(),
            (true, _) => b | sign,
            (_, true) => a | sign,
            _ if x.total_cmp(&y).is_gt() == self.maximum => a | sign,
            _ => b | sign,
        }
    }
}
