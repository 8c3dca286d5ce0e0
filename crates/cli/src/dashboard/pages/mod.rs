//! The pages, figures and files, by the names in their addresses.

pub mod campaign;
mod campaigns;
mod compare;
mod gate;
pub mod grid_form;
mod history;
mod profiles;
mod review;
mod run;
mod tuning;

use super::{
    html::{Html, html},
    site::Site,
    view::{Addressed, Page, Picture, View},
    widgets,
};
use kernelgate_core::base::{Error, Result};
pub use profiles::ProfileFile;

/// A section of the dashboard. It opens at the first of its pages.
pub struct Entry {
    pub title: &'static str,
    pub pages: &'static [&'static str],
}

macro_rules! sections {
    ($($title:literal: $($page:ty),*;)*) => {
        pub const MENU: &[Entry] = &[$(Entry { title: $title, pages: &[$(<$page>::NAME),*] }),*];

        pub fn render(view: View, name: &str, query: &str) -> Result<Html> {
            match name {
                $($(<$page>::NAME => <$page>::from_query(query)?.render(view),)*)*
                _ => Err(Error::usage("there is no such page").next("choose a section above")),
            }
        }
    };
}

sections! {
    "Gate": gate::Gate;
    "Review": review::Review;
    "Campaigns": campaigns::Campaigns, campaign::CampaignPage;
    "Run": grid_form::GridForm;
    "Compare": compare::Compare;
    "Profiles": profiles::Profiles, profiles::ProfilePage;
    "History": history::History, history::Case;
    "Tuning": tuning::Tuning, tuning::Map, tuning::Changes;
}

/// What stands in place of a page that cannot be drawn.
pub fn failure(error: Error) -> Html {
    html!("{}{}", widgets::heading("This page cannot be shown", Html::default(), ""), widgets::error(&error))
}

pub fn draw(site: &Site, name: &str, query: &str) -> Result<String> {
    match name {
        gate::Samples::NAME => gate::Samples::from_query(query)?.svg(site),
        campaign::Plot::NAME => campaign::Plot::from_query(query)?.svg(site),
        history::Case::NAME => history::Case::from_query(query)?.svg(site),
        _ => Err(Error::usage("there is no such figure")),
    }
}
