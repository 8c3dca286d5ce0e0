//! Finds the includes and the kernel templates of a C++ file, without running the preprocessor.

use super::cpp_lexer::{Class, next_token};
use std::ops::Range;

/// The header name in an `#include` or a `__has_include`.
#[derive(Debug, PartialEq)]
pub struct Include {
    /// With its quotes or brackets.
    pub span: Range<usize>,
    pub quoted: bool,
}

/// The text with its comments and raw strings blanked, so that offsets still match.
fn without_comments(text: &str) -> String {
    let (mut blanked, mut at) = (text.as_bytes().to_vec(), 0);
    while at < text.len() {
        let rest = &text[at..];
        let (class, length) = next_token(rest);
        let is_comment = class.is_none() && rest.starts_with('/');
        let is_raw_string = class == Some(Class::Literal) && !rest.starts_with(['"', '\'']);
        if is_comment || is_raw_string {
            blanked[at..at + length].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
        }
        at += length;
    }
    String::from_utf8(blanked).expect("whole characters were blanked")
}

/// Every header that the text names, in whichever branch of an `#if`.
pub fn includes(text: &str) -> Vec<Include> {
    let code = without_comments(text);
    let include = |(at, word): (usize, &str)| {
        let (before, rest) = (&code[..at], &code[at + word.len()..]);
        let name = if before.ends_with("__has_") {
            rest.trim_start().strip_prefix('(')?.trim_start()
        } else {
            let line = before.trim_end_matches([' ', '\t']).strip_suffix('#')?.trim_end_matches([' ', '\t']);
            (line.is_empty() || line.ends_with('\n')).then(|| rest.trim_start_matches([' ', '\t']))?
        };
        let close = [('"', '"'), ('<', '>')].into_iter().find(|(open, _)| name.starts_with(*open))?.1;
        let (start, length) = (code.len() - name.len(), name[1..].find([close, '\n'])? + 2);
        name[..length].ends_with(close).then_some(Include { span: start..start + length, quoted: close == '"' })
    };
    code.match_indices("include").filter_map(include).collect()
}

/// The names of the `__global__` templates, which leave no trace in compiled code until they are instantiated.
pub fn kernel_templates(text: &str) -> Vec<String> {
    let code = without_comments(text);
    let template = |(at, _): (usize, &str)| {
        let declaration = code[..at].rsplit([';', '{', '}']).next()?;
        declaration.split("template").skip(1).find(|rest| rest.trim_start().starts_with('<'))?;
        let mut calls = code[at..].split([';', '{']).next()?.split('(');
        let name = calls.find_map(|head| {
            head.trim_end().rsplit(|c: char| !c.is_alphanumeric() && c != '_').next().filter(|w| !w.starts_with("__"))
        })?;
        (!name.is_empty()).then(|| format!("{name}<…>"))
    };
    code.match_indices("__global__").filter_map(template).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    #[test]
    fn includes_are_found_outside_comments_and_strings() {
        let text = "#include\"a.h\"\n // #include \"no.h\"\n /* é */ # include <b/c.h> // x\nchar q = '\"'; /*\n\
                    #include \"no.h\" */ auto s = R\"x(\n#include \"no.h\"\n)x\", t = \"/*\";\n#if __has_include(<d>)";
        let names: Vec<_> = includes(text).into_iter().map(|include| &text[include.span]).collect();
        assert_eq!(names, ["\"a.h\"", "<b/c.h>", "<d>"]);
    }

    #[test]
    fn templates_are_told_from_plain_kernels() {
        let text = "template <class T> __global__ void __launch_bounds__(64) a(T* x) {} __global__ void b() {}";
        assert_eq!(kernel_templates(text), ["a<…>"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn any_text_scans(text in r#"(R|"|'|/|\*|\\|\(|\)|é|\n|<|>|#include|__has_include|__global__|template){0,40}"#) {
            kernel_templates(&text);
            for include in includes(&text) {
                prop_assert!(text.get(include.span).is_some());
            }
        }
    }
}
