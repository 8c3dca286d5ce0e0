//! A short report of headings, lines and tables, for the terminal or in Markdown.

use crate::output::{
    escape::{self, one_line},
    table::{Format, TextTable},
};

/// A report that is built part by part. It escapes all that it is given, and leaves out empty parts.
pub struct TextReport {
    is_markdown: bool,
    text: String,
    /// Whether the last part was a heading, which in a terminal has no blank line under it.
    is_headed: bool,
}

impl TextReport {
    pub fn new(format: Format) -> Self {
        Self { is_markdown: format == Format::Markdown, text: String::new(), is_headed: false }
    }

    pub fn title(&mut self, text: &str) {
        self.part(self.marked("## ", "", text));
    }

    /// A title with these items right under it.
    pub fn title_over(&mut self, text: &str, items: impl IntoIterator<Item = String>) {
        self.title(text);
        self.is_headed = !self.is_markdown;
        self.items(items);
        self.is_headed = false;
    }

    pub fn heading(&mut self, text: &str) {
        self.part(self.marked("### ", "", text));
        self.is_headed = !self.is_markdown;
    }

    pub fn line(&mut self, text: &str) {
        self.part(self.marked("", "", text));
    }

    pub fn items(&mut self, items: impl IntoIterator<Item = String>) {
        self.part(Vec::from_iter(items.into_iter().map(|item| self.marked("- ", "  ", &item))).join("\n"));
    }

    pub fn table(&mut self, text_table: TextTable) {
        if !text_table.is_empty() {
            let text_table = text_table.without_empty_columns();
            self.part(if self.is_markdown { text_table.markdown() } else { text_table.terminal() });
        }
    }

    pub fn finish(self) -> String {
        self.text
    }

    fn marked(&self, in_markdown: &str, in_terminal: &str, text: &str) -> String {
        match self.is_markdown {
            true => format!("{in_markdown}{}", escape::markdown(text)),
            false => format!("{in_terminal}{}", one_line(text)),
        }
    }

    fn part(&mut self, part: String) {
        if part.is_empty() {
            return;
        }
        if !self.text.is_empty() {
            self.text += if std::mem::take(&mut self.is_headed) { "\n" } else { "\n\n" };
        }
        self.text += &part;
    }
}
