//! The tokens of a C++ file that a mutation may change, and whether each is in a body.

use kernelgate_core::code::cpp_lexer::{Class, next_token};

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
        let (class, length) = next_token(rest);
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
