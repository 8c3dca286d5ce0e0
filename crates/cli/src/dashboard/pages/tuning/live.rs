//! A tuning run: its progress, what each GPU is working on, and the last candidates to leave.

use super::cell;
use crate::{
    bench::tuning::views::{DeviceProgress, Elimination, LiveRun, Phase, RunState},
    dashboard::{
        html::{Html, each, html},
        view::View,
        widgets::{self, Column, Tone, badge},
    },
    output::clock::roughly,
};
use kernelgate::internal::base::text::count;

pub fn card(view: View, run: &LiveRun) -> Html {
    let state = match run.state {
        RunState::Running => badge(Tone::Busy, "running"),
        RunState::Finished => badge(Tone::Good, "finished"),
        RunState::Stopped => badge(Tone::Warning, "stopped"),
    };
    let left = html!(", about {} left", roughly(run.seconds_left)).when(run.state == RunState::Running);
    let lanes = ["GPU", "Op", "Shape", "Now", "Candidates left"].map(Column::Name);
    let eliminations = [
        Column::Name("Op"),
        Column::Name("Shape"),
        Column::Name("Eliminated"),
        Column::Name("Fate"),
        Column::Number("Behind"),
        Column::Number("Samples"),
        Column::Prose("Reason"),
    ];
    html!(
        "<article class='card stack' data-key='{}'><div class='tools'><h3>Tier {}</h3>{}\
         <span class='note'>Started {}. {} of {}, {} eliminated{}.</span></div>{}{}{}</article>",
        run.started,
        run.tier,
        state,
        view.time(run.started),
        run.done,
        count(run.total, "cell"),
        count(run.eliminated, "candidate"),
        left,
        widgets::progress(run.done, run.total),
        widgets::table("GPUs at work", &lanes, run.lanes.iter().map(lane)),
        widgets::table("Eliminations", &eliminations, run.eliminations.iter().map(elimination)),
    )
}

fn lane(lane: &DeviceProgress) -> [String; 5] {
    let phase = match lane.phase {
        Phase::Racing => "racing",
        Phase::Checking => "checking",
        Phase::Auditing => "auditing",
    };
    let left = format!("{} of {}", lane.left, lane.candidates);
    [lane.gpu.to_string(), lane.subject.op.to_string(), lane.shape.to_string(), phase.to_owned(), left]
}

fn elimination(it: &Elimination) -> [Html; 7] {
    [
        Html::text(&it.subject.op),
        Html::text(&it.shape),
        Html::text(&it.candidate),
        badge(cell::tone(&it.fate), &it.fate),
        each(it.behind, |behind| Html::text(format!("{behind:+}"))),
        Html::text(it.samples).when(it.samples > 0),
        cell::reason(&it.fate),
    ]
}
