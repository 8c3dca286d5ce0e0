//! Fields and buttons. `web/scripts/actions.js` sends them.

use super::html::{Html, each, html};

/// A line of text under its label. `example` stands in it while it is empty.
pub fn text(name: &str, label: &str, value: &str, example: &str) -> Html {
    labelled("field", label, input(name, value, example))
}

pub fn wide_text(name: &str, label: &str, value: &str, example: &str) -> Html {
    labelled("field wide", label, input(name, value, example))
}

/// Each option is a value and its words.
pub fn choice(name: &str, label: &str, value: &str, options: impl IntoIterator<Item = (String, String)>) -> Html {
    let option = |(own, words): (String, String)| {
        html!("<option value='{}' {}>{}</option>", own, html!("selected").when(own == value), words)
    };
    labelled("field", label, html!("<select name='{}'>{}</select>", name, each(options, option)))
}

pub fn tick(name: &str, label: &str, is_set: bool) -> Html {
    let state = html!("checked").when(is_set);
    html!("<label class='tick'><input type='checkbox' name='{}' value='true' {}>{}</label>", name, state, label)
}

pub fn hidden(name: &str, value: &str) -> Html {
    html!("<input type='hidden' name='{}' value='{}'>", name, value)
}

/// Sends the form's fields as the [`Action`](super::actions::Action) of that name.
pub fn button(action: &str, class: &str, words: &str) -> Html {
    html!("<button class='{}' data-action='{}'>{}</button>", class, action, words)
}

/// Where a refusal is shown.
pub fn output() -> Html {
    html!("<output role='alert'></output>")
}

fn input(name: &str, value: &str, example: &str) -> Html {
    html!("<input name='{}' value='{}' placeholder='{}' autocomplete='off' spellcheck='false'>", name, value, example)
}

fn labelled(class: &str, label: &str, field: Html) -> Html {
    html!("<label class='{}' data-key='{}'><span>{}</span>{}</label>", class, label, label, field)
}
