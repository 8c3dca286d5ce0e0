//! The video instructions behind `__vsub4` and its kin: whole registers, with one type throughout.

use super::{Decoded, LaneFunction, UndefinedFlow, integer_value, saturate};
use crate::ptx::Modifiers;
use crate::ptx::Type::{self, S8, S16, S32, U8, U16, U32};

/// An operation on two elements, exact before it is saturated or cut.
type Operation = fn(i128, i128) -> i128;

pub(crate) fn decode(opcode: &str, ty: Type, modifiers: &mut Modifiers) -> Option<Decoded> {
    while let Some(other) = modifiers.take_type() {
        (other == ty).then_some(())?;
    }
    let name = opcode.trim_end_matches(['2', '4']);
    let part = match (&opcode[name.len()..], ty) {
        ("", U32 | S32) if name != "vset" => ty,
        ("2", U32) => U16,
        ("2", S32) => S16,
        ("4", U32) => U8,
        ("4", S32) => S8,
        _ => return None,
    };
    let operation = operation(name, modifiers)?;
    let saturates = modifiers.take("sat");
    if saturates && (opcode, ty) == ("vadd", U32) {
        // The ISA says that it saturates, and an H100 wraps.
        return None;
    }
    let sums = part != ty && name != "vset" && !saturates && modifiers.take("add");
    let function = LaneFunction::scalar(move |[a, b, c, _]| {
        let results = (0..32).step_by(part.bits() as usize).map(|shift| {
            let exact = operation(integer_value(part, a >> shift), integer_value(part, b >> shift));
            let result = if saturates { saturate(part, exact) } else { exact } as u64;
            if sums { result } else { (result & part.mask()) << shift }
        });
        results.fold(if sums { c } else { 0 }, u64::wrapping_add) & ty.mask()
    });
    // A packed form names a third source even where it takes nothing from it.
    let sources = if part == ty { 2 } else { 3 };
    let flow = if part == ty || sums { UndefinedFlow::Whole } else { UndefinedFlow::Bits };
    Some(Decoded::uniform(ty, sources, function.with_flow(flow)))
}

fn operation(name: &str, modifiers: &mut Modifiers) -> Option<Operation> {
    Some(match (name, modifiers.take_any(&["eq", "ne", "lt", "le", "gt", "ge"])) {
        ("vadd", None) => |a, b| a + b,
        ("vsub", None) => |a, b| a - b,
        ("vavrg", None) => |a, b| (a + b + i128::from(a + b >= 0)) >> 1,
        ("vabsdiff", None) => |a, b| (a - b).abs(),
        ("vmin", None) => i128::min,
        ("vmax", None) => i128::max,
        ("vset", Some("eq")) => |a, b| (a == b).into(),
        ("vset", Some("ne")) => |a, b| (a != b).into(),
        ("vset", Some("lt")) => |a, b| (a < b).into(),
        ("vset", Some("le")) => |a, b| (a <= b).into(),
        ("vset", Some("gt")) => |a, b| (a > b).into(),
        ("vset", Some("ge")) => |a, b| (a >= b).into(),
        _ => return None,
    })
}
