//! Reading a Python file as tokens, so that its comments, docstrings and formatting count for nothing.

use crate::base::Digest;
use std::{collections::BTreeSet, iter::Peekable, str::Chars};

/// With one of these names, a file can load code that no `import` statement names.
const LOADERS: [&str; 7] =
    ["import_module", "__import__", "spec_from_file_location", "SourceFileLoader", "runpy", "pkgutil", "exec"];
/// A file that sets one of these names modules in its strings.
const MODULE_LISTS: [&str; 3] = ["__all__", "pytest_plugins", "importorskip"];

/// What is known of a Python file without running it.
#[derive(Debug)]
pub(crate) struct PythonFile {
    /// The same after a change to comments, docstrings, spacing, quotes or a list's last comma.
    pub digest: Digest,
    /// Also the same after a change to what `@kg.op(…)` is given, such as shapes and budgets.
    pub digest_without_declarations: Digest,
    /// The text of its string literals, any of which may name a file.
    pub strings: BTreeSet<String>,
    /// The names in each import, wherever it stands: `a`, `b` and `c` for `from a.b import c`.
    pub imports: Vec<Vec<String>>,
    /// Whether it may load any module at all.
    pub loads_modules: bool,
}

#[derive(Clone, Debug, PartialEq)]
enum Token {
    /// A name, a number, or one character of punctuation.
    Word(String),
    /// A literal, without its quotes. Its prefix, such as `f`, is the word before it.
    Text(String),
}

/// A logical line: a statement, or the head of a block.
struct Line {
    /// How many blocks it lies in.
    depth: usize,
    tokens: Vec<Token>,
}

impl PythonFile {
    /// Text that is not made of Python's tokens is known by its bytes, and may import anything.
    pub(crate) fn read(text: &str) -> Self {
        let Some(mut lines) = lines(text) else {
            let imports = vec![text.split(|c| !is_in_word(c)).map(str::to_owned).collect()];
            let digest = Digest::of(text.as_bytes());
            return Self {
                digest,
                digest_without_declarations: digest,
                strings: BTreeSet::new(),
                imports,
                loads_modules: true,
            };
        };
        lines.retain(|line| !matches!(line.tokens[..], [Token::Text(_)]));
        let tokens = || lines.iter().flat_map(|line| &line.tokens);
        let mentions = |names: &[&str]| tokens().any(|token| names.iter().any(|name| token.is(name)));
        let strings: BTreeSet<String> = tokens().filter_map(Token::text).map(str::to_owned).collect();
        let statements = lines.iter().flat_map(|line| line.tokens.split(|token| token.is(";") || token.is(":")));
        let mut imports: Vec<_> = statements.flat_map(imports_of).collect();
        if mentions(&MODULE_LISTS) {
            imports.extend(strings.iter().map(|text| text.split('.').map(str::to_owned).collect()));
        }
        let digest = Digest::of_parts(lines.iter().flat_map(Line::spelling));
        let code = lines.iter().filter(|line| !line.declares_op());
        let digest_without_declarations = Digest::of_parts(code.flat_map(Line::spelling));
        Self { digest, digest_without_declarations, strings, imports, loads_modules: mentions(&LOADERS) }
    }
}

impl Line {
    fn spelling(&self) -> impl Iterator<Item = String> {
        std::iter::once(format!("\n{}", self.depth)).chain(self.tokens.iter().map(Token::spelling))
    }

    fn declares_op(&self) -> bool {
        let Some([at, module, dot, name]) = self.tokens.first_chunk() else { return false };
        at.is("@") && (module.is("kg") || module.is("kernelgate")) && dot.is(".") && name.is("op")
    }
}

impl Token {
    fn is(&self, word: &str) -> bool {
        matches!(self, Self::Word(own) if own == word)
    }

    fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Word(_) => None,
        }
    }

    fn spelling(&self) -> String {
        match self {
            Self::Word(word) => word.clone(),
            Self::Text(text) => format!("\"{text}"),
        }
    }
}

/// The names in each import that a statement makes. `import a, b` makes two.
fn imports_of(statement: &[Token]) -> Vec<Vec<String>> {
    let is_name = |word: &String| word.starts_with(is_in_word) && !["from", "import"].contains(&&**word);
    let names = |tokens: &[Token]| tokens.iter().map(Token::spelling).filter(is_name).collect();
    match statement.iter().position(|token| token.is("import")) {
        None => Vec::new(),
        Some(0) => statement.split(|token| token.is(",")).map(names).collect(),
        Some(_) => vec![names(statement)],
    }
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// `None` where a string or a bracket is left open.
fn lines(text: &str) -> Option<Vec<Line>> {
    let mut chars = text.chars().peekable();
    let (mut lines, mut margins) = (Vec::new(), Vec::new());
    while chars.peek().is_some() {
        let margin = std::iter::from_fn(|| chars.next_if(|c| matches!(c, ' ' | '\t'))).count();
        let tokens = logical_line(&mut chars)?;
        if !tokens.is_empty() {
            margins.retain(|outer| *outer < margin);
            lines.push(Line { depth: margins.len(), tokens });
            margins.push(margin);
        }
    }
    Some(lines)
}

fn logical_line(chars: &mut Peekable<Chars>) -> Option<Vec<Token>> {
    let mut tokens: Vec<Token> = Vec::new();
    // For each open bracket, how many commas it holds so far.
    let mut commas: Vec<usize> = Vec::new();
    while let Some(c) = chars.next() {
        match c {
            '\n' if commas.is_empty() => break,
            '#' => while chars.next_if(|c| *c != '\n').is_some() {},
            '\\' => _ = chars.next(),
            '"' | '\'' => {
                let prefixes = ["f", "fr", "rf", "F", "t"];
                let has_fields = tokens.last().is_some_and(|last| prefixes.iter().any(|prefix| last.is(prefix)));
                tokens.push(Token::Text(literal(c, has_fields, chars)?));
            }
            _ if c.is_whitespace() => {}
            _ if is_in_word(c) => {
                let rest = std::iter::from_fn(|| chars.next_if(|c| is_in_word(*c)));
                tokens.push(Token::Word(std::iter::once(c).chain(rest).collect()));
            }
            _ => {
                match c {
                    '(' | '[' | '{' => commas.push(0),
                    ',' => commas.last_mut().into_iter().for_each(|count| *count += 1),
                    // A lone comma makes a tuple, so only a later one is optional.
                    ')' | ']' | '}' if commas.pop()? > 1 => _ = tokens.pop_if(|last| last.is(",")),
                    _ => {}
                }
                tokens.push(Token::Word(c.to_string()));
            }
        }
    }
    commas.is_empty().then_some(tokens)
}

/// The text of a string whose first `quote` has been read. The fields of an f-string may hold that quote again.
fn literal(quote: char, has_fields: bool, chars: &mut Peekable<Chars>) -> Option<String> {
    let take_two_quotes = |chars: &mut Peekable<Chars>| chars.clone().take(2).eq([quote; 2]) && chars.nth(1).is_some();
    let is_long = take_two_quotes(chars);
    let (mut text, mut open_fields) = (String::new(), 0_usize);
    loop {
        let c = chars.next()?;
        if c == quote && open_fields == 0 && (!is_long || take_two_quotes(chars)) {
            return Some(text);
        }
        text.push(c);
        match c {
            '\\' => text.extend(chars.next_if(|next| !(has_fields && "{}".contains(*next)))),
            '\n' if !is_long && open_fields == 0 => return None,
            '{' if has_fields && open_fields == 0 && chars.peek() == Some(&'{') => text.extend(chars.next()),
            '{' if has_fields => open_fields += 1,
            '}' => open_fields = open_fields.saturating_sub(1),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn digest(text: &str) -> Digest {
        PythonFile::read(text).digest
    }

    #[test]
    fn formatting_comments_and_docstrings_leave_the_digest_alone() {
        for (one, other) in [
            (
                "def f(a,b):\n  return a+b",
                "# Top.\ndef f(\n    a,  # first\n    b,\n):\n    '''It's \"it\".'''\n\n    return a + b\n",
            ),
            ("x = 'a' + \\\n  ''", "x = \"a\" + \"\""),
        ] {
            assert_eq!(digest(one), digest(other), "{one}");
        }
    }

    #[test]
    fn any_change_of_meaning_moves_the_digest() {
        for (one, other) in [
            ("if a:\n  b()\n  c()", "if a:\n  b()\nc()"),
            ("x = (a,)", "x = (a)"),
            ("x = 'a # b'", "x = 'a # c'"),
            ("x = 'a'", "x = a"),
            ("x = '''a\n # b'''", "x = '''a\n # c'''"),
            ("x = f\"{d[\"#\"]}\" + a", "x = f\"{d[\"#\"]}\" + b"),
            ("x = '\\'#' + a", "x = '\\'#' + b"),
            ("x = (1 # open", "x = (2 # open"),
        ] {
            assert_ne!(digest(one), digest(other), "{one}");
        }
    }

    #[test]
    fn imports_are_found_wherever_they_stand() {
        let file = PythonFile::read("import a.b as c, z\ndef f():\n  if x: from ..d import (e,\n g); y = 'import h'");
        assert_eq!(file.imports, [vec!["a", "b", "as", "c"], vec!["z"], vec!["d", "e", "g"]]);
        assert!(!file.loads_modules && PythonFile::read("importlib.import_module(name)").loads_modules);
        assert_eq!(PythonFile::read("pytest_plugins = ['a.b']").imports, [["a", "b"]]);
    }
}
