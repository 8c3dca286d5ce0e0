//! Just enough of C++'s lexer to tell code from comments, strings and directives.

/// The lexical class of a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Word,
    Number,
    /// A string or a character.
    Literal,
    Sign,
}

/// One token, with its byte offset in the file.
#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub class: Class,
    pub text: &'a str,
    pub start: usize,
    /// Whether it stands in a function's body or a macro's.
    pub in_body: bool,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

/// Longest first.
const SIGNS: [&str; 25] = [
    "<<<", ">>>", "<<=", ">>=", "...", "->", "::", "++", "--", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+=",
    "-=", "*=", "/=", "%=", "&=", "|=", "^=",
];

/// The tokens of a file and of its function-like macros. Other directives are left out.
pub fn tokens(text: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut at) = (Vec::<Token>::new(), 0);
    // For each open brace, whether it began a body.
    let mut braces = Vec::new();
    // Where the tokens of the directive in hand begin.
    let mut directive = None;
    loop {
        let rest = &text[at..];
        if let Some(first) = directive.take_if(|_| rest.is_empty() || rest.starts_with('\n')) {
            let words = tokens.split_off(first);
            if let [_, define, name, open, body @ ..] = &words[..]
                && (define.text, open.text, open.start) == ("define", "(", name.end())
            {
                tokens.extend(body.iter().map(|token| Token { in_body: true, ..*token }));
            }
        }
        if rest.is_empty() {
            return tokens;
        }
        let (class, length) = next(rest);
        if let Some(class) = class {
            let text = &rest[..length];
            match text {
                _ if directive.is_some() => {}
                "#" => directive = Some(tokens.len()),
                "{" => braces.push(opens_body(&tokens)),
                "}" => drop(braces.pop()),
                _ => {}
            }
            tokens.push(Token { class, text, start: at, in_body: braces.contains(&true) });
        }
        at += length;
    }
}

/// A brace after a parameter list opens a body. One after a namespace's or a type's name does not.
fn opens_body(before: &[Token]) -> bool {
    let mut heading = before.iter().rev().take_while(|token| ![";", "{", "}"].contains(&token.text));
    heading.any(|token| token.text == ")")
}

/// The class and length of what `rest` starts with. Space and comments have no class.
fn next(rest: &str) -> (Option<Class>, usize) {
    let through = |from: usize, end: &str| rest[from..].find(end).map_or(rest.len(), |at| from + at + end.len());
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    match rest.as_bytes() {
        [b'/', b'/', ..] => {
            let mut ends = rest.match_indices('\n').map(|(at, _)| at);
            (None, ends.find(|at| !rest[..*at].ends_with('\\')).unwrap_or(rest.len()))
        }
        [b'/', b'*', ..] => (None, through(2, "*/")),
        [b'\\', b'\n', ..] => (None, 2),
        [space, ..] if space.is_ascii_whitespace() => (None, 1),
        [b'"' | b'\'', ..] => (Some(Class::Literal), literal_length(rest)),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            let is_signed_exponent =
                |at: usize| rest[at..].starts_with(['+', '-']) && rest[..at].ends_with(['e', 'E', 'p', 'P']);
            let end = rest.char_indices().find(|&(at, c)| !(is_word(c) || ".'".contains(c) || is_signed_exponent(at)));
            (Some(Class::Number), end.map_or(rest.len(), |(at, _)| at))
        }
        _ if rest.starts_with(is_word) => {
            let length = rest.find(|c| !is_word(c)).unwrap_or(rest.len());
            let is_raw = ["R", "LR", "uR", "UR", "u8R"].contains(&&rest[..length]);
            match rest[length..].strip_prefix('"').filter(|_| is_raw).and_then(|inside| inside.split_once('(')) {
                Some((delimiter, _)) => (Some(Class::Literal), through(length, &format!("){delimiter}\""))),
                None => (Some(Class::Word), length),
            }
        }
        _ => {
            let single = rest.chars().next().map_or(1, char::len_utf8);
            (Some(Class::Sign), SIGNS.iter().find(|sign| rest.starts_with(**sign)).map_or(single, |sign| sign.len()))
        }
    }
}

/// An unclosed literal, as an apostrophe in `#error` makes, ends with its line.
fn literal_length(rest: &str) -> usize {
    let mut characters = rest.char_indices().skip(1);
    while let Some((at, character)) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            '\n' => return at,
            _ if rest.starts_with(character) => return at + 1,
            _ => {}
        }
    }
    rest.len()
}
