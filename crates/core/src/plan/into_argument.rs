//! How Rust's own values become the arguments of a launch.

use super::{Argument, Element, step::HexBytes};

/// A value that a kernel can take. Users cannot name this trait, which seals their `Arg`.
pub trait IntoArgument {
    fn into_argument(self) -> Argument;
}

impl<T: Element> IntoArgument for T {
    fn into_argument(self) -> Argument {
        let mut bytes = Vec::new();
        self.append_to(&mut bytes);
        Argument::Scalar { element: T::TYPE, bytes: HexBytes(bytes) }
    }
}

impl IntoArgument for usize {
    fn into_argument(self) -> Argument {
        (self as u64).into_argument()
    }
}

impl IntoArgument for bool {
    fn into_argument(self) -> Argument {
        u8::from(self).into_argument()
    }
}

impl<A: IntoArgument, const N: usize> IntoArgument for [A; N] {
    fn into_argument(self) -> Argument {
        Argument::Struct(self.map(A::into_argument).into())
    }
}
