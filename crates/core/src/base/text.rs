//! Small pieces of wording that many messages share.

use std::fmt::Display;

/// "1 value", "2 values".
pub fn count(n: usize, noun: &str) -> String {
    if n == 1 { format!("1 {noun}") } else { format!("{n} {noun}s") }
}

/// "a, b and c", cut after `most` items.
pub fn list(items: impl IntoIterator<Item = impl Display>, most: usize) -> String {
    let mut items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.len() > most {
        let more = items.split_off(most).len();
        items.push(format!("{more} more"));
    }
    match items.pop() {
        None => "none".to_owned(),
        Some(last) if items.is_empty() => last,
        Some(last) => format!("{} and {last}", items.join(", ")),
    }
}

/// Moves every line that is not empty to the right.
pub fn indent(text: &str, spaces: usize) -> String {
    let line = |line: &str| if line.is_empty() { String::new() } else { format!("{:spaces$}{line}", "") };
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}

/// Breaks a long line between words, and indents what it moves down.
pub fn wrap(line: &str) -> String {
    let (mut text, mut width) = (String::new(), 0);
    for word in line.split(' ') {
        if width + word.len() > 110 && width > 0 {
            text.push_str("\n  ");
            width = 2;
        }
        text.extend([if width > 0 { " " } else { "" }, word]);
        width += word.len() + 1;
    }
    text
}

/// One word of a command line that a person is to paste into a shell.
pub fn shell_word(text: &str) -> String {
    let is_plain = !text.is_empty() && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-=:,./".contains(&b));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// Whether `name` can stand in a test's name and a file's: ASCII letters, digits, `_` and `-`.
pub fn is_plain_name(name: &str) -> bool {
    (1..=100).contains(&name.len()) && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b))
}
