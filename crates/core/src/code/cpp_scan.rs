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
/// It stops at the first end of a line from `until` on, and leaves out the rest.
fn without_comments(text: &str, until: usize) -> String {
    let (mut blanked, mut at) = (Vec::new(), 0);
    while at < text.len() && (at < until || !text[at..].starts_with('\n')) {
        let rest = &text[at..];
        let (class, length) = next_token(rest);
        let is_comment = class.is_none() && rest.starts_with('/');
        let is_raw_string = class == Some(Class::Literal) && !rest.starts_with(['"', '\'']);
        blanked.extend(&rest.as_bytes()[..length]);
        if is_comment || is_raw_string {
            blanked[at..].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
        }
        at += length;
    }
    String::from_utf8(blanked).expect("whole characters were blanked")
}

/// Every header that the text names, in whichever branch of an `#if`.
pub fn includes(text: &str) -> Vec<Include> {
    let code = without_comments(text, text.rfind("include").unwrap_or(0));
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

/// The names of the `__global__` templates in the files of one unit. They leave no trace in compiled code until they
/// are instantiated. A macro that stands for `__global__` counts as it does.
pub fn kernel_templates(texts: &[&str]) -> Vec<String> {
    let (code, macros): (Vec<_>, Vec<_>) = texts.iter().map(|text| code_and_macros(text)).unzip();
    let macros = macros.concat();
    let mut markers = vec!["__global__"];
    while let Some(definition) = macros.iter().find(|definition| {
        !markers.contains(&definition[0]) && definition[1..].iter().any(|token| markers.contains(token))
    }) {
        markers.push(definition[0]);
    }
    let mut names = Vec::new();
    for tokens in &code {
        for at in (0..tokens.len()).filter(|at| tokens[*at..].starts_with(&["template", "<"])) {
            names.extend(kernel_declared(&tokens[at..], &markers).map(|name| format!("{name}<…>")));
        }
    }
    names
}

/// The tokens outside directives, and those after each `#define`.
fn code_and_macros(text: &str) -> (Vec<&str>, Vec<Vec<&str>>) {
    let (code, directives) = code_and_directives(text);
    let definitions = directives.iter().filter_map(|directive| directive.strip_prefix(&["define"]));
    (code, definitions.filter(|definition| !definition.is_empty()).map(<[_]>::to_vec).collect())
}

/// The tokens outside directives, and those of each directive after its `#`.
pub(super) fn code_and_directives(text: &str) -> (Vec<&str>, Vec<Vec<&str>>) {
    let (mut code, mut directives, mut is_in_directive, mut at) = (Vec::new(), Vec::<Vec<&str>>::new(), false, 0);
    while at < text.len() {
        let (class, length) = next_token(&text[at..]);
        let token = &text[at..at + length];
        at += length;
        match (class, directives.last_mut()) {
            (None, _) => is_in_directive &= token != "\n",
            (_, Some(directive)) if is_in_directive => directive.push(token),
            _ if token == "#" => {
                is_in_directive = true;
                directives.push(Vec::new());
            }
            _ => code.push(token),
        }
    }
    (code, directives)
}

/// The name in the declaration that `tokens` start with, if it has a marker. It is the last word before parentheses
/// that is no attribute, such as `__launch_bounds__`.
fn kernel_declared<'a>(tokens: &[&'a str], markers: &[&str]) -> Option<&'a str> {
    let (mut depth, mut is_kernel, mut name) = (0usize, false, None);
    for pair in tokens.windows(2) {
        let is_name =
            |word: &str| next_token(word).0 == Some(Class::Word) && !word.starts_with("__") && !markers.contains(&word);
        match pair[1] {
            "(" if depth == 0 && is_kernel && is_name(pair[0]) => (depth, name) = (1, Some(pair[0])),
            "(" => depth += 1,
            ")" => depth = depth.checked_sub(1)?,
            ";" => break,
            "{" if depth == 0 => break,
            token => is_kernel |= markers.contains(&token),
        }
    }
    name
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
        assert_eq!(kernel_templates(&[text]), ["a<…>"]);
        let text = "template <class T> void f(T) {} __global__ void c() {} template <class T> struct S {};";
        assert_eq!(kernel_templates(&[text]), [""; 0]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn any_text_scans(text in r#"(R|"|'|/|\*|\\|\(|\)|é|\n|<|>|#include|__has_include|__global__|template){0,40}"#) {
            kernel_templates(&[&text]);
            for include in includes(&text) {
                prop_assert!(text.get(include.span).is_some());
            }
        }
    }
}
