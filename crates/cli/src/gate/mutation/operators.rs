//! The small faults that can be planted in a file. This only guesses at the grammar: the compiler has the last word.

use super::tokens::{Token, tokens};
use kernelgate_core::code::cpp_lexer::Class;
use serde::Serialize;
use std::{collections::HashSet, fmt, ops::Range};

/// The kind of fault that a mutation plants. Each is a mistake that is common in kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum MutationKind {
    FlippedComparison,
    OffByOne,
    DroppedBarrier,
    DroppedStore,
    SwappedOperator,
}

impl fmt::Display for MutationKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::FlippedComparison => "flipped comparison",
            Self::OffByOne => "off by one",
            Self::DroppedBarrier => "dropped barrier",
            Self::DroppedStore => "dropped store",
            Self::SwappedOperator => "swapped operator",
        })
    }
}

/// One edit of a source file: the bytes in `span` become `replacement`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mutation {
    pub kind: MutationKind,
    pub span: Range<usize>,
    pub replacement: String,
}

impl Mutation {
    pub fn apply(&self, text: &str) -> String {
        // Lines keep their numbers, and a macro stays in one piece.
        let lines = "\\\n".repeat(text[self.span.clone()].matches('\n').count());
        format!("{}{}{lines}{}", &text[..self.span.start], self.replacement, &text[self.span.end..])
    }
}

const FLIPPED: [(&str, &str); 6] = [("<", ">="), ("<=", ">"), (">", "<="), (">=", "<"), ("==", "!="), ("!=", "==")];
const OFF_BY_ONE: [(&str, &str); 4] = [("<", "<="), ("<=", "<"), (">", ">="), (">=", ">")];
#[rustfmt::skip]
const SWAPPED: [(&str, &str); 15] = [
    ("+", "-"), ("-", "+"), ("*", "+"), ("/", "*"), ("%", "/"), ("<<", ">>"), (">>", "<<"), ("&&", "||"), ("||", "&&"),
    ("+=", "-="), ("-=", "+="), ("*=", "+="), ("/=", "*="), (">>=", "<<="), ("<<=", ">>="),
];
const OPPOSITES: [(&str, &str); 3] = [("min", "max"), ("fmin", "fmax"), ("fminf", "fmaxf")];
const BARRIERS: [&str; 5] = ["__syncthreads", "__syncwarp", "__threadfence", "__threadfence_block", "sync"];
const ASSIGNMENTS: [&str; 8] = ["=", "+=", "-=", "*=", "/=", "&=", "|=", "^="];
/// A change to one of these statements alters no result: it pads an array, or checks something else.
const UNTOUCHED: [&str; 4] = ["__shared__", "assert", "static_assert", "printf"];

/// Every change to the bodies of the file's functions and macros, in the file's order.
pub fn changes(text: &str) -> Vec<Mutation> {
    let tokens = tokens(text);
    let (brackets, mut changes) = (template_brackets(&tokens), Vec::new());
    let mut is_untouched = false;
    for (at, token) in tokens.iter().enumerate() {
        is_untouched = UNTOUCHED.contains(&token.text) || (is_untouched && token.text != ";");
        if token.in_body && !is_untouched && at > 0 {
            changes.extend(dropped(&tokens[at - 1], &tokens[at..]));
            if let Some(next) = tokens.get(at + 1).filter(|_| !brackets.contains(&at)) {
                changes.extend(replaced(&tokens[at - 1], token, next));
            }
        }
    }
    changes
}

fn replaced(before: &Token, token: &Token, after: &Token) -> Vec<Mutation> {
    let change = |kind, with: String| Mutation { kind, span: token.start..token.end(), replacement: with };
    match token.class {
        Class::Number => {
            let digits = token.text.trim_end_matches(['u', 'U', 'l', 'L']);
            let next = digits.parse::<u32>().map(|n| format!("{}{}", u64::from(n) + 1, &token.text[digits.len()..]));
            next.into_iter().map(|next| change(MutationKind::OffByOne, next)).collect()
        }
        Class::Word if after.text == "(" => {
            let pairs = OPPOSITES.iter().flat_map(|&(a, b)| [(a, b), (b, a)]).filter(|(from, _)| *from == token.text);
            pairs.map(|(_, to)| change(MutationKind::SwappedOperator, to.to_owned())).collect()
        }
        Class::Sign if is_binary(before, token, after) => {
            let tables = [
                (MutationKind::FlippedComparison, &FLIPPED[..]),
                (MutationKind::OffByOne, &OFF_BY_ONE),
                (MutationKind::SwappedOperator, &SWAPPED),
            ];
            let lookup = |(kind, table): (MutationKind, &[(&str, &str)])| {
                table.iter().find(|(from, _)| *from == token.text).map(|(_, to)| change(kind, (*to).to_owned()))
            };
            tables.into_iter().filter_map(lookup).collect()
        }
        _ => Vec::new(),
    }
}

/// Whether a sign stands between two operands. The `*` of a pointer's type leans to one side.
fn is_binary(before: &Token, sign: &Token, after: &Token) -> bool {
    let follows_operand = before.class != Class::Sign || [")", "]", ">", "++", "--"].contains(&before.text);
    let leans = (before.end() == sign.start) != (sign.end() == after.start);
    let is_type = sign.text == "*" && (leans || [">", ")", ",", "*"].contains(&after.text));
    follows_operand && !is_type && !["return", "operator"].contains(&before.text)
}

/// The positions of the angle brackets around template arguments.
fn template_brackets(tokens: &[Token]) -> HashSet<usize> {
    let (mut brackets, mut open) = (HashSet::new(), Vec::new());
    for (at, pair) in tokens.windows(2).enumerate() {
        let (before, token) = (&pair[0], &pair[1]);
        let is_attached = before.end() == token.start;
        match token.text {
            "<" if before.class == Class::Word && (is_attached || before.text == "template") => open.push(at + 1),
            ">" | ">>" if !open.is_empty() => {
                brackets.extend(open.drain(open.len().saturating_sub(token.text.len())..).chain([at + 1]));
            }
            ";" | "{" | "}" | "&&" | "||" | "?" => open.clear(),
            _ => {}
        }
    }
    brackets
}

/// The statement that `rest` starts with, taken out if it is a barrier or a store.
fn dropped(before: &Token, rest: &[Token]) -> Option<Mutation> {
    let starts_statement = [";", "{", "}", ")", "else"].contains(&before.text);
    if !starts_statement || ["if", "for", "while", "switch", "return", "else", "do"].contains(&rest[0].text) {
        return None;
    }
    let statement = &rest[..rest.iter().position(|token| token.text == ";")?];
    let outer = outermost(statement)?;
    let texts: Vec<_> = outer.iter().map(|token| token.text).collect();
    // A declaration has two names in a row, or a sign of its type between them.
    let is_one_name = |tokens: &[&Token]| {
        let mut pairs = tokens.windows(2);
        pairs.all(|pair| pair[1].class != Class::Word || [".", "->", "::"].contains(&pair[0].text))
    };
    let kind = match texts.iter().position(|text| ASSIGNMENTS.contains(text)) {
        Some(sign) => {
            let is_store = match &texts[..sign] {
                // After a parenthesis and a space, this is no product: a product cannot be assigned to.
                ["*", ..] => true,
                target => {
                    let is_memory = target.iter().any(|text| ["[", "->"].contains(text));
                    is_memory && outer[0].class == Class::Word && is_one_name(&outer[..sign])
                }
            };
            is_store.then_some(MutationKind::DroppedStore)?
        }
        None => match texts[..] {
            [.., name, "("] if outer[0].class == Class::Word && is_one_name(&outer) => match name {
                _ if BARRIERS.contains(&name) => MutationKind::DroppedBarrier,
                _ if name.starts_with("atomic") || name.starts_with("store") => MutationKind::DroppedStore,
                _ => return None,
            },
            _ => return None,
        },
    };
    Some(Mutation { kind, span: rest[0].start..statement.last()?.end(), replacement: String::new() })
}

/// The tokens outside brackets, with each opening bracket standing for its group. `None` if they do not pair up.
fn outermost<'a>(statement: &'a [Token<'a>]) -> Option<Vec<&'a Token<'a>>> {
    let (mut outer, mut depth) = (Vec::new(), 0_usize);
    for token in statement {
        if depth == 0 {
            outer.push(token);
        }
        match token.text {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth = depth.checked_sub(1)?,
            _ => {}
        }
    }
    (depth == 0).then_some(outer)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Vec<String> {
        changes(text).iter().map(|change| format!("{} -> {}", &text[change.span.clone()], change.replacement)).collect()
    }

    #[test]
    fn each_operator_finds_its_place() {
        assert_eq!(
            found("void f() { if (i < n) *y = min(a * b, 1u); block.sync(); atomicAdd(&s[i], v); }"),
            [
                "< -> >=",
                "< -> <=",
                "*y = min(a * b, 1u) -> ",
                "min -> max",
                "* -> +",
                "1u -> 2u",
                "block.sync() -> ",
                "atomicAdd(&s[i], v) -> "
            ]
        );
    }

    #[test]
    fn comments_strings_types_and_constants_are_left_alone() {
        let text = r#"#include <a-b.h>
            #error can't + 1
            namespace é { constexpr int TILE = 4 * 8;
            void f(float* x) { // a < b \
                c + d
                /* y[i] = 1; */ g("a + \" - b", '+', R"x(a + ")" - b)x", -1e-3f, 0x1f);
                __shared__ float tile[32 + 1];
                float* p = cast<Pair<int>>(x); float sums[N] = {}; T *q = p;
            } }"#;
        assert_eq!(found(text), [""; 0]);
    }

    #[test]
    fn a_macro_stays_whole_and_lines_keep_their_numbers() {
        let text = "#define PUT(y) { y[i] = \\\n v; }\n#define N 4\n";
        let mutants: Vec<_> = changes(text).iter().map(|change| change.apply(text)).collect();
        assert_eq!(mutants, ["#define PUT(y) { \\\n; }\n#define N 4\n"]);
    }

    #[test]
    fn a_file_cut_anywhere_is_read() {
        let text = "#define A(x) x+1\nvoid f() { /* é */ y[0] = R\"(é)\" + '\\é' < 1.e+3; } } \"é";
        let counts = text.char_indices().map(|(cut, _)| changes(&text[..cut]).len());
        assert_eq!(counts.max(), Some(changes(text).len()));
    }
}
