//! What a page is, and for whom it is being drawn: the server's visitor, or an export.

use super::{
    html::{Html, html},
    site::{CampaignOrigin, ListedCampaign, Site},
    widgets,
};
use crate::output::clock;
use axum::{extract::Query, http::Uri};
use base64::{Engine, engine::general_purpose::STANDARD};
use kernelgate_core::base::{Error, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use std::fmt::Display;

const EXPORTED_CAMPAIGNS: usize = 5;
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// A struct whose fields are the query of its address, as in `campaign?name=nightly`.
pub trait Addressed: Serialize + DeserializeOwned {
    const NAME: &str;

    /// Fields that are empty or zero are left out.
    fn address(&self) -> String {
        let Ok(Value::Object(fields)) = serde_json::to_value(self) else { return Self::NAME.to_owned() };
        let pair = |(name, value): (String, Value)| match value {
            Value::String(text) if !text.is_empty() => Some(format!("{name}={}", utf8_percent_encode(&text, ENCODED))),
            Value::Bool(true) => Some(format!("{name}=true")),
            Value::Number(number) if number.as_u64() != Some(0) => Some(format!("{name}={number}")),
            _ => None,
        };
        let pairs: Vec<_> = fields.into_iter().filter_map(pair).collect();
        if pairs.is_empty() { Self::NAME.to_owned() } else { format!("{}?{}", Self::NAME, pairs.join("&")) }
    }

    /// The server's token may be among the fields.
    fn from_query(query: &str) -> Result<Self> {
        let malformed = |why: String| Error::usage(format!("the address is malformed: {why}")).next("follow a link");
        let own: Vec<_> = query.split('&').filter(|pair| !pair.starts_with("token=")).collect();
        let uri: Uri = format!("/?{}", own.join("&")).parse().map_err(|error| malformed(format!("{error}")))?;
        Query::try_from_uri(&uri).map(|Query(it)| it).map_err(|error| malformed(error.body_text()))
    }
}

/// An address that renders as a page.
pub trait Page: Addressed {
    fn render(&self, view: View) -> Result<Html>;
}

/// An address that renders as an SVG figure.
pub trait Picture: Addressed {
    fn svg(&self, site: &Site) -> Result<String>;
}

/// What every page is rendered with: the site, and where the page will go.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub site: &'a Site,
    pub target: RenderTarget,
}

/// Whether a page is sent to a browser or put into an export.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RenderTarget {
    Served,
    /// With no forms and no scripts. It holds every page that is linked to, so links must be few.
    Exported,
}

impl View<'_> {
    pub fn is_served(self) -> bool {
        self.target == RenderTarget::Served
    }

    /// The newest first. An export has those that were named, or else the last few of this workspace.
    pub fn campaigns(self) -> Vec<ListedCampaign> {
        let (all, given) = (self.site.campaigns().into_iter(), &self.site.given);
        match self.target {
            RenderTarget::Served => all.collect(),
            RenderTarget::Exported if given.is_empty() => {
                all.filter(|it| it.place == CampaignOrigin::Here).take(EXPORTED_CAMPAIGNS).collect()
            }
            RenderTarget::Exported => {
                let all: Vec<_> = all.collect();
                given.iter().rev().filter_map(|it| all.iter().find(|listed| listed.campaign == *it).cloned()).collect()
            }
        }
    }

    /// A figure, which is fetched again whenever its `version` changes.
    pub fn figure(self, picture: &impl Picture, title: &str, version: impl Display) -> Html {
        self.figure_by(picture, title, version, || picture.svg(self.site))
    }

    /// For a caller that can `draw` it for an export more cheaply than its address can.
    pub fn figure_by(
        self,
        picture: &impl Picture,
        title: &str,
        version: impl Display,
        draw: impl FnOnce() -> Result<String>,
    ) -> Html {
        let image = match self.target {
            RenderTarget::Served => html!(
                "<button class='zoom' title='Open it by itself'><img alt='{}' data-figure='{}' data-version='{}'></button>",
                title,
                picture.address(),
                version
            ),
            RenderTarget::Exported => match draw() {
                Ok(svg) => html!("<img alt='{}' src='data:image/svg+xml;base64,{}'>", title, STANDARD.encode(svg)),
                Err(error) => return widgets::error(&error),
            },
        };
        html!("<figure data-key='{}'>{}</figure>", picture.address(), image)
    }

    /// "5 min ago", or in an export the date.
    pub fn time(self, seconds_since_1970: u64) -> Html {
        let (stamp, date) = (clock::timestamp(seconds_since_1970), clock::minute(seconds_since_1970) + " UTC");
        let words = match clock::now().saturating_sub(seconds_since_1970) / 60 {
            _ if !self.is_served() => date.clone(),
            0 => "just now".to_owned(),
            minutes @ ..120 => format!("{minutes} min ago"),
            minutes @ ..2880 => format!("{} h ago", minutes / 60),
            minutes => format!("{} days ago", minutes / 1440),
        };
        html!("<time datetime='{}' title='{}'>{}</time>", stamp, date, words)
    }
}
