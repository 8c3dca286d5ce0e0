//! Escaping of users' text, with one function for each kind of output.
//!
//! Names, messages and notes come from users, compilers and downloaded files. They must show as text, and never act as
//! markup, a formula or a terminal's control sequence.

use std::{borrow::Cow, fmt};

/// The most characters that a Markdown line or cell keeps, so that one long name cannot fill a pull request's comment.
pub const MAX_MARKDOWN_CHARS: usize = 600;
/// `&` comes last, so that decoding in this order never decodes its own result.
const ENTITIES: [(char, &str); 5] = [('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;"), ('\'', "&#39;"), ('&', "&amp;")];

/// Text for one line of a terminal. Control characters and changes of direction become spaces.
pub fn one_line(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if text.contains(is_unsafe) { text.replace(is_unsafe, " ").into() } else { text.into() }
}

/// Text for several lines of a terminal. Line ends and tabs stay, and other control characters show as `�`.
pub fn multiline(text: &str) -> String {
    text.replace(is_unprintable, "\u{fffd}")
}

/// The overrides of direction would let one name read as another, and XML cannot hold the last two characters.
fn is_unprintable(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t') || matches!(c, '\u{202d}' | '\u{202e}' | '\u{fffe}' | '\u{ffff}')
}

/// Text for a CSV cell. A spreadsheet would run a cell that starts as a formula does, so such a cell gets a `'`.
pub fn csv_cell(cell: &str) -> String {
    let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@']) && cell.parse::<f64>().is_err();
    format!("{}{}", if is_formula { "'" } else { "" }, one_line(cell))
}

/// Text for one line of Markdown, where it starts no markup, link or mention.
pub fn markdown(raw: &str) -> String {
    let mut escaped = String::new();
    let raw = truncate(raw, MAX_MARKDOWN_CHARS).replace("://", ":\u{200b}//").replace("www.", "www\u{200b}.");
    for c in raw.chars() {
        match c {
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '!' => escaped.extend(['\\', c]),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '@' | '#' => escaped.extend([c, '\u{200b}']),
            _ if c.is_control() => escaped.push(' '),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// The first `max_chars` characters, and an ellipsis if there were more.
pub fn truncate(text: &str, max_chars: usize) -> String {
    text.char_indices().nth(max_chars).map_or(text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

/// Text that displays escaped for an element or a quoted attribute of HTML or SVG.
pub struct Escaped<'a>(pub &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match ENTITIES.iter().find(|(special, _)| *special == c) {
            Some((_, entity)) => f.write_str(entity),
            None => fmt::Write::write_char(f, if is_unprintable(c) { '\u{fffd}' } else { c }),
        })
    }
}

/// Decodes the entities that [`Escaped`] writes.
pub fn unescape(markup: &str) -> String {
    ENTITIES.iter().fold(markup.to_owned(), |text, (c, entity)| text.replace(entity, c.encode_utf8(&mut [0; 4])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_is_escaped_and_reads_back_as_it_was() {
        let text = "<a href='x'>\"&lt;\"\n";
        assert_eq!(Escaped(text).to_string(), "&lt;a href=&#39;x&#39;&gt;&quot;&amp;lt;&quot;\n");
        assert_eq!(unescape(&Escaped(text).to_string()), text);
        assert_eq!(Escaped("\0\u{202e}\u{ffff}").to_string(), "���");
    }
}
