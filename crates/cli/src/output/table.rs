//! Rows of text as a table for the terminal, Markdown or CSV, and the flags that choose among them.

use crate::output::escape::{self, one_line};
use unicode_width::UnicodeWidthStr;

/// The output format that the user chose.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Terminal,
    #[value(alias = "md")]
    Markdown,
    Csv,
    Json,
}

/// `--format` and `--json`. Flatten it into a command's arguments.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct FormatArgs {
    /// How to print
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

impl FormatArgs {
    pub fn get(self) -> Format {
        if self.json { Format::Json } else { self.format }
    }
}

/// The side of its column that a cell keeps to: left for names, right for numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Align {
    Left,
    Right,
}

/// A table of plain text. Each rendering escapes the cells for its own format.
#[derive(Clone, Debug, Default)]
pub struct TextTable {
    columns: Vec<(String, Align)>,
    rows: Vec<Vec<String>>,
}

impl TextTable {
    pub fn new(columns: impl IntoIterator<Item = (impl Into<String>, Align)>) -> Self {
        Self { columns: columns.into_iter().map(|(title, align)| (title.into(), align)).collect(), rows: Vec::new() }
    }

    pub fn push(&mut self, cells: impl IntoIterator<Item = String>) {
        let padded = cells.into_iter().chain(std::iter::repeat(String::new()));
        self.rows.push(padded.take(self.columns.len()).collect());
    }

    pub fn columns(&self) -> &[(String, Align)] {
        &self.columns
    }

    pub fn rows(&self) -> &[Vec<String>] {
        &self.rows
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn without_empty_columns(mut self) -> Self {
        for column in (0..self.columns.len()).rev() {
            if self.rows.iter().all(|row| row[column].is_empty()) {
                self.columns.remove(column);
                self.rows.iter_mut().for_each(|row| drop(row.remove(column)));
            }
        }
        self
    }

    /// The caller serialises JSON from its own data, so here that format gives the terminal's table.
    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Markdown => self.markdown(),
            Format::Csv => self.csv(),
            Format::Terminal | Format::Json => self.terminal(),
        }
    }

    fn titles(&self) -> Vec<String> {
        self.columns.iter().map(|(title, _)| title.clone()).collect()
    }

    pub fn terminal(&self) -> String {
        let titles = self.titles();
        let rows = || [&titles].into_iter().chain(&self.rows);
        let widest = |column: usize| rows().map(|row| one_line(&row[column]).width()).max().unwrap_or(0);
        let widths: Vec<_> = (0..self.columns.len()).map(widest).collect();
        let line = |row: &Vec<String>| {
            let mut line = String::new();
            for ((cell, (_, align)), width) in row.iter().zip(&self.columns).zip(&widths) {
                let cell = one_line(cell);
                let room = " ".repeat(width - cell.width());
                line.extend(if *align == Align::Left { [&*cell, &room, "  "] } else { [&room, &*cell, "  "] });
            }
            line.trim_end().to_owned()
        };
        rows().map(line).collect::<Vec<_>>().join("\n")
    }

    pub fn markdown(&self) -> String {
        let mut text = markdown_heading(self.columns.iter().map(|(title, align)| (title.as_str(), *align)));
        text.extend(self.rows.iter().map(|row| markdown_row(row.iter().map(|cell| escape::markdown(cell)))));
        text.trim_end().to_owned()
    }

    pub fn csv(&self) -> String {
        let mut writer = csv::Writer::from_writer(Vec::new());
        for row in [&self.titles()].into_iter().chain(&self.rows) {
            writer.write_record(row.iter().map(|cell| escape::csv_cell(cell))).expect("rows are equally long");
        }
        let bytes = writer.into_inner().expect("memory takes every write");
        String::from_utf8_lossy(&bytes).trim_end_matches('\n').to_owned()
    }
}

/// The two lines that start a Markdown table.
pub fn markdown_heading<'a>(columns: impl IntoIterator<Item = (&'a str, Align)>) -> String {
    let column = |(title, align)| (escape::markdown(title), if align == Align::Left { "---|" } else { "--:|" });
    let (titles, rule): (Vec<_>, String) = columns.into_iter().map(column).unzip();
    format!("{}|{rule}\n", markdown_row(titles))
}

/// One line of a Markdown table. The cells are Markdown already, so that they can hold code and line breaks.
pub fn markdown_row(cells: impl IntoIterator<Item = String>) -> String {
    format!("| {} |\n", Vec::from_iter(cells).join(" | "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_in_each_rendering() {
        let mut text_table = TextTable::new([("name", Align::Left), ("unused", Align::Left), ("change", Align::Right)]);
        text_table.push(["=a|<b>,\u{1b}".into(), String::new(), "-1.5".into()]);
        text_table.push(["核".into(), String::new(), "2".into()]);
        let text_table = text_table.without_empty_columns();
        assert_eq!(text_table.terminal(), "name      change\n=a|<b>,     -1.5\n核             2");
        assert_eq!(text_table.markdown(), "| name | change |\n|---|--:|\n| =a\\|&lt;b&gt;,  | -1.5 |\n| 核 | 2 |");
        assert_eq!(text_table.csv(), "name,change\n\"'=a|<b>, \",-1.5\n核,2");
    }
}
