//! A baseline in words: the causes that a verdict and a review name.

use super::{Baseline, StoredKernel};
use crate::{
    base::{text::list, units::Bytes},
    plan::{LaunchStep, Plan, Pointer, Source, Step, step::Argument},
    store::{
        change,
        kernel_resources::{resource_changes, resource_outline},
    },
};
use std::collections::BTreeSet;

impl Baseline {
    /// How `new` differs from `self`, a line each: `softmax<float>: registers 32 -> 40`.
    pub fn changes(&self, new: &Self) -> Vec<String> {
        let mut changes = Vec::new();
        let (old_steps, new_steps) = (steps(&self.plan), steps(&new.plan));
        if old_steps != new_steps {
            let text = |steps: &[String]| format!("{} ({})", steps.len(), list(steps, 8));
            let order = || "steps: their order or kernels changed".to_owned();
            changes.push(change("steps:", text(&old_steps), text(&new_steps)).unwrap_or_else(order));
        }
        // Each launch is held against the next one of the same kernel, or else the one in its position.
        let mut unmatched: Vec<_> = self.launches().map(Some).collect();
        let same_count = unmatched.len() == new.kernels.len();
        for (position, after) in new.launches().enumerate() {
            let named = unmatched.iter().position(|old| old.is_some_and(|(old, _)| old.kernel == after.0.kernel));
            let Some(before) = named.or(same_count.then_some(position)).and_then(|at| unmatched[at].take()) else {
                continue;
            };
            let lines = launch_changes((&self.plan, before), (&new.plan, after));
            changes.extend(lines.into_iter().map(|line| format!("{}: {line}", after.0.kernel)));
        }
        changes.extend(self.buffer_changes(new));
        changes.extend(change("compiler:", self.compilers(), new.compilers()));
        changes.extend(change("budget:", &self.budget, &new.budget));
        for name in self.tolerances.keys().chain(new.tolerances.keys()).collect::<BTreeSet<_>>() {
            let [old, new] = [self, new].map(|baseline| baseline.tolerances.get(name).copied().unwrap_or_default());
            changes.extend(change(&format!("{name}: tolerance"), old, new));
        }
        if self.expectation.zip(new.expectation).is_some_and(|(old, new)| old != new) {
            changes.push("host code or settings changed".to_owned());
        }
        changes.extend(change("timed:", self.timing(), new.timing()));
        // A kernel that is launched many times changes once.
        let mut seen = BTreeSet::new();
        changes.retain(|line| seen.insert(line.clone()));
        changes
    }

    pub(in crate::store) fn outline(&self) -> Vec<String> {
        let launch = |(launch, kernel): (&LaunchStep, &StoredKernel)| {
            format!(
                "{}: grid {}, block {}, {}",
                launch.kernel,
                launch.grid,
                launch.block,
                resource_outline(&kernel.resources)
            )
        };
        let mut lines: Vec<String> = self.launches().map(launch).collect();
        lines.dedup();
        lines.extend(self.plan.has_host_steps().then(|| format!("steps: {}", list(steps(&self.plan), 8))));
        lines.extend((!self.kernels.is_empty()).then(|| format!("compiler: {}", self.compilers())));
        lines.push(format!("budget: {}", self.budget));
        lines.extend((!self.timed).then(|| format!("timed: {}", self.timing())));
        lines
    }

    fn launches(&self) -> impl Iterator<Item = (&LaunchStep, &StoredKernel)> {
        self.plan.launches().zip(&self.kernels)
    }

    fn compilers(&self) -> String {
        list(self.kernels.iter().map(|kernel| &kernel.compiler).collect::<BTreeSet<_>>(), 4)
    }

    fn timing(&self) -> &'static str {
        if self.timed { "on a GPU" } else { "never" }
    }

    fn buffer_changes(&self, new: &Self) -> Vec<String> {
        let names: BTreeSet<_> = self.plan.buffers.iter().chain(&new.plan.buffers).map(|buffer| &buffer.name).collect();
        let describe = |plan: &Plan, name: &str| match plan.buffers.iter().find(|buffer| buffer.name == name) {
            Some(buffer) => format!("{} {buffer}", format!("{:?}", buffer.role).to_lowercase()),
            None => "none".to_owned(),
        };
        let changed = |name: &String| change("buffer:", describe(&self.plan, name), describe(&new.plan, name));
        names.into_iter().filter_map(changed).collect()
    }
}

fn steps(plan: &Plan) -> Vec<String> {
    let at = |pointer: &Pointer| Argument::Pointer(*pointer).describe(plan);
    let describe = |step: &Step| match step {
        Step::Launch(launch) => launch.kernel.clone(),
        Step::Copy { from, to, bytes } => format!("copy of {bytes} bytes from {} to {}", at(from), at(to)),
        Step::Memset { to, byte, bytes } => format!("memset of {bytes} bytes of {} to {byte}", at(to)),
        Step::Host { name } => format!("host code {name}"),
    };
    plan.steps.iter().map(describe).collect()
}

type Launch<'a> = (&'a Plan, (&'a LaunchStep, &'a StoredKernel));

fn launch_changes((old_plan, (old, old_code)): Launch, (new_plan, (new, new_code)): Launch) -> Vec<String> {
    let mut changes = Vec::from_iter((old_code.hash != new_code.hash).then(|| "machine code changed".to_owned()));
    changes.extend(resource_changes(&old_code.resources, &new_code.resources));
    let defines = |source: &Source| list(source.defines.iter().map(|(name, value)| format!("{name}={value}")), 16);
    let carve_out = |launch: &LaunchStep| launch.carve_out.map_or("none".to_owned(), |percent| format!("{percent} %"));
    let settings = [
        change("grid", old.grid, new.grid),
        change("block", old.block, new.block),
        change("dynamic shared memory", Bytes(old.shared as u64), Bytes(new.shared as u64))
            .or_else(|| change("bytes of dynamic shared memory", old.shared, new.shared)),
        change("cooperative", old.cooperative, new.cooperative),
        change("cluster", old.cluster.unwrap_or_default(), new.cluster.unwrap_or_default()),
        change("carve-out", carve_out(old), carve_out(new)),
        change("defines", defines(&old.source), defines(&new.source)),
        change("flags", list(&old.source.flags, 16), list(&new.source.flags, 16)),
    ];
    changes.extend(settings.into_iter().flatten());
    for position in 0..old.arguments.len().max(new.arguments.len()) {
        let (before, after) = (old.arguments.get(position), new.arguments.get(position));
        let text = |argument: Option<&Argument>, plan| argument.map_or("none".to_owned(), |it| it.describe(plan));
        let name = format!("argument {}", position + 1);
        let bytes = |argument: Option<&Argument>| argument.map(|argument| argument.encode(&|_| 0));
        let unseen = || (bytes(before) != bytes(after)).then(|| format!("{name} changed"));
        changes.extend(change(&name, text(before, old_plan), text(after, new_plan)).or_else(unseen));
    }
    for symbol in old.constants.iter().chain(&new.constants).map(|constant| &constant.symbol).collect::<BTreeSet<_>>() {
        let [old, new] = [old, new].map(|launch| launch.constants.iter().find(|constant| constant.symbol == *symbol));
        changes.extend((old != new).then(|| format!("constant {symbol} changed")));
    }
    changes
}
