//! The static copy: one file that holds every page that the menu leads to. Anchors show them, so it needs no script.

use super::{
    assets,
    html::{Html, each, html},
    layout,
    pages::{self, MENU, grid_form::GridForm},
    site::Site,
    view::{Addressed, RenderTarget, View},
    widgets,
};
use crate::output::{clock, escape::unescape};
use base64::{Engine, engine::general_purpose::STANDARD};
use ring::digest::{SHA256, digest};
use std::collections::{BTreeSet, HashSet};

/// Whether an export is a whole HTML document or a part of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Document,
    /// One element, to put into another page.
    Fragment,
}

/// The exported markup, with the number of pages and the errors that they show.
pub struct Export {
    pub html: Html,
    pub pages: usize,
    /// The errors that stand in place of a page, or of a part of one.
    pub errors: BTreeSet<String>,
}

pub fn export(site: &Site, form: Form) -> Export {
    let view = View { site, target: RenderTarget::Exported };
    let is_included = |name: &str| name != GridForm::NAME;
    let mut addresses: Vec<String> =
        MENU.iter().map(|entry| entry.pages[0]).filter(|name| is_included(name)).map(String::from).collect();
    let (mut known, mut pages) = (addresses.iter().cloned().collect::<HashSet<_>>(), Vec::new());
    let mut errors = BTreeSet::new();
    while let Some(address) = addresses.get(pages.len()).cloned() {
        let (name, query) = address.split_once('?').unwrap_or((&address, ""));
        let page = pages::render(view, name, query).unwrap_or_else(pages::failure);
        errors.extend(widgets::errors_in(&page));
        addresses.extend(links(&page).filter(|link| known.insert(link.clone())));
        pages.push(html!("<div class='page' id='{}' data-page='{}'>{}</div>\n", address, name, page));
    }
    let bar =
        layout::bar(site, is_included, html!("<p class='copy'>Read-only copy of {}</p>", view.time(clock::now())));
    let (count, style) = (pages.len(), assets::style() + &current_entry_style());
    let body = html!("{}<div class='pages'>{}</div>", bar, each(pages, |page| page));
    let policy = format!(
        "default-src 'none'; style-src 'sha256-{}'; img-src data:; base-uri 'none'; form-action 'none'",
        STANDARD.encode(digest(&SHA256, style.as_bytes()))
    );
    let style = html!("<style>{}</style>", Html::trusted(style));
    let html = match form {
        Form::Document => layout::document(
            site,
            html!("<meta http-equiv='Content-Security-Policy' content='{}'>{}", policy, style),
            body,
        ),
        Form::Fragment => as_ascii(html!("<div class='kernelgate'>{}{}</div>\n", style, body)),
    };
    Export { html, pages: count, errors }
}

/// Text cannot pass for a link, since its quotes are escaped.
fn links(page: &Html) -> impl Iterator<Item = String> {
    let starts = page.markup().split("href='#").skip(1);
    starts.filter_map(|rest| Some(unescape(rest.split_once('\'')?.0)))
}

/// Marks the entry of the menu whose page is shown.
fn current_entry_style() -> String {
    let selector = |name| format!(".kernelgate:has([data-page='{name}']:target) [data-pages~='{name}'],\n");
    let selectors: String = MENU.iter().flat_map(|entry| entry.pages).map(selector).collect();
    format!("{selectors}.kernelgate:not(:has(.page:target)) [data-pages]:first-child {{ --current: var(--accent); }}\n")
}

/// The page around a fragment may have any encoding.
fn as_ascii(html: Html) -> Html {
    let mut ascii = String::new();
    for c in html.markup().chars() {
        if c.is_ascii() { ascii.push(c) } else { ascii.push_str(&format!("&#{};", u32::from(c))) }
    }
    Html::trusted(ascii)
}
