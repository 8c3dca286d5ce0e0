//! The run panel: a grid to edit, its cells, and the button that starts it.

use super::{
    campaign::{CampaignPage, state},
    grid_form::GridForm,
};
use crate::{
    bench::campaign::grid::{Cell, GridPlan, Preset},
    dashboard::{
        forms::{self, text, wide_text},
        html::{Html, each, html},
        view::{Page, View},
        widgets::{self, Column, Tone, link, notice, section},
    },
    output::clock::roughly,
};
use clap::ValueEnum;
use kernelgate_core::base::{Result, text::count};

const CELLS_SHOWN: usize = 500;

impl Page for GridForm {
    fn render(&self, view: View) -> Result<Html> {
        let preview = match self.run_request().map(|order| view.site.caches.plans.known(&order.request)) {
            Ok(Some(plan)) => cells(&plan),
            Ok(None) => {
                html!("<p class='note'>Preview builds the tests and lists this grid’s cells. It uses no GPU.</p>")
            }
            Err(error) => notice(Tone::Warning, error),
        };
        let running = view.campaigns().into_iter().filter(|it| it.campaign.is_running()).filter_map(|it| {
            let (name, progress) = (link(&CampaignPage::of(&it.id), &it.campaign.name), it.campaign.progress()?);
            let state = state(Some(&progress), it.check().and_then(|()| view.site.row_counts(&it)).ok());
            Some([name, state, html!("{} of {}", progress.done, progress.total)])
        });
        let columns = [Column::Name("Campaign"), Column::Name("State"), Column::Number("Rows")];
        let below = "A run goes on when this page or the server is closed. One that has a campaign’s name extends it.";
        Ok(html!(
            "{}{}{}{}{}",
            widgets::heading("Run", Html::default(), below),
            form(self),
            widgets::preformatted(&self.command()),
            section("Cells", preview),
            section("Under way", widgets::table("Under way", &columns, running)),
        ))
    }
}

fn form(grid: &GridForm) -> Html {
    let presets = Preset::value_variants().iter().filter_map(ValueEnum::to_possible_value).map(|it| {
        let help = it.get_help().map(ToString::to_string).unwrap_or_default();
        (it.get_name().to_owned(), format!("{}: {}", it.get_name(), help.to_lowercase()))
    });
    let usual = [
        text("name", "Campaign", &grid.name, "named after the time"),
        text("op", "Ops", &grid.op, "all, or softmax,gemm"),
        text("dtype", "Element types", &grid.dtype, "all, or f32,f16"),
        text("arm", "Arms", &grid.arm, "all, or resident,cpu,vendor"),
        forms::choice("preset", "Preset", if grid.preset.is_empty() { "quick" } else { &grid.preset }, presets),
        text("case", "Named cases", &grid.case, "none, or wide,tall"),
        text("batch", "Batch", &grid.batch, "the op’s, or 1,64 or ladder or max"),
        text("where", "Constraints", &grid.r#where, "none, or m >= n; m*n <= 2^24"),
        wide_text("shapes", "Shapes", &grid.shapes, "the op’s own, or rows=4096 cols=64:4096; n=8:128:8"),
    ];
    let rare = [
        text("gpu", "GPUs", &grid.gpu, "the usual one, or 0,1"),
        text("mem_gib", "Memory for a cell, GiB", &grid.mem_gib, "1"),
        text("warmup", "Warm-up runs", &grid.warmup, "automatic"),
        text("repeats", "Samples", &grid.repeats, "automatic"),
        text("steps", "Runs in a sample", &grid.steps, "automatic"),
        text("cpu_seconds", "Longest CPU call, s", &grid.cpu_seconds, "2"),
        text("shard", "Shard", &grid.shard, "all cells, or 1/4"),
        forms::tick("isolate", "A fresh process for each cell", !grid.isolate.is_empty()),
    ];
    let GridForm { gpu, mem_gib, warmup, repeats, steps, cpu_seconds, shard, isolate, .. } = grid;
    let is_rare_set =
        [gpu, mem_gib, warmup, repeats, steps, cpu_seconds, shard, isolate].iter().any(|it| !it.is_empty());
    html!(
        "<form class='card stack' data-key='grid' data-query data-remembered><div class='fields'>{}</div>\
         <details {}><summary>Sampling and devices</summary><div class='fields'>{}</div></details>\
         <div class='controls'>{}{}<span class='while-busy'>Working…</span>{}</div></form>",
        Html::from_iter(usual),
        html!("open").when(is_rare_set),
        Html::from_iter(rare),
        forms::button("preview", "", "Preview"),
        forms::button("start", "primary", "Start"),
        forms::output(),
    )
}

fn cells(plan: &GridPlan) -> Html {
    let row = |cell: &Cell| {
        let arms: Vec<_> = cell.arms.iter().map(ToString::to_string).collect();
        let (memory, problem) = match &cell.outline {
            Ok(outline) => (outline.device_bytes.to_string(), String::new()),
            Err(error) => (String::new(), error.cause.clone()),
        };
        [
            cell.op.to_string(),
            cell.shape.to_string(),
            cell.case.clone().unwrap_or_default(),
            arms.join(", "),
            memory,
            problem,
        ]
    };
    let columns = [
        Column::Name("Op"),
        Column::Name("Shape"),
        Column::Name("Case"),
        Column::Name("Arms"),
        Column::Number("Memory"),
        Column::Prose("Cannot run"),
    ];
    let excluded: usize = plan.excluded.iter().map(|it| it.shapes.len()).sum();
    html!(
        "<p>{} and {}, in roughly {} on one GPU.{}{}</p>{}{}",
        count(plan.cells.len(), "cell"),
        count(plan.rows(), "row"),
        roughly(plan.seconds()),
        html!(" Constraints leave out {}.", count(excluded, "shape")).when(excluded > 0),
        html!(" The first {} cells are listed.", CELLS_SHOWN).when(plan.cells.len() > CELLS_SHOWN),
        each(&plan.notes, |note| notice(Tone::Plain, note)),
        widgets::table("Cells", &columns, plan.cells.iter().take(CELLS_SHOWN).map(row)),
    )
}
