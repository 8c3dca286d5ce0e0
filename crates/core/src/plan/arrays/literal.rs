//! The Python dictionary at the head of a `.npy` file.

/// The text of each value, by key. `None` if this is not a dictionary with quoted keys.
pub fn dictionary(text: &str) -> Option<Vec<(&str, &str)>> {
    items(text, '{', '}')?
        .into_iter()
        .map(|entry| entry.split_once(':').and_then(|(key, value)| Some((string(key)?, value.trim()))))
        .collect()
}

/// A tuple of sizes. Python 2 wrote an `L` after each.
pub fn sizes(text: &str) -> Option<Vec<usize>> {
    items(text, '(', ')')?.into_iter().map(|size| size.trim_end_matches('L').parse().ok()).collect()
}

pub fn string(text: &str) -> Option<&str> {
    ['\'', '"'].into_iter().find_map(|quote| text.trim().strip_prefix(quote)?.strip_suffix(quote))
}

/// What lies between the brackets, split at the commas that are in no inner bracket or string.
fn items(text: &str, open: char, close: char) -> Option<Vec<&str>> {
    let inner = text.trim().strip_prefix(open)?.strip_suffix(close)?;
    let (mut depth, mut quote, mut escaped) = (0i32, None, false);
    let separates = |character| {
        match (quote, character) {
            _ if escaped => escaped = false,
            (Some(_), '\\') => escaped = true,
            (Some(end), _) if end == character => quote = None,
            (None, '\'' | '"') => quote = Some(character),
            (None, '(' | '[' | '{') => depth += 1,
            (None, ')' | ']' | '}') => depth -= 1,
            _ => {}
        }
        character == ',' && depth == 0 && quote.is_none()
    };
    let mut items: Vec<&str> = inner.split(separates).map(str::trim).collect();
    items.pop_if(|last| last.is_empty());
    Some(items)
}
