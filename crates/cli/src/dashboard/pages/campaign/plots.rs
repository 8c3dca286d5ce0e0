//! A campaign's figures.

use super::{CampaignPage, tables::nothing};
use crate::{
    bench::campaign::{Manifest, row::Row},
    dashboard::{
        html::{Html, each, html},
        paging::{self, Filter},
        site::Site,
        view::{Addressed, Picture, View},
    },
    plots::{Catalogue, PlotContext},
};
use kernelgate_core::base::{Error, Result};
use serde::{Deserialize, Serialize};

const FIGURES_A_PAGE: usize = 8;

pub fn gallery(page: &CampaignPage, view: View, rows: &[Row], manifest: &Manifest, version: u64) -> Html {
    let (context, filter) = (PlotContext::of(manifest), Filter::new(&page.filter));
    let catalogue = Catalogue::new(rows, &context);
    let found: Vec<_> = catalogue.entries().filter(|it| filter.admits(|| format!("{} {}", it.id, it.title))).collect();
    let (shown, pager) = paging::cut(view, FIGURES_A_PAGE, found.len(), page.from, |from| page.starting_at(from));
    let figures = each(&found[shown], |entry| {
        let plot = Plot { name: page.name.clone(), id: entry.id.clone() };
        view.figure_by(&plot, &entry.alt, version, || plot.draw(&catalogue))
    });
    html!(
        "{}<div class='figures' data-key='figures'>{}</div>{}",
        paging::tools(view, &page.filter, "speedup", pager),
        figures,
        nothing(&filter, "The rows allow no figure yet.").when(found.is_empty()),
    )
}

/// The address of one of a campaign's figures.
#[derive(Serialize, Deserialize)]
pub struct Plot {
    name: String,
    id: String,
}

impl Addressed for Plot {
    const NAME: &str = "plot";
}

impl Plot {
    fn draw(&self, catalogue: &Catalogue) -> Result<String> {
        catalogue
            .draw(&self.id)
            .map(|figure| figure.svg())
            .ok_or_else(|| Error::usage("the campaign has no such figure"))
    }
}

impl Picture for Plot {
    fn svg(&self, site: &Site) -> Result<String> {
        let listed = site.campaign(&self.name)?;
        let context = PlotContext::of(&listed.manifest().unwrap_or_default());
        site.follow(&listed, |log| self.draw(&Catalogue::new(&*log.rows, &context)))
    }
}
