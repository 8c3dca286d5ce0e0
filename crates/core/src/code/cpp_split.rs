//! Splits a CUDA file into parts, each of which is the file with only some of its kernels.
//!
//! It does not run the preprocessor. So it takes only kernels that are written in the usual ways, and leaves a file whole
//! if that has any other: a definition, a template's explicit instantiation, or a call of a macro that holds only those.

use super::cpp_scan::code_and_directives;
use std::{collections::HashMap, ops::Range};

/// Outside a kernel, the first may make one that is not seen, and the second a variable whose place depends on how many
/// kernels use it.
const ONLY_IN_KERNELS: [&str; 2] = ["__global__", "__shared__"];
/// Its value depends on all the text before it.
const COUNTER: &str = "__COUNTER__";

/// A stretch of the file that makes kernels and nothing else.
struct Kernels {
    span: Range<usize>,
    count: usize,
}

/// How many kernels a call of each macro makes, which is 0 for any other macro.
type Macros<'a> = HashMap<&'a str, usize>;

/// The parts of a file that has more than `most_whole` kernels, with about `per_part` in each. Every line keeps its number.
pub fn split(text: &str, most_whole: usize, per_part: usize) -> Option<Vec<String>> {
    let all = find_kernels(text).filter(|all| all.iter().map(|it| it.count).sum::<usize>() > most_whole)?;
    let (mut parts, mut first, mut count) = (Vec::new(), 0, 0);
    for (position, kernels) in all.iter().enumerate() {
        count += kernels.count;
        if count >= per_part || position + 1 == all.len() {
            parts.push(without(text, all[..first].iter().chain(&all[position + 1..])));
            (first, count) = (position + 1, 0);
        }
    }
    Some(parts)
}

/// Whether every part of a file can include this header, and be no different for it.
pub fn suits_every_part(header: &str) -> bool {
    !header.contains(COUNTER) && !ONLY_IN_KERNELS.iter().any(|word| header.contains(word))
}

fn without<'a>(text: &str, removed: impl Iterator<Item = &'a Kernels>) -> String {
    let (mut kept, mut copied) = (String::new(), 0);
    for Kernels { span, .. } in removed {
        let lines = &text[span.clone()];
        kept += &text[copied..span.start];
        kept.extend(lines.matches('\n'));
        // What follows on the last line keeps its column.
        if !text[span.end..].starts_with('\n') {
            kept += &" ".repeat(lines.rsplit('\n').next().map_or(0, str::len));
        }
        copied = span.end;
    }
    kept + &text[copied..]
}

/// `None` unless these are all the file's kernels, and each can be removed alone.
fn find_kernels(text: &str) -> Option<Vec<Kernels>> {
    let (code, directives) = (!text.contains(COUNTER)).then(|| code_and_directives(text))?;
    let (macros, offset) = (macros(&directives)?, |token: &str| token.as_ptr() as usize - text.as_ptr() as usize);
    let (mut found, mut at, mut is_at_start) = (Vec::new(), 0, true);
    while let Some(&token) = code.get(at) {
        if let Some((length, count)) = is_at_start.then(|| kernels_at(&code[at..], &macros)).flatten() {
            at += length;
            let span = offset(token)..offset(code[at - 1]) + code[at - 1].len();
            found.push(has_no_effect_beyond(&text[span.clone()]).then_some(Kernels { span, count })?);
        } else if token == "__global__" && code[..at].ends_with(&[">"]) {
            // A template makes no kernel by itself, and stays in every part.
            at += definition_length(&code[at..])?;
            is_at_start = true;
        } else if ONLY_IN_KERNELS.contains(&token) || makes_kernels(token, &macros) {
            return None;
        } else {
            (at, is_at_start) = (at + 1, matches!(token, ";" | "{" | "}"));
        }
    }
    Some(found)
}

/// `None` if a macro may make kernels in another way, or is also defined as something else.
fn macros<'a>(directives: &[Vec<&'a str>]) -> Option<Macros<'a>> {
    let mut macros = Macros::new();
    for directive in directives {
        let ["define", name, rest @ ..] = &directive[..] else { continue };
        let count = group_length(rest, "(", ")").and_then(|parameters| count_all(&rest[parameters..], &macros));
        let is_plain = || !rest.iter().any(|token| ONLY_IN_KERNELS.contains(token) || makes_kernels(token, &macros));
        let count = count.or_else(|| is_plain().then_some(0))?;
        if macros.insert(name, count).is_some_and(|earlier| (earlier == 0) != (count == 0)) {
            return None;
        }
    }
    Some(macros)
}

fn makes_kernels(name: &str, macros: &Macros) -> bool {
    macros.get(name).is_some_and(|count| *count > 0)
}

/// The number of kernels in tokens that hold nothing else.
fn count_all(mut tokens: &[&str], macros: &Macros) -> Option<usize> {
    let mut total = 0u32;
    while let Some(first) = tokens.first() {
        let (length, count) = if *first == ";" { (1, 0) } else { kernels_at(tokens, macros)? };
        (tokens, total) = (&tokens[length..], total.checked_add(count.try_into().ok()?)?);
    }
    Some(total as usize)
}

/// If the tokens start with what makes kernels: its length, and their number.
fn kernels_at(tokens: &[&str], macros: &Macros) -> Option<(usize, usize)> {
    match tokens {
        ["__global__", ..] => Some((definition_length(tokens)?, 1)),
        ["extern", "\"C\"", "__global__", ..] => Some((2 + definition_length(&tokens[2..])?, 1)),
        // In a macro, the semicolon may be left to the caller.
        ["template", "__global__", ..] => Some((tokens.iter().take_while(|token| **token != ";").count(), 1)),
        [name, rest @ ..] if makes_kernels(name, macros) => Some((1 + group_length(rest, "(", ")")?, macros[name])),
        _ => None,
    }
}

/// The length of the definition that starts at the first token, which is `__global__`.
fn definition_length(tokens: &[&str]) -> Option<usize> {
    let head = tokens.iter().position(|token| matches!(*token, "{" | ";"))?;
    let length = head + group_length(&tokens[head..], "{", "}")?;
    // Dynamic shared memory, which is `extern`, changes the alignment of every other kernel's.
    (!tokens[1..length].iter().any(|token| matches!(*token, "__global__" | "extern"))).then_some(length)
}

/// The length of the brackets that the tokens start with, and of all that they hold.
fn group_length(tokens: &[&str], open: &str, close: &str) -> Option<usize> {
    let mut depth = tokens.starts_with(&[open]).then_some(0)?;
    let last = tokens.iter().position(|token| {
        depth += isize::from(*token == open) - isize::from(*token == close);
        depth == 0
    });
    Some(last? + 1)
}

/// Whether the directives in this text concern it alone.
fn has_no_effect_beyond(text: &str) -> bool {
    let directives = if text.contains('#') { code_and_directives(text).1 } else { Vec::new() };
    let depth = directives.iter().try_fold(0usize, |depth, directive| match directive[..] {
        ["pragma", "unroll", ..] => Some(depth),
        ["if" | "ifdef" | "ifndef", ..] => Some(depth + 1),
        ["elif" | "else", ..] if depth > 0 => Some(depth),
        ["endif", ..] => depth.checked_sub(1),
        _ => None,
    });
    depth == Some(0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    const A: &str = "__global__ void a() {\n#if X\n#pragma unroll\n#endif\n{ \"}\"; } }";
    const B: &str = "extern \"C\" __global__ void b() { __shared__ int s; }";

    #[test]
    fn each_part_has_its_own_kernels_and_all_the_rest() {
        let common = "#define K(n) __global__ void k##n() {}\n#define TWO(n) K(n##0); K(n##1)\n\
                      template <int> __global__ void t() { __shared__ int s; }\nint f() { return 1; }\n";
        let text = format!("{common}{A}\n{B}\nTWO(1)\ntemplate __global__ void t<1>();\n");
        let blank = " ".repeat("template __global__ void t<1>()".len());
        let parts = [
            format!("{common}{A}\n{B}\n\n{blank};\n"),
            format!("{common}\n\n\n\n\n\nTWO(1)\n{blank};\n"),
            format!("{common}\n\n\n\n\n\n\ntemplate __global__ void t<1>();\n"),
        ];
        assert_eq!(split(&text, 4, 2).unwrap(), parts);
        assert_eq!(split(&text, 5, 2), None);
    }

    #[test]
    fn a_file_stays_whole_if_a_kernel_is_unusual_or_reaches_another() {
        assert!(split(&format!("{A}\n{B}"), 1, 1).is_some());
        for obstacle in [
            "static __global__ void c() {}",
            "__global__ void c();",
            "#define KERNEL __global__",
            "#define K(n) int n; __global__ void k##n() {}",
            "#define K(n) __global__ void n() {}\n#undef K\n#define K(n) int n;",
            "#define K(n) __global__ void n() {}\nstatic K(c)",
            "__shared__ int tile[4];",
            "__global__ void c() { extern __shared__ int s[]; }",
            "__global__ void c(int* x) { *x = __COUNTER__; }",
            "__global__ void c() {\n#define N 1\n}",
            "#if X\n__global__ void c() {\n#else\n}\n#endif",
        ] {
            assert_eq!(split(&format!("{A}\n{obstacle}\n{B}"), 1, 1), None, "{obstacle}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn any_text_keeps_its_lines(text in r#"(__global__ k\{|\}|\};|template |#define K\(\) |K\(\)|[(){};>"é\n ]){0,12}"#) {
            for part in split(&text, 0, 1).unwrap_or_default() {
                prop_assert_eq!(part.matches('\n').count(), text.matches('\n').count());
            }
        }
    }
}
