//! Every campaign, and how far it is.

use super::campaign::{CampaignPage, state};
use crate::dashboard::{
    html::{Html, each, html},
    paging::{self, Filter},
    site::{CampaignOrigin, ListedCampaign},
    view::{Addressed, Page, View},
    widgets::{self, Column, Tone, badge, link, notice},
};
use kernelgate_core::base::{Result, text::list};
use serde::{Deserialize, Serialize};

/// The page that lists the campaigns.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Campaigns {
    filter: String,
    from: usize,
}

impl Addressed for Campaigns {
    const NAME: &str = "campaigns";
}

impl Page for Campaigns {
    fn render(&self, view: View) -> Result<Html> {
        let (all, filter) = (view.campaigns(), Filter::new(&self.filter));
        let below = "Benchmark runs, wherever they were started. Each fills in as it goes.";
        let heading = widgets::heading("Campaigns", Html::default(), below);
        if all.is_empty() {
            return Ok(html!("{}{}", heading, widgets::empty("There is no campaign yet.", "bench --campaign first")));
        }
        let found: Vec<_> = all.iter().filter(|it| filter.admits_row(|| row(view, it))).collect();
        let (shown, pager) =
            paging::cut(view, paging::ROWS, found.len(), self.from, |from| Self { from, ..self.clone() });
        let columns = [
            Column::Name("Campaign"),
            Column::Name("State"),
            Column::Number("Rows"),
            Column::Name("Progress"),
            Column::Name("GPU"),
            Column::Name("Build"),
            Column::Name("Changed"),
            Column::Name("Where"),
        ];
        Ok(html!(
            "{}{}{}{}",
            heading,
            paging::tools(view, &self.filter, "nightly", pager),
            widgets::table("Campaigns", &columns, found[shown].iter().map(|it| row(view, it))),
            notice(Tone::Plain, "No campaign matches the filter.").when(found.is_empty()),
        ))
    }
}

fn row(view: View, listed: &ListedCampaign) -> Vec<Html> {
    let name = link(&CampaignPage::of(&listed.id), &listed.campaign.name);
    let Ok(manifest) = listed.manifest() else { return vec![name, badge(Tone::Bad, "unreadable")] };
    let progress = listed.campaign.progress();
    let counted = progress.as_ref().filter(|progress| progress.total > 0);
    vec![
        name,
        state(progress.as_ref(), view.site.row_counts(listed).ok()),
        each(counted, |it| html!("{} of {}", it.done, it.total)),
        each(counted.filter(|it| it.state.is_running()), |it| widgets::progress(it.done, it.total)),
        Html::text(list(manifest.gpus.iter().map(|gpu| &gpu.name), 2)).when(!manifest.gpus.is_empty()),
        each(manifest.revision(), Html::text),
        each(listed.changed(), |at| view.time(at)),
        match &listed.place {
            CampaignOrigin::Here => Html::default(),
            CampaignOrigin::Worktree(root) => Html::text(root.display()),
            CampaignOrigin::Given => {
                Html::text(listed.campaign.folder.as_ref().unwrap_or(&listed.campaign.log).display())
            }
        },
    ]
}
