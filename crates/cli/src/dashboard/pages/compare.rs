//! Two campaigns side by side, the worst change first.

use super::campaign::CampaignPage;
use crate::{
    bench::comparison::{Comparison, LeftOut, Options, Pair, PairOutcome, Side, Topic, Warning, compare},
    dashboard::{
        forms,
        html::{Html, each, html},
        paging::{self, Filter},
        site::{CampaignOrigin, ListedCampaign, Site},
        view::{Addressed, Page, View},
        widgets::{self, Column, Tone, badge, link, notice, section, toned},
    },
};
use kernelgate_core::{
    base::{Digest, Result},
    plan::sweep::ArmId,
};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// An export compares each of this many campaigns with the one before it.
const EXPORTED_PAIRS: usize = 4;
/// The failed rows come ahead of the pairs, so few are listed.
const FAILED_ROWS: usize = 10;
/// The intervals' scale, in percent either way, is at least and at most this wide.
const REACH: (f64, f64) = (5.0, 100.0);

/// The page that compares two campaigns.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Compare {
    /// Without these, the two newest, which the browser then puts into its address.
    a: String,
    b: String,
    arms: String,
    exact: bool,
    filter: String,
    from: usize,
}

impl Addressed for Compare {
    const NAME: &str = "compare";
}

impl Page for Compare {
    fn render(&self, view: View) -> Result<Html> {
        let mut all = view.campaigns();
        all.retain(|it| it.campaign.log.exists() || it.campaign.is_running());
        let Some(newest) = all.first() else {
            let heading = widgets::heading("Compare", Html::default(), "Two campaigns, or two arms of one.");
            return Ok(html!("{}{}", heading, widgets::empty("There is no campaign yet.", "bench --campaign first")));
        };
        let find = |id: &String, usual: &ListedCampaign| view.site.campaign(if id.is_empty() { &usual.id } else { id });
        let sides = [find(&self.a, all.get(1).unwrap_or(newest))?, find(&self.b, newest)?];
        let [a, b] = sides.each_ref().map(|it| link(&CampaignPage::of(&it.id), &it.campaign.name));
        let running = badge(Tone::Busy, "running").when(sides.iter().any(|it| it.campaign.is_running()));
        // A mistake in the form must leave the form there.
        let pinned = Self { a: sides[0].id.clone(), b: sides[1].id.clone(), ..self.clone() };
        let (body, error) = widgets::or_error(pinned.body(view, &sides));
        let is_unpinned = view.is_served() && (self.a.is_empty() || self.b.is_empty());
        Ok(html!(
            "{}{}{}{}{}",
            widgets::heading("Compare", running, html!("The time of {} against that of {}.", b, a)),
            if view.is_served() { self.form(&all, &sides) } else { neighbours(&all, &sides) },
            error,
            *body,
            html!("<p hidden data-key='address' data-full-address='{}'></p>", pinned.address()).when(is_unpinned),
        ))
    }
}

impl Compare {
    fn form(&self, all: &[ListedCampaign], [a, b]: &[ListedCampaign; 2]) -> Html {
        let words = |it: &ListedCampaign| match &it.place {
            CampaignOrigin::Worktree(root) => format!("{} in {}", it.campaign.name, root.display()),
            _ => it.campaign.name.clone(),
        };
        let options = || all.iter().map(|it| (it.id.clone(), words(it)));
        html!(
            "<form class='fields' data-key='sides' data-query>{}{}{}{}</form>",
            forms::choice("a", "Before", &a.id, options()),
            forms::choice("b", "After", &b.id, options()),
            forms::text("arms", "Arms", &self.arms, "each with itself, or vendor,resident"),
            forms::tick("exact", "Exact matches only", self.exact),
        )
    }

    fn body(&self, view: View, sides: &[ListedCampaign; 2]) -> Result<Arc<Html>> {
        let arms = (!self.arms.trim().is_empty()).then(|| self.arms.parse()).transpose()?;
        let options = Options { arms, exact: self.exact, ..Options::default() };
        let ((a, first), (b, second)) = (side(view.site, &sides[0])?, side(view.site, &sides[1])?);
        let (caches, key) = (&view.site.caches, (first, second, &self.arms, self.exact));
        caches.markup.get(&(self, &key), || {
            Ok(self.tables(view, &*caches.comparisons.get(&key, || Ok(compare(&a, &b, &options)))?))
        })
    }

    fn tables(&self, view: View, comparison: &Comparison) -> Html {
        let (filter, mut found) = (Filter::new(&self.filter), comparison.ranked());
        found.retain(|it| filter.admits_row(|| row(it, REACH.1)));
        let (shown, pager) =
            paging::cut(view, paging::ROWS, found.len(), self.from, |from| Self { from, ..self.clone() });
        let reach = found[shown.clone()].iter().fold(REACH.0, |reach, it| reach.max(it.change.0.abs() + it.margin.0));
        let columns = [
            Column::Name("Op"),
            Column::Name("Shape"),
            Column::Name("Arm"),
            Column::Number("Change"),
            Column::Name("With its noise"),
            Column::Name("Finding"),
            Column::Number("Before"),
            Column::Number("After"),
            Column::Name("Remarks"),
        ];
        let with = |finding| comparison.pairs.iter().filter(|pair| pair.finding == finding).count();
        let counts = [
            (PairOutcome::Slower, "slower"),
            (PairOutcome::Faster, "faster"),
            (PairOutcome::Unclear, "unclear"),
            (PairOutcome::Same, "same"),
        ];
        let means = comparison.summaries.iter().map(|it| format!("{} {:+}", arms(&it.arms), it.change));
        let failed = comparison.left_out.iter().filter(|it| it.fault().is_some()).count();
        let tiles = [(failed, "failed", Tone::Bad)]
            .into_iter()
            .chain(counts.map(|(finding, word)| (with(finding), word, tone(finding))))
            .chain([(comparison.unmatched.iter().sum(), "unmatched", Tone::Warning)]);
        let warning = |it: &Warning| notice(if it.about == Topic::Failed { Tone::Bad } else { Tone::Warning }, it);
        let (faulty, untimed) = left_out(comparison, &filter);
        html!(
            "{}{}{}{}{}{}{}{}",
            each(&comparison.warnings, warning),
            widgets::tiles(tiles),
            widgets::facts([("Geometric means of the pairs", means.collect::<Vec<_>>().join(" · "))]),
            paging::tools(view, &self.filter, "slower f32", pager),
            faulty,
            widgets::table("Pairs", &columns, found[shown].iter().map(|pair| row(pair, reach.min(REACH.1)))),
            notice(Tone::Plain, "No pair of rows matches.").when(found.is_empty()),
            section("Left out", untimed),
        )
    }
}

/// A campaign as one side, and what tells that state of it from any other.
fn side(site: &Site, listed: &ListedCampaign) -> Result<(Arc<Side>, impl Serialize + use<>)> {
    let manifest = listed.manifest().unwrap_or_default();
    let is_running = listed.campaign.is_running();
    let rerun_bytes = listed.campaign.rerun_log().and_then(|log| Some(log.metadata().ok()?.len()));
    site.follow(listed, |log| {
        let key = (log.version, rerun_bytes, is_running, Digest::of_json(&manifest));
        let side = site.caches.sides.get(&key, || {
            let mut side = Side::of(&listed.campaign.name, &manifest, listed.campaign.reruns()?, is_running);
            log.rows.iter().for_each(|row| side.add(row));
            Ok(side)
        });
        Ok((side?, key))
    })
}

fn neighbours(all: &[ListedCampaign], [_, shown]: &[ListedCampaign; 2]) -> Html {
    let tab = |(at, pair): (usize, &[ListedCampaign])| {
        let named = Compare { a: pair[1].id.clone(), b: pair[0].id.clone(), ..Compare::default() };
        let title = format!("{} → {}", pair[1].campaign.name, pair[0].campaign.name);
        (if at == 0 { Compare::default() } else { named }, title, pair[0].id == shown.id)
    };
    widgets::tabs("Comparisons", all.windows(2).take(EXPORTED_PAIRS).enumerate().map(tab))
}

fn row(pair: &Pair, reach: f64) -> [Html; 9] {
    let (tone, change) = (tone(pair.finding), pair.change.0);
    [
        Html::text(&pair.cell.case().op),
        Html::text(&pair.cell.case().shape),
        Html::text(arms(&pair.arms)),
        toned(tone, format!("{:+}", pair.change)),
        widgets::interval(tone, [change - pair.margin.0, change, change + pair.margin.0], -reach..reach, &[0.0]),
        badge(tone, pair.finding),
        Html::text(pair.times[0]),
        Html::text(pair.times[1]),
        Html::text(pair.remarks().join("; ")),
    ]
}

/// The table of the rows that failed, and that of the others with no time.
fn left_out(comparison: &Comparison, filter: &Filter) -> (Html, Html) {
    let row = |it: &LeftOut| {
        let reason = match it.fault().zip(it.reason.split_once(':')) {
            Some((fault, (_, why))) => html!("{}{}", badge(Tone::Bad, fault), why),
            None => Html::text(&it.reason),
        };
        [Html::text(&comparison.sides[it.side]), Html::text(&it.cell), Html::text(&it.arm), reason]
    };
    let found = comparison.worst_left_out().into_iter().filter(|it| filter.admits_row(|| row(it)));
    let columns = [Column::Name("Campaign"), Column::Name("Cell"), Column::Name("Arm"), Column::Prose("Reason")];
    let table = |label: &str, rows: Vec<&LeftOut>, most: usize| {
        let more = rows.len().saturating_sub(most);
        html!(
            "{}{}",
            widgets::table(label, &columns, rows.into_iter().take(most).map(row)),
            html!("<p class='note'>And {} more. Each campaign lists all of its own.</p>", more).when(more > 0)
        )
    };
    let (faulty, untimed) = found.partition(|it| it.fault().is_some());
    (table("Failed", faulty, FAILED_ROWS), table("Left out", untimed, paging::ROWS))
}

fn arms([a, b]: &[ArmId; 2]) -> String {
    if a == b { a.to_string() } else { format!("{a} → {b}") }
}

fn tone(finding: PairOutcome) -> Tone {
    match finding {
        PairOutcome::Slower => Tone::Bad,
        PairOutcome::Faster => Tone::Good,
        PairOutcome::Unclear => Tone::Warning,
        PairOutcome::Same => Tone::Plain,
    }
}
