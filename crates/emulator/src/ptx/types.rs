//! PTX's types, and the dotted words that follow an opcode.

/// A PTX type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Type {
    Pred,
    B8,
    B16,
    B32,
    B64,
    B128,
    U8,
    U16,
    U32,
    U64,
    S8,
    S16,
    S32,
    S64,
    U16x2,
    S16x2,
    F16,
    F16x2,
    Bf16,
    Bf16x2,
    Tf32,
    F32,
    F64,
    E4m3x2,
    E5m2x2,
}

impl Type {
    pub(crate) fn named(name: &str) -> Option<Self> {
        Some(match name {
            "pred" => Self::Pred,
            "b8" => Self::B8,
            "b16" => Self::B16,
            "b32" => Self::B32,
            "b64" => Self::B64,
            "b128" => Self::B128,
            "u8" => Self::U8,
            "u16" => Self::U16,
            "u32" => Self::U32,
            "u64" => Self::U64,
            "s8" => Self::S8,
            "s16" => Self::S16,
            "s32" => Self::S32,
            "s64" => Self::S64,
            "u16x2" => Self::U16x2,
            "s16x2" => Self::S16x2,
            "f16" => Self::F16,
            "f16x2" => Self::F16x2,
            "bf16" => Self::Bf16,
            "bf16x2" => Self::Bf16x2,
            "tf32" => Self::Tf32,
            "f32" => Self::F32,
            "f64" => Self::F64,
            "e4m3x2" => Self::E4m3x2,
            "e5m2x2" => Self::E5m2x2,
            _ => return None,
        })
    }

    pub(crate) fn bits(self) -> u32 {
        use Type::*;
        match self {
            Pred => 1,
            B8 | U8 | S8 => 8,
            B16 | U16 | S16 | F16 | Bf16 | E4m3x2 | E5m2x2 => 16,
            B32 | U32 | S32 | U16x2 | S16x2 | F16x2 | Bf16x2 | Tf32 | F32 => 32,
            B64 | U64 | S64 | F64 => 64,
            B128 => 128,
        }
    }

    pub(crate) fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// The low [`bits`](Self::bits) bits.
    pub(crate) fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits().min(64))
    }

    pub(crate) fn is_signed(self) -> bool {
        matches!(self, Self::S8 | Self::S16 | Self::S32 | Self::S64)
    }

    /// Whether it is a scalar integer or untyped bits, of at most 64 bits.
    pub(crate) fn is_integer(self) -> bool {
        use Type::*;
        self.is_signed() || matches!(self, B8 | B16 | B32 | B64 | U8 | U16 | U32 | U64)
    }
}

/// An instruction's modifiers. A decoder takes those that it understands; any left over make the
/// instruction unsupported, so that none is ever silently ignored.
#[derive(Debug, Clone)]
pub(crate) struct Modifiers<'a>(Vec<&'a str>);

impl<'a> Modifiers<'a> {
    pub(crate) fn new(words: &[&'a str]) -> Self {
        Self(words.to_vec())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes the first modifier that `read` accepts.
    pub(crate) fn take_with<T>(&mut self, read: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let mut words = self.0.iter().enumerate();
        let (index, value) = words.find_map(|(index, word)| Some((index, read(word)?)))?;
        self.0.remove(index);
        Some(value)
    }

    pub(crate) fn take(&mut self, word: &str) -> bool {
        self.take_any(&[word]).is_some()
    }

    pub(crate) fn take_any(&mut self, words: &[&str]) -> Option<&'a str> {
        self.take_with(|word| words.contains(&word).then_some(word))
    }

    pub(crate) fn take_type(&mut self) -> Option<Type> {
        self.take_with(Type::named)
    }
}
