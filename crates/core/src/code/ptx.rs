//! An outline of a PTX file: its kernels, their parameters, and what each one uses. The emulator parses the rest.

mod link;

pub use link::link;

use super::{Parameter, ParameterKind};
use crate::base::{Digest, Target, text_cache::TextCache};
use std::{
    collections::{HashMap, HashSet},
    ops::Range,
    sync::Arc,
};

/// The top-level functions and variables of a PTX file, found without parsing their instructions.
///
/// The stored code hash depends on it, so it is kept apart from the emulator's parser, which is free to change.
pub struct Outline<'a> {
    text: &'a str,
    index: Arc<Index>,
}

/// Where the functions and variables lie in a text.
#[derive(Default)]
struct Index {
    /// By name. A definition replaces its declaration.
    items: HashMap<String, Place>,
    kernels: Vec<Range<usize>>,
}

/// The positions of an [`Item`]'s parts.
struct Place {
    head: Range<usize>,
    whole: Range<usize>,
}

/// The text of one function or variable.
#[derive(Clone, Copy)]
struct Item<'a> {
    /// Up to the body or the initialiser.
    head: &'a str,
    whole: &'a str,
}

/// A kernel with every function and variable that it can reach.
pub struct Closure<'a> {
    items: Vec<Item<'a>>,
}

impl Index {
    fn of(text: &str) -> Arc<Self> {
        let (mut index, mut kernels, mut rest) = (Self::default(), HashSet::new(), text);
        let range = |part: &str| {
            let start = part.as_ptr() as usize - text.as_ptr() as usize;
            start..start + part.len()
        };
        while let Some(first) = tokens(rest).next() {
            rest = &text[range(first).start..];
            if matches!(first, ".version" | ".target" | ".address_size" | ".file") {
                rest = rest.split_once('\n').map_or("", |(_, rest)| rest);
                continue;
            }
            let item = Item::at_start_of(rest);
            rest = &rest[item.whole.len()..];
            if let Some(name) = item.name() {
                if item.has(".entry") && kernels.insert(name) {
                    index.kernels.push(range(name));
                }
                if index.items.get(name).is_none_or(|known| known.whole.len() < item.whole.len()) {
                    index.items.insert(name.to_owned(), Place { head: range(item.head), whole: range(item.whole) });
                }
            }
        }
        Arc::new(index)
    }
}

impl<'a> Outline<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, index: Index::of(text) }
    }

    /// [`new`](Self::new), reading each text only once. A file may hold thousands of kernels.
    pub fn shared(text: &'a Arc<str>) -> Self {
        static INDICES: TextCache<Arc<Index>> = TextCache::empty();
        Self { text, index: INDICES.get_or(text, Index::of) }
    }

    pub fn kernels(&self) -> Vec<&'a str> {
        self.index.kernels.iter().map(|name| &self.text[name.clone()]).collect()
    }

    pub fn has_kernel(&self, name: &str) -> bool {
        self.item(name).is_some_and(|item| item.has(".entry"))
    }

    /// Whether it defines no other function, and no variable but the compiler's own constants.
    pub fn has_only_kernels(&self) -> bool {
        self.items()
            .all(|(name, item)| item.has(".entry") || is_invented(name) || item.has(".extern") && item.has(".func"))
    }

    fn item(&self, name: &str) -> Option<Item<'a>> {
        let Place { head, whole } = self.index.items.get(name)?;
        Some(Item { head: &self.text[head.clone()], whole: &self.text[whole.clone()] })
    }

    /// Every function and variable with its name, in no order.
    fn items(&self) -> impl Iterator<Item = (&str, Item<'a>)> {
        self.index.items.keys().filter_map(|name| Some((name.as_str(), self.item(name)?)))
    }

    pub fn parameters(&self, kernel: &str) -> Vec<Parameter> {
        let Some(item) = self.item(kernel) else { return Vec::new() };
        let list: Vec<&str> = tokens(item.head).skip_while(|t| *t != "(").skip(1).take_while(|t| *t != ")").collect();
        let pointers = pointer_parameters(item.whole);
        let parameter = |words: &[&str]| {
            let scalar = words.iter().flat_map(|word| word.split('.')).find(|part| type_size(part).is_some());
            let size = scalar.and_then(type_size).unwrap_or(0);
            let is_pointer = words.iter().any(|word| word.contains(".ptr") || pointers.contains(word));
            let kind = match (scalar.map(|name| name.as_bytes()[0]), size) {
                _ if words.contains(&"[") => ParameterKind::Aggregate,
                (_, 8) if is_pointer => ParameterKind::Pointer,
                (Some(b'f'), _) => ParameterKind::Float,
                (Some(b'u' | b's'), 8) => ParameterKind::IntegerOrPointer,
                (Some(b'u' | b's'), _) => ParameterKind::Integer,
                _ => ParameterKind::Unknown,
            };
            Parameter { size: size.saturating_mul(elements(words)), kind, declared: None }
        };
        list.split(|token| *token == ",").filter(|words| !words.is_empty()).map(parameter).collect()
    }

    pub(super) fn parameter_names_and_body(&self, kernel: &str) -> Option<(Vec<&'a str>, &'a str)> {
        let item = self.item(kernel)?;
        let list = tokens(item.head).skip_while(|token| *token != "(").take_while(|token| *token != ")");
        Some((list.filter(|token| is_name(token)).collect(), &item.whole[item.head.len()..]))
    }

    pub fn closure(&self, kernel: &'a str) -> Closure<'a> {
        let mut closure = Closure { items: self.item(kernel).into_iter().collect() };
        let (mut seen, mut done) = (HashSet::from([kernel]), 0);
        while let Some(item) = closure.items.get(done).copied() {
            for token in statements(item.whole).flatten().filter(|token| is_name(token)) {
                closure.items.extend(self.item(token).filter(|_| seen.insert(token)));
            }
            done += 1;
        }
        closure
    }
}

impl<'a> Item<'a> {
    /// An item ends at a `;` or a `}` outside all braces.
    fn at_start_of(text: &'a str) -> Self {
        let bytes = text.as_bytes();
        let (mut at, mut depth, mut head) = (0, 0usize, None);
        while let Some(skipped) = bytes[at..].iter().position(|byte| matches!(byte, b'{' | b'}' | b';' | b'/' | b'"')) {
            at += skipped;
            let byte = bytes[at];
            match byte {
                b'{' => (head, depth) = (head.or(Some(at)), depth + 1),
                b'}' => depth = depth.saturating_sub(1),
                _ => {}
            }
            at += if matches!(byte, b'/' | b'"') { token_length(&text[at..]) } else { 1 };
            if depth == 0 && matches!(byte, b'}' | b';') {
                return Self { head: &text[..head.unwrap_or(at)], whole: &text[..at] };
            }
        }
        Self { head: &text[..head.unwrap_or(text.len())], whole: text }
    }

    fn has(&self, directive: &str) -> bool {
        tokens(self.head).any(|token| token == directive)
    }

    /// The first name outside parentheses, which hold a function's results.
    fn name(&self) -> Option<&'a str> {
        let mut inside = false;
        tokens(self.head).find(|token| {
            inside = *token == "(" || inside && *token != ")";
            !inside && is_name(token)
        })
    }
}

impl Closure<'_> {
    /// Whether its machine code holds addresses that the layout of the whole file decides.
    pub fn depends_on_layout(&self) -> bool {
        let is_placed =
            |item: &Item| item.has(".global") || item.has(".const") || item.has(".extern") && item.has(".func");
        let calls_indirectly =
            |item: &Item| item.whole.contains(".callprototype") || item.whole.contains(".calltargets");
        self.items.iter().skip(1).any(is_placed) || self.items.iter().any(calls_indirectly)
    }

    /// Covers its text but for comments, line information, and the names that the compiler numbers across a file.
    /// `source_name` demangles a symbol.
    pub fn digest(&self, source_name: fn(&str) -> String) -> Digest {
        let mut numbers: HashMap<&str, usize> = HashMap::new();
        let mut canonical = String::new();
        for token in self.items.iter().flat_map(|item| statements(item.whole)).flatten() {
            let numbered =
                ["$", "__local_depot", "__unnamed_", "prototype_", "_Z"].iter().any(|s| token.starts_with(s));
            if numbered {
                let next = numbers.len();
                let number = *numbers.entry(token).or_insert(next);
                canonical += &format!("#{number}");
                // A plan sets variables by name, so it matters which one the kernel reads.
                canonical.extend((number == next).then(|| source_name(token)).filter(|name| name != token));
            } else {
                canonical += token;
            }
            canonical.push(' ');
        }
        Digest::of(canonical.as_bytes())
    }

    /// Whether it reaches a function or variable of this name.
    pub fn includes(&self, name: &str) -> bool {
        self.items.iter().any(|item| item.name() == Some(name))
    }

    pub fn constant_bytes(&self) -> usize {
        let size = |item: &Item| {
            let words: Vec<&str> = tokens(item.head).take_while(|token| *token != "=").collect();
            let scalar = words.iter().find_map(|word| type_size(word.strip_prefix('.')?));
            scalar.unwrap_or(0).saturating_mul(elements(&words))
        };
        self.items.iter().skip(1).filter(|item| item.has(".const")).map(size).fold(0, usize::saturating_add)
    }

    /// The largest alignment that an access to global memory, or through a generic address, needs.
    pub fn widest_access(&self) -> usize {
        let all = self.items.iter().flat_map(|item| statements(item.whole));
        all.filter_map(|statement| access_width(&statement)).max().unwrap_or(1)
    }

    /// The ranks of its tensor copies. There are none to tell if it may change a map's rank itself.
    pub fn tensor_ranks(&self) -> std::collections::BTreeSet<usize> {
        let words = || self.items.iter().flat_map(|item| statements(item.whole)).flatten();
        let rank = |word: &str| word.split_once(".bulk.tensor.")?.1.split_once('d')?.0.parse().ok();
        match words().any(|word| word.starts_with("tensormap.replace") && word.contains(".rank")) {
            true => Default::default(),
            false => words().filter_map(rank).collect(),
        }
    }
}

fn access_width(statement: &[&str]) -> Option<usize> {
    let opcode = statement.iter().find(|word| word.contains('.') && !word.starts_with(['.', '%']))?;
    let parts: Vec<&str> = opcode.split('.').collect();
    let elsewhere = parts.iter().any(|part| ["shared", "local", "param", "const"].iter().any(|s| part.starts_with(s)));
    match parts[..] {
        ["cp", "async", "ca", ..] => statement.rsplit(|word| *word == "]").next()?.get(1)?.parse().ok().or(Some(16)),
        ["cp", ..] if parts.contains(&"global") => Some(16),
        _ if elsewhere => None,
        ["wmma", "load" | "store", ..] => Some(32),
        ["ld" | "ldu" | "st" | "atom" | "red", ..] => {
            let lanes = parts.iter().find_map(|part| part.strip_prefix('v')?.parse::<u8>().ok()).unwrap_or(1);
            Some(usize::from(lanes) * parts.iter().find_map(|part| type_size(part))?)
        }
        _ => None,
    }
}

/// The parameters that the kernel converts to global addresses.
fn pointer_parameters(kernel: &str) -> HashSet<&str> {
    let (mut held, mut pointers) = (HashMap::new(), HashSet::new());
    for statement in statements(kernel) {
        match statement[..] {
            [.., load, register, ",", "[", parameter, "]"] if load.starts_with("ld.param") => {
                held.insert(register, parameter);
            }
            [.., "cvta.to.global.u64", _, ",", register] => pointers.extend(held.get(register)),
            // Any other write ends the register's tie to its parameter.
            [_, register, ..] => drop(held.remove(register)),
            _ => {}
        }
    }
    pointers
}

pub(super) fn type_size(name: &str) -> Option<usize> {
    match name {
        "b8" | "u8" | "s8" => Some(1),
        "b16" | "u16" | "s16" | "f16" | "bf16" => Some(2),
        "b32" | "u32" | "s32" | "f32" | "f16x2" | "bf16x2" => Some(4),
        "b64" | "u64" | "s64" | "f64" => Some(8),
        "b128" => Some(16),
        _ => None,
    }
}

/// The product of a declaration's array bounds.
fn elements(words: &[&str]) -> usize {
    let bounds = words.windows(2).filter(|pair| pair[0] == "[").filter_map(|pair| pair[1].parse().ok());
    bounds.fold(1, usize::saturating_mul)
}

/// Whether the compiler made up a variable of this name, for a string or a table of its mathematical functions.
pub fn is_invented(variable: &str) -> bool {
    ["$", "__unnamed_", "__cudart_"].iter().any(|start| variable.starts_with(start))
}

fn is_name(token: &str) -> bool {
    token.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_' || first == '$')
}

/// The tokens between semicolons, without the `.loc` lines, which have none.
pub(super) fn statements(text: &str) -> impl Iterator<Item = Vec<&str>> {
    let mut all = tokens(text);
    std::iter::from_fn(move || {
        let mut statement = Vec::new();
        while let Some(token) = all.next() {
            match token {
                ";" => return Some(statement),
                ".loc" => all.0 = all.0.split_once('\n').map_or("", |(_, rest)| rest),
                _ => statement.push(token),
            }
        }
        (!statement.is_empty()).then_some(statement)
    })
}

/// The tokens of PTX text, without its comments.
struct Tokens<'a>(&'a str);

fn tokens(text: &str) -> Tokens<'_> {
    Tokens(text)
}

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        loop {
            let rest = self.0.trim_ascii_start();
            let token;
            (token, self.0) = rest.split_at(token_length(rest));
            if !token.starts_with("//") && !token.starts_with("/*") {
                return (!token.is_empty()).then_some(token);
            }
        }
    }
}

/// The length of the word, string, comment or single character that `text` starts with.
fn token_length(text: &str) -> usize {
    let through = |from: usize, end: &str| text[from..].find(end).map_or(text.len(), |at| from + at + end.len());
    let bytes = text.as_bytes();
    let mut length = 0;
    loop {
        length += match bytes[length..] {
            [b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' | b'%' | b'.', ..] => 1,
            [b':', b':', ..] => 2,
            _ if length > 0 => return length,
            [b'/', b'/', ..] => return through(2, "\n"),
            [b'/', b'*', ..] => return through(2, "*/"),
            [b'"', ..] => return through(1, "\""),
            _ => return text.chars().next().map_or(0, char::len_utf8),
        };
    }
}

/// Rewrites the path of each `.file` line, and drops the octal escapes that compilers write for accents.
pub fn map_files(ptx: &str, map: &dyn Fn(String) -> String) -> String {
    let rewrite = |line: &str| {
        let (start, rest) = line.trim_start().starts_with(".file").then(|| line.split_once('"'))??;
        let (path, end) = rest.rsplit_once('"')?;
        Some(format!("{start}\"{}\"{end}", map(unescape(path)).replace('\\', "\\\\").replace('"', "\\042")))
    };
    let mut mapped = String::with_capacity(ptx.len());
    ptx.split_inclusive('\n').for_each(|line| mapped += rewrite(line).as_deref().unwrap_or(line));
    mapped
}

fn unescape(text: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    loop {
        let (byte, length) = match *rest {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => ((a & 7) << 6 | (b & 7) << 3 | c & 7, 4),
            [b'\\', byte, ..] => (byte, 2),
            [byte, ..] => (byte, 1),
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

/// The architecture on the `.target` line.
pub fn target(ptx: &str) -> Option<Target> {
    let name = tokens(ptx).skip_while(|token| *token != ".target").nth(1)?.replace("compute_", "sm_");
    name.parse().ok().or_else(|| Some(Target::sm(name.strip_prefix("sm_")?.parse().ok()?)))
}

/// The compiler's version, from the comment that NVIDIA's compilers start with.
pub fn compiler_version(ptx: &str) -> Option<&str> {
    Some(ptx.lines().take(12).find(|line| line.contains("Cuda compilation tools"))?.rsplit_once(", V")?.1.trim())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn any_text_has_an_outline(text in r#"(\.entry k|\.param \.b8 |\.loc|ld\.v4\.f32|[(){};,\[\]"/*é\n ]|9){0,60}"#) {
            let outline = Outline::new(&text);
            for kernel in outline.kernels() {
                outline.parameters(kernel);
                outline.closure(kernel).digest(str::to_owned);
                prop_assert!(outline.closure(kernel).widest_access() <= 16);
            }
        }
    }
}
