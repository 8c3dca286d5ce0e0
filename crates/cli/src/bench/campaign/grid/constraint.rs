//! A condition on a shape's axes, as in `m >= n`, `16 <= m*n <= 2^24`, `k % 8 == 0` or `mode != fast`.

use kernelgate_core::{
    base::{Error, Result},
    plan::{Shape, shape::AxisValue},
};
use serde::{Deserialize, Serialize};
use std::{fmt, iter::Peekable, str::FromStr};

/// The most bytes in a constraint. This also bounds the depth of the parser's recursion.
const LONGEST: usize = 200;
const RELATIONS: [&str; 7] = ["<=", ">=", "==", "!=", "<", ">", "="];
/// The operators by precedence, from the lowest.
const OPERATORS: [&[&str]; 3] = [&["+", "-"], &["*", "/", "%"], &["^"]];

/// A parsed `--where` constraint: a chain of comparisons between terms.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Constraint {
    text: String,
    first: Term,
    /// Each is compared with the one before.
    rest: Vec<(&'static str, Term)>,
}

/// An arithmetic expression over numbers and axes.
#[derive(Clone, Debug, PartialEq)]
enum Term {
    Number(f64),
    Axis(String),
    Operation(Box<Term>, &'static str, Box<Term>),
}

/// The tokens that the parser has not consumed yet.
type Tokens<'a> = Peekable<std::vec::IntoIter<&'a str>>;

impl Constraint {
    /// `None` for a shape that lacks one of its axes.
    pub(super) fn holds(&self, shape: &Shape) -> Option<bool> {
        if let (Term::Axis(axis), [(relation @ ("==" | "=" | "!="), _)]) = (&self.first, &self.rest[..])
            && let Some(AxisValue::Choice(choice)) = shape.get(axis)
        {
            // A choice may hold a hyphen, so it is taken from the text.
            return Some((self.text.rsplit('=').next()?.trim() == choice) != (*relation == "!="));
        }
        let (mut left, mut holds) = (self.first.value(shape)?, true);
        for (relation, term) in &self.rest {
            let right = term.value(shape)?;
            holds &= match *relation {
                "<" => left < right,
                "<=" => left <= right,
                ">" => left > right,
                ">=" => left >= right,
                "!=" => left != right,
                _ => left == right,
            };
            left = right;
        }
        Some(holds)
    }

    fn parse(text: &str) -> Option<Self> {
        let mut tokens = tokens(text).into_iter().peekable();
        let (first, mut rest) = (Term::parse(&mut tokens, 0)?, Vec::new());
        while let Some(relation) = take(&mut tokens, &RELATIONS) {
            rest.push((relation, Term::parse(&mut tokens, 0)?));
        }
        (tokens.next().is_none() && !rest.is_empty()).then(|| Self { text: text.to_owned(), first, rest })
    }
}

impl Term {
    fn parse(tokens: &mut Tokens, level: usize) -> Option<Self> {
        let Some(operators) = OPERATORS.get(level) else {
            return match tokens.next()? {
                "(" => Self::parse(tokens, 0).filter(|_| tokens.next() == Some(")")),
                word if word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') => {
                    Some(Self::Axis(word.into()))
                }
                number => number.parse().ok().map(Self::Number),
            };
        };
        let mut term = Self::parse(tokens, level + 1)?;
        while let Some(operator) = take(tokens, operators) {
            let right = Self::parse(tokens, if operator == "^" { level } else { level + 1 })?;
            term = Self::Operation(term.into(), operator, right.into());
        }
        Some(term)
    }

    fn value(&self, shape: &Shape) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Axis(name) => match shape.get(name)? {
                AxisValue::Size(size) => Some(*size as f64),
                AxisValue::Choice(_) => None,
            },
            Self::Operation(left, operator, right) => {
                let (left, right) = (left.value(shape)?, right.value(shape)?);
                Some(match *operator {
                    "+" => left + right,
                    "-" => left - right,
                    "*" => left * right,
                    "/" => left / right,
                    "%" => left % right,
                    _ => left.powf(right),
                })
            }
        }
    }
}

fn take(tokens: &mut Tokens, among: &[&'static str]) -> Option<&'static str> {
    let found = among.iter().find(|wanted| tokens.peek() == Some(wanted))?;
    tokens.next();
    Some(found)
}

fn tokens(mut text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        let word = text.find(|c: char| !c.is_ascii_alphanumeric() && !"_.".contains(c)).unwrap_or(text.len());
        let relation = RELATIONS.iter().find(|relation| text.starts_with(**relation)).map_or(0, |it| it.len());
        let (token, rest) = text.split_at(word.max(relation).max(first.len_utf8()));
        tokens.push(token);
        text = rest.trim_start();
    }
    tokens
}

impl FromStr for Constraint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        (text.len() <= LONGEST).then(|| Self::parse(text.trim())).flatten().ok_or_else(|| {
            Error::usage(format!("`{:.LONGEST$}` is not a constraint", text.escape_debug().to_string())).next(format!(
                "in at most {LONGEST} characters, compare axes and numbers as in \"m >= n\" or \"m*n <= 2^24\""
            ))
        })
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constraints_are_read_as_in_arithmetic() {
        let shape = "m=12 n=4 order=row-major".parse().unwrap();
        for (text, holds) in [
            ("m>=n", Some(true)),
            (" m < n ", Some(false)),
            ("m - n - 2 == 6", Some(true)),
            ("m + n*2 = (n + 6) * 2", Some(true)),
            ("2^3^2 == 512", Some(true)),
            ("m % 8 != 0", Some(true)),
            ("4 < n <= m", Some(false)),
            ("m/n > 2.5", Some(true)),
            ("m*n <= 1e1", Some(false)),
            ("order == row-major", Some(true)),
            ("order != row-major", Some(false)),
            ("order == other", Some(false)),
            ("k > 1", None),
        ] {
            assert_eq!(text.parse::<Constraint>().unwrap().holds(&shape), holds, "{text}");
        }
        for text in ["", "m", "m >", "m > (n", "m > n)", "m ≥ n", "m > 1x", "m > n && n > 1", &"(".repeat(9999)] {
            assert!(text.parse::<Constraint>().is_err(), "{text}");
        }
    }
}
