//! Markup in which only our own literals are markup: whatever is put into a template is escaped, unless it is `Html`.

use crate::output::escape::{Escaped, unescape};
use std::fmt::{self, Display};

/// Markup that is safe to send. Its own type keeps it from being escaped twice, and text from passing as markup.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Html(String);

/// Like `format!` with `{}` alone. Quote every attribute.
macro_rules! html {
    ($template:literal $(, $part:expr)* $(,)?) => {
        // Through `concat!`, a template cannot capture a variable, which would go unescaped.
        $crate::dashboard::html::Html::trusted(format!(concat!($template) $(, $crate::dashboard::html::PartDisplay(&$part))*))
    };
}
pub(crate) use html;

impl Html {
    /// For [`html!`], and for the files built into this program.
    pub fn trusted(markup: String) -> Self {
        Self(markup)
    }

    pub fn text(text: impl Display) -> Self {
        html!("{}", text)
    }

    pub fn markup(&self) -> &str {
        &self.0
    }

    /// What a reader sees of it, with a space for each tag.
    pub fn to_text(&self) -> String {
        let pieces = self.0.split('<').map(|piece| piece.split_once('>').map_or(piece, |(_, text)| text));
        unescape(&pieces.collect::<Vec<_>>().join(" "))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Itself, or nothing.
    pub fn when(self, wanted: bool) -> Self {
        if wanted { self } else { Self::default() }
    }
}

/// The markup of each item in turn. An `Option` has one item or none.
pub fn each<T>(items: impl IntoIterator<Item = T>, show: impl FnMut(T) -> Html) -> Html {
    items.into_iter().map(show).collect()
}

impl FromIterator<Html> for Html {
    fn from_iter<I: IntoIterator<Item = Html>>(parts: I) -> Self {
        Self(parts.into_iter().map(|part| part.0).collect())
    }
}

/// What a template takes.
pub trait Part {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result;
}

impl Part for Html {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl<T: Display> Part for T {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Escaped(&self.to_string()).fmt(f)
    }
}

/// The adapter by which `format!` writes a [`Part`].
pub struct PartDisplay<'a>(pub &'a dyn Part);

impl Display for PartDisplay<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.write(f)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_is_escaped_once_and_markup_is_kept() {
        let name = "<b a='1' c=\"2\">&é\u{1b}";
        let escaped = "&lt;b a=&#39;1&#39; c=&quot;2&quot;&gt;&amp;é\u{fffd}";
        assert_eq!(html!("<p>{}</p>", html!("<i>{}</i>", name)).markup(), format!("<p><i>{escaped}</i></p>"));
    }

    #[test]
    fn its_text_has_no_tags_and_no_attributes() {
        let text = html!("<a href='{}'>{}</a>", "x>y", "f<T> &lt; 'é'").to_text();
        assert_eq!(text.trim(), "f<T> &lt; 'é'");
    }
}
