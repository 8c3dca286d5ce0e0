//! JSON laid out for people and for diffs: what fits stays on one line, and numbers stand in rows.

use serde::Serialize;

const WIDTH: usize = 116;
/// Fixed, so that one value growing longer moves no other to the next line.
const NUMBERS_IN_A_ROW: usize = 8;

pub(crate) fn compact(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("our types have string keys only")
}

/// Lays out the text and not a `serde_json::Value`, whose order of keys depends on the features of the user's build.
pub(crate) fn pretty(value: &impl Serialize) -> String {
    let compact = compact(value);
    let mut text = String::new();
    lay_out(&compact, 0, &mut text);
    text
}

/// The text without the white space between its tokens.
pub(crate) fn squeeze(json: &str) -> String {
    characters(json).filter(|&(_, c, quoted)| quoted || !c.is_whitespace()).map(|(_, c, _)| c).collect()
}

/// Each character with its position, and whether it belongs to a string.
fn characters(json: &str) -> impl Iterator<Item = (usize, char, bool)> {
    let (mut inside, mut escaped) = (false, false);
    json.char_indices().map(move |(at, c)| {
        let quoted = inside || c == '"';
        inside ^= c == '"' && !escaped;
        escaped = inside && c == '\\' && !escaped;
        (at, c, quoted)
    })
}

/// `item` is a compact value, perhaps after its key.
fn lay_out(item: &str, indent: usize, text: &mut String) {
    let open = characters(item).find(|&(_, c, quoted)| !quoted && matches!(c, '[' | '{')).map(|(at, ..)| at);
    let Some(open) = open.filter(|_| indent == 0 || indent + spaced(item).len() > WIDTH) else {
        return text.push_str(&spaced(item));
    };
    let members = members(&item[open + 1..item.len() - 1]);
    let numbers =
        item.ends_with(']') && members.iter().all(|member| member.len() <= 24 && !member.contains(['[', '{']));
    text.push_str(&spaced(&item[..=open]));
    for (position, row) in members.chunks(if numbers { NUMBERS_IN_A_ROW } else { 1 }).enumerate() {
        text.push_str(if position == 0 { "\n" } else { ",\n" });
        text.push_str(&" ".repeat(indent + 2));
        match row {
            [member] => lay_out(member, indent + 2, text),
            _ => text.push_str(&row.join(", ")),
        }
    }
    text.push_str(&format!("\n{:indent$}{}", "", &item[item.len() - 1..]));
}

fn members(inside: &str) -> Vec<&str> {
    let (mut members, mut start, mut depth) = (Vec::new(), 0, 0usize);
    for (at, c, _) in characters(inside).filter(|(.., quoted)| !quoted) {
        match c {
            '[' | '{' => depth += 1,
            ']' | '}' => depth -= 1,
            ',' if depth == 0 => members.push(&inside[std::mem::replace(&mut start, at + 1)..at]),
            _ => {}
        }
    }
    members.extend(Some(&inside[start..]).filter(|last| !last.is_empty()));
    members
}

/// On one line, with a space after each comma and colon.
pub(crate) fn spaced(compact: &str) -> String {
    let space = |c, quoted: bool| (!quoted && matches!(c, ',' | ':')).then_some(' ');
    characters(compact).flat_map(|(_, c, quoted)| std::iter::once(c).chain(space(c, quoted))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    #[test]
    fn laying_out_changes_white_space_alone() {
        let awkward = "a \\\" [{, é: \\";
        let value =
            json!({ awkward: [awkward, [], {}], "long": (0..60).collect::<Vec<_>>(), "wide": awkward.repeat(20) });
        let text = pretty(&value);
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), value);
        assert_eq!(squeeze(&text), compact(&value));
        assert!(text.contains("\n    8, 9, 10, 11, 12, 13, 14, 15,\n"), "{text}");
    }
}
