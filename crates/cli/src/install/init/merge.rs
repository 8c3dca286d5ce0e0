//! Adds settings to a TOML document, leaving its values, comments and order as they are.

use toml_edit::{DocumentMut, Item, Table, TableLike};

/// Returns the settings to which the document already gives another value.
pub fn add_missing(document: &mut DocumentMut, wanted: &DocumentMut) -> Vec<String> {
    let mut merger =
        Merger { next_position: isize::MAX / 2, is_first: document.to_string().is_empty(), kept: Vec::new() };
    merger.merge(document.as_table_mut(), wanted.as_table(), "");
    merger.kept
}

/// The state of one merge of kernelgate's settings into a user's TOML file.
struct Merger {
    /// Tables print in the order of their positions, so new ones go last.
    next_position: isize,
    is_first: bool,
    kept: Vec<String>,
}

impl Merger {
    fn merge(&mut self, into: &mut dyn TableLike, wanted: &Table, path: &str) {
        for (name, item) in wanted {
            let path = format!("{path}{name}");
            let Some(existing) = into.get_mut(name) else {
                let key = wanted.key(name).expect("the name came from this table");
                let item = self.placed(item.clone());
                into.entry_format(key).or_insert(item);
                continue;
            };
            match item {
                Item::Table(table) if existing.is_table_like() => {
                    let was_inline = existing.is_inline_table();
                    self.merge(existing.as_table_like_mut().expect("just checked"), table, &format!("{path}."));
                    if was_inline {
                        make_inline(existing);
                    }
                }
                Item::ArrayOfTables(tables) => tables.iter().for_each(|table| self.append(existing, table)),
                _ if plain(existing) != plain(item) => {
                    self.kept.push(format!("{path} = {}, where kernelgate advises {}", plain(existing), plain(item)));
                }
                _ => {}
            }
        }
    }

    /// Adds an entry to a list of tables, unless one has the same first setting.
    fn append(&mut self, list: &mut Item, table: &Table) {
        let Some((name, first)) = table.iter().next() else { return };
        if (0..).map_while(|index| list.get(index)).any(|entry| entry.get(name).map(plain) == Some(plain(first))) {
            return;
        }
        let mut table = table.clone();
        self.place(&mut table);
        if let Some(tables) = list.as_array_of_tables_mut() {
            tables.push(table);
        } else if let Some(values) = list.as_array_mut() {
            values.push(table.into_inline_table());
        }
    }

    fn placed(&mut self, mut item: Item) -> Item {
        self.place_all(&mut item);
        item
    }

    fn place_all(&mut self, item: &mut Item) {
        match item {
            Item::Table(table) => self.place(table),
            Item::ArrayOfTables(tables) => tables.iter_mut().for_each(|table| self.place(table)),
            _ => {}
        }
    }

    fn place(&mut self, table: &mut Table) {
        table.set_position(self.next_position);
        self.next_position += 1;
        if !table.is_implicit() {
            let comment = table.decor().prefix().and_then(|prefix| prefix.as_str()).unwrap_or_default().trim_start();
            let prefix = format!("{}{comment}", if std::mem::take(&mut self.is_first) { "" } else { "\n" });
            table.decor_mut().set_prefix(prefix);
        }
        table.iter_mut().for_each(|(_, item)| self.place_all(item));
    }
}

/// An inline table prints only values, and on one line.
fn make_inline(item: &mut Item) {
    item.make_value();
    if let Some(table) = item.as_table_like_mut() {
        for (mut key, item) in table.iter_mut() {
            key.leaf_decor_mut().clear();
            make_inline(item);
        }
    }
}

/// A value without its spacing, comments and choice of quotes.
fn plain(item: &Item) -> String {
    match item.as_value() {
        Some(value) => {
            value.as_str().map_or_else(|| value.clone().decorated("", "").to_string(), |text| format!("{text:?}"))
        }
        None => "a table".to_owned(),
    }
}
