//! A token stream with one token of lookahead, and constant expressions.

use super::LoadError;
use super::lexer::{Lexer, Position, Token};

/// How deeply braces and parentheses may nest.
pub(crate) const MAX_NESTING: usize = 64;

/// A constant as written. A float keeps the width of its spelling.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Constant {
    Integer(i64),
    Single(u32),
    Double(f64),
}

impl Constant {
    /// The constant's bits as a value of `ty`.
    pub(crate) fn bits(self, ty: super::Type) -> u64 {
        use super::Type::{F32, F64, Pred};
        match (self, ty) {
            (Self::Integer(value), Pred) => u64::from(value != 0),
            (Self::Integer(value), F32) => (value as f32).to_bits().into(),
            (Self::Integer(value), F64) => (value as f64).to_bits(),
            (Self::Integer(value), _) => value as u64 & ty.mask(),
            (Self::Single(bits), F64) => f64::from(f32::from_bits(bits)).to_bits(),
            (Self::Single(bits), _) => bits.into(),
            (Self::Double(value), _) if ty.bits() == 64 => value.to_bits(),
            (Self::Double(value), _) => (value as f32).to_bits().into(),
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let integer = |digits: &str, radix| {
            let digits = digits.strip_suffix('U').unwrap_or(digits);
            let value = u64::from_str_radix(digits, radix).ok()?;
            Some(Self::Integer(value as i64))
        };
        let (prefix, rest) = text.split_at(text.len().min(2));
        match prefix {
            "0x" | "0X" => integer(rest, 16),
            "0b" | "0B" => integer(rest, 2),
            "0f" | "0F" => u32::from_str_radix(rest, 16).ok().map(Self::Single),
            "0d" | "0D" => Some(Self::Double(f64::from_bits(u64::from_str_radix(rest, 16).ok()?))),
            _ if text.contains(['.', 'e', 'E']) => text.parse().ok().map(Self::Double),
            _ if text.starts_with('0') => integer(text, 8),
            _ => integer(text, 10),
        }
    }
}

/// The recursive-descent parser's place in the text, with the next token.
pub(crate) struct Cursor<'a> {
    lexer: Lexer<'a>,
    pub token: Token<'a>,
    pub position: Position,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(text: &'a str, at: Position) -> Result<Self, LoadError> {
        let mut lexer = Lexer::new(text, at);
        let (token, position) = lexer.next()?;
        Ok(Self { lexer, token, position })
    }

    pub(crate) fn line(&self) -> u32 {
        self.position.line
    }

    /// Returns the current token and moves past it.
    pub(crate) fn advance(&mut self) -> Result<Token<'a>, LoadError> {
        let token = self.token;
        (self.token, self.position) = self.lexer.next()?;
        Ok(token)
    }

    pub(crate) fn error(&self, message: impl Into<String>) -> LoadError {
        LoadError::malformed(self.line(), message)
    }

    pub(crate) fn expected(&self, what: &str) -> LoadError {
        self.error(format!("expected {what}, found {}", self.token))
    }

    pub(crate) fn at(&self, punct: u8) -> bool {
        self.token == Token::Punct(punct)
    }

    pub(crate) fn eat(&mut self, punct: u8) -> Result<bool, LoadError> {
        let found = self.at(punct);
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    pub(crate) fn expect(&mut self, punct: u8) -> Result<(), LoadError> {
        match self.eat(punct)? {
            true => Ok(()),
            false => Err(self.expected(&Token::Punct(punct).to_string())),
        }
    }

    pub(crate) fn name(&mut self) -> Result<&'a str, LoadError> {
        match self.token {
            Token::Name(name) => self.advance().map(|_| name),
            _ => Err(self.expected("a name")),
        }
    }

    /// Takes a directive or modifier, if one is next.
    pub(crate) fn dot(&mut self) -> Result<Option<&'a str>, LoadError> {
        match self.token {
            Token::Dot(word) => self.advance().map(|_| Some(word)),
            _ => Ok(None),
        }
    }

    /// Items separated by commas, up to and including `close`.
    pub(crate) fn list<T>(
        &mut self,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Result<T, LoadError>,
    ) -> Result<Vec<T>, LoadError> {
        let mut items = Vec::new();
        while !self.eat(close)? {
            if !items.is_empty() && !self.eat(b',')? {
                return Err(self.expected(&format!("`,` or {}", Token::Punct(close))));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub(crate) fn skip_past(&mut self, punct: u8) -> Result<(), LoadError> {
        while !self.at(punct) && self.token != Token::End {
            self.advance()?;
        }
        self.expect(punct)
    }

    /// Skips a `{ … }` and all that is nested in it.
    pub(crate) fn skip_braces(&mut self) -> Result<(), LoadError> {
        let opened = self.line();
        self.expect(b'{')?;
        let mut depth = 1_usize;
        while depth > 0 {
            match self.advance()? {
                Token::Punct(b'{') => depth += 1,
                Token::Punct(b'}') => depth -= 1,
                Token::End => return Err(LoadError::malformed(opened, "this `{` is never closed")),
                _ => {}
            }
        }
        Ok(())
    }

    /// A plain number that fits in 32 bits: a size, a count or a line.
    pub(crate) fn count(&mut self) -> Result<u32, LoadError> {
        if let Token::Number(text) = self.token
            && let Some(Constant::Integer(value)) = Constant::parse(text)
            && let Ok(value) = u32::try_from(value)
        {
            return self.advance().map(|_| value);
        }
        Err(self.expected("a number below 2^32"))
    }

    pub(crate) fn integer(&mut self) -> Result<i64, LoadError> {
        match self.constant()? {
            Constant::Integer(value) => Ok(value),
            _ => Err(self.error("expected an integer, found a float")),
        }
    }

    /// A constant expression, with C's arithmetic and bitwise operators.
    pub(crate) fn constant(&mut self) -> Result<Constant, LoadError> {
        self.binary(0, 0)
    }

    fn binary(&mut self, weakest: u8, depth: usize) -> Result<Constant, LoadError> {
        let mut left = self.unary(depth)?;
        while let Token::Punct(operator) = self.token {
            let strength = match operator {
                b'|' => 1,
                b'^' => 2,
                b'&' => 3,
                b'<' | b'>' => 4,
                b'+' | b'-' => 5,
                b'*' | b'/' => 6,
                _ => break,
            };
            if strength <= weakest {
                break;
            }
            self.advance()?;
            if strength == 4 {
                self.expect(operator)?;
            }
            let right = self.binary(strength, depth + 1)?;
            let (Constant::Integer(a), Constant::Integer(b)) = (left, right) else {
                return Err(self.error("only integers may be combined in a constant"));
            };
            left = Constant::Integer(match operator {
                b'|' => a | b,
                b'^' => a ^ b,
                b'&' => a & b,
                b'<' => a.wrapping_shl(b as u32),
                b'>' => a.wrapping_shr(b as u32),
                b'+' => a.wrapping_add(b),
                b'-' => a.wrapping_sub(b),
                b'*' => a.wrapping_mul(b),
                _ => a.checked_div(b).ok_or_else(|| self.error("a constant divides by zero"))?,
            });
        }
        Ok(left)
    }

    fn unary(&mut self, depth: usize) -> Result<Constant, LoadError> {
        if depth > MAX_NESTING {
            return Err(self.error(format!("a constant nests more than {MAX_NESTING} deep")));
        }
        let value = match self.token {
            Token::Number(text) => Constant::parse(text),
            Token::Name("WARP_SZ") => Some(Constant::Integer(32)),
            Token::Punct(b'(') => {
                self.advance()?;
                let inner = self.binary(0, depth + 1)?;
                return self.expect(b')').map(|()| inner);
            }
            Token::Punct(sign @ (b'+' | b'-' | b'~')) => {
                self.advance()?;
                return match (sign, self.unary(depth + 1)?) {
                    (b'+', value) => Ok(value),
                    (b'-', Constant::Integer(value)) => Ok(Constant::Integer(value.wrapping_neg())),
                    (b'-', Constant::Single(bits)) => Ok(Constant::Single(bits ^ 1 << 31)),
                    (b'-', Constant::Double(value)) => Ok(Constant::Double(-value)),
                    (_, Constant::Integer(value)) => Ok(Constant::Integer(!value)),
                    _ => Err(self.error("`~` needs an integer")),
                };
            }
            _ => None,
        };
        let value = value.ok_or_else(|| self.expected("a register, a name or a number"))?;
        self.advance().map(|_| value)
    }
}
