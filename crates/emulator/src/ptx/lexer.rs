//! Splits PTX into tokens.

use super::LoadError;

/// A token, which borrows its text from the module's.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Token<'a> {
    /// An identifier, a register or an opcode.
    Name(&'a str),
    /// A directive or modifier, without its dot.
    Dot(&'a str),
    /// Anything that starts with a digit.
    Number(&'a str),
    /// The inside of a quoted string.
    Text(&'a str),
    Punct(u8),
    End,
}

impl std::fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Name(text) | Self::Number(text) => write!(f, "`{text:.60}`"),
            Self::Dot(text) => write!(f, "`.{text:.60}`"),
            Self::Text(_) => f.write_str("a string"),
            Self::Punct(byte) => write!(f, "`{}`", char::from(*byte)),
            Self::End => f.write_str("the end of the text"),
        }
    }
}

/// A point in the text from which lexing can resume.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Position {
    pub offset: usize,
    pub line: u32,
}

/// The tokeniser. It can start anywhere, so a body is lexed again only when it is needed.
#[derive(Debug, Clone)]
pub(crate) struct Lexer<'a> {
    text: &'a str,
    at: Position,
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$'
}

impl<'a> Lexer<'a> {
    pub(crate) fn new(text: &'a str, at: Position) -> Self {
        Self { text, at }
    }

    /// The next token, and where it starts.
    pub(crate) fn next(&mut self) -> Result<(Token<'a>, Position), LoadError> {
        self.skip_blanks()?;
        let start = self.at;
        let Some(first) = self.byte(0) else {
            return Ok((Token::End, start));
        };
        self.at.offset += 1;
        let token = match first {
            b'0'..=b'9' => Token::Number(self.number(start.offset)),
            b'.' => Token::Dot(self.modifier()),
            b'"' => Token::Text(self.string()?),
            _ if first == b'%' || is_word(first) => {
                self.skip_while(is_word);
                Token::Name(self.since(start.offset))
            }
            _ if first.is_ascii_punctuation() => Token::Punct(first),
            _ => {
                let found = self.text[start.offset..].chars().next().unwrap_or_default();
                let message = format!("unexpected character {found:?}; is this PTX text?");
                return Err(LoadError::malformed(start.line, message));
            }
        };
        Ok((token, start))
    }

    fn byte(&self, ahead: usize) -> Option<u8> {
        self.text.as_bytes().get(self.at.offset + ahead).copied()
    }

    fn since(&self, start: usize) -> &'a str {
        &self.text[start..self.at.offset]
    }

    fn skip_while(&mut self, keep: impl Fn(u8) -> bool) {
        while self.byte(0).is_some_and(&keep) {
            self.at.offset += 1;
        }
    }

    fn skip_blanks(&mut self) -> Result<(), LoadError> {
        loop {
            match (self.byte(0), self.byte(1)) {
                (Some(b'\n'), _) => {
                    self.at.line += 1;
                    self.at.offset += 1;
                }
                (Some(b' ' | b'\t' | b'\r' | b'\x0c'), _) => self.at.offset += 1,
                (Some(b'/'), Some(b'/')) => self.skip_while(|byte| byte != b'\n'),
                (Some(b'/'), Some(b'*')) => {
                    let rest = &self.text[self.at.offset + 2..];
                    let Some((comment, _)) = rest.split_once("*/") else {
                        return Err(LoadError::malformed(self.at.line, "a comment is never closed"));
                    };
                    self.at.line += comment.matches('\n').count() as u32;
                    self.at.offset += comment.len() + 4;
                }
                _ => return Ok(()),
            }
        }
    }

    fn modifier(&mut self) -> &'a str {
        let start = self.at.offset;
        self.skip_while(is_word);
        while (self.byte(0), self.byte(1)) == (Some(b':'), Some(b':')) {
            self.at.offset += 2;
            self.skip_while(is_word);
        }
        self.since(start)
    }

    fn number(&mut self, start: usize) -> &'a str {
        self.skip_while(|byte| is_word(byte) || byte == b'.');
        let mantissa = self.since(start).strip_suffix(['e', 'E']);
        let decimal = mantissa.is_some_and(|m| m.bytes().all(|b| b.is_ascii_digit() || b == b'.'));
        if decimal && matches!(self.byte(0), Some(b'+' | b'-')) {
            self.at.offset += 1;
            self.skip_while(is_word);
        }
        self.since(start)
    }

    fn string(&mut self) -> Result<&'a str, LoadError> {
        let start = self.at.offset;
        self.skip_while(|byte| byte != b'"' && byte != b'\n');
        if self.byte(0) != Some(b'"') {
            return Err(LoadError::malformed(self.at.line, "a string is never closed"));
        }
        let inside = self.since(start);
        self.at.offset += 1;
        Ok(inside)
    }
}
