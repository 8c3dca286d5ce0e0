//! Long lists are filtered and cut here, so that the browser only ever holds one page of them.

use super::{
    html::{Html, html},
    view::{Page, View},
};
use std::ops::Range;

/// The number of rows on one page of a table.
pub const ROWS: usize = 100;
/// An export holds this many pages of a list, as one.
const EXPORTED_PAGES: usize = 20;

/// Words that must all occur in a row, in any letter case.
pub struct Filter(Vec<String>);

impl Filter {
    pub fn new(typed: &str) -> Self {
        Self(typed.split_whitespace().map(str::to_lowercase).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A word that ends in a digit ends a number, and one with `=` begins a name: `n=64` finds neither `n=640` nor `min=64`.
    pub fn admits(&self, text: impl FnOnce() -> String) -> bool {
        let is_digit = |c: char| c.is_ascii_digit();
        let text = if self.is_empty() { String::new() } else { text().to_lowercase() };
        self.0.iter().all(|word| {
            let is_whole = |at: usize| !(word.ends_with(is_digit) && text[at + word.len()..].starts_with(is_digit));
            let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
            let names_axis = word.contains('=') && word.starts_with(is_in_name);
            let begins = |at: usize| !(names_axis && text[..at].ends_with(is_in_name));
            text.match_indices(word.as_str()).any(|(at, _)| begins(at) && is_whole(at))
        })
    }

    /// Looks in all the text that the cells of a row show.
    pub fn admits_row<R: AsRef<[Html]>>(&self, row: impl FnOnce() -> R) -> bool {
        self.admits(|| row().as_ref().iter().map(Html::to_text).collect::<Vec<_>>().join(" "))
    }
}

/// A box that sets the page's `filter` as it is typed in, and the `pager` beside it.
pub fn tools(view: View, typed: &str, example: &str, pager: Html) -> Html {
    let search = html!(
        "<form role='search' data-key='search' data-query><input type='search' name='filter' value='{}' \
         placeholder='Filter, as in {}' aria-label='Filter' maxlength='200'></form>",
        typed,
        example
    );
    html!("<div class='tools' data-key='tools'>{}{}</div>", search.when(view.is_served()), pager)
}

/// The `size` rows to show out of `total`, starting at `from`, and the links to the others.
pub fn cut<P: Page>(
    view: View,
    size: usize,
    total: usize,
    from: usize,
    page_from: impl Fn(usize) -> P,
) -> (Range<usize>, Html) {
    if !view.is_served() {
        let most = size * EXPORTED_PAGES;
        let note = html!("<p class='pager'>This copy holds the first {} of {}.</p>", most, total);
        return (0..total.min(most), note.when(total > most));
    }
    let last = total.saturating_sub(1) / size * size;
    let from = from.min(last);
    let rows = from..total.min(from + size);
    let step = |text: &str, to: usize| {
        html!("<a href='#{}' aria-disabled='{}' data-stay>{}</a>", page_from(to).address(), to == from, text)
    };
    let links = html!(
        "<nav class='pager' aria-label='Pages' data-key='pager'><span>{}–{} of {}</span>{}{}{}{}</nav>",
        from + 1,
        rows.end,
        total,
        step("First", 0),
        step("Previous", from.saturating_sub(size)),
        step("Next", last.min(from + size)),
        step("Last", last),
    );
    (rows, links.when(last > 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_word_must_occur_and_numbers_are_whole() {
        let admits = |typed| Filter::new(typed).admits(|| "Gram::f32 rows=640 cols=64 vendor:cuBLAS".to_owned());
        assert!(["", " CUBLAS  gram", "cols=64", "=64", "rows="].into_iter().all(admits));
        assert!(!["rows=64", "s=64", "gram f64", "é"].into_iter().any(admits));
    }
}
