//! Drawing kinds of data for shapes that have passed on ordinary data.
//!
//! Each input has a list of kinds, which is gone through in turn, so that a short test tries them all. A few draws take
//! all inputs to one extreme. On the emulator some draws follow coverage instead: they aim at a constant that the
//! kernel compares with, or add to a draw that made a comparison come out in a new way.

use super::kinds::{Extreme, Kinds, kinds_at, kinds_of};
use crate::{
    device::coverage::Threshold,
    plan::{
        Seed, Shape,
        random::Rng,
        variation::{DataKind, Domain, Extent, Values, Variation},
    },
};
use std::collections::{BTreeMap, VecDeque};

/// A shape that has passed, and the inputs that can vary there.
struct PassedShape {
    shape: Shape,
    domains: Vec<Domain>,
    values: usize,
}

/// A seeded generator of shapes with variations of their data.
pub(super) struct DataGenerator {
    rng: Rng,
    draws_made: u64,
    /// Smallest first.
    shapes: Vec<PassedShape>,
    /// For each input, the kinds that it has yet to be given in this round.
    untried: BTreeMap<String, VecDeque<Kinds>>,
    /// Draws that aim at thresholds, and the thresholds that have had theirs.
    aimed: VecDeque<(String, Kinds)>,
    thresholds: Vec<Threshold>,
    /// The draws that reached something new.
    corpus: Vec<Variation>,
    turn: usize,
    /// Inputs take turns to lead a draw with their next kinds.
    next_lead: usize,
}

impl DataGenerator {
    pub(super) fn new(seed: Seed) -> Self {
        Self {
            rng: Rng(seed.0).fork(3),
            draws_made: 0,
            shapes: Vec::new(),
            untried: BTreeMap::new(),
            aimed: VecDeque::new(),
            thresholds: Vec::new(),
            corpus: Vec::new(),
            turn: 0,
            next_lead: 0,
        }
    }

    pub(super) fn add_shape(&mut self, shape: Shape, domains: Vec<Domain>) {
        if !domains.is_empty() {
            let values = domains.iter().map(|domain| domain.dims.iter().product::<usize>()).sum();
            let at = self.shapes.partition_point(|other| other.values <= values);
            self.shapes.insert(at, PassedShape { shape, domains, values });
        }
    }

    /// Keeps a draw that reached something new, to build on it.
    pub(super) fn keep(&mut self, variation: Variation) {
        self.corpus.push(variation);
    }

    /// Queues draws for each of these thresholds that is new.
    pub(super) fn aim_at(&mut self, thresholds: Vec<Threshold>) {
        let domains = self.widest_domains();
        for threshold in thresholds {
            if self.thresholds.iter().all(|old| old.value != threshold.value || old.is_integer != threshold.is_integer)
            {
                self.thresholds.push(threshold);
                for domain in &domains {
                    let kinds = kinds_at(domain, threshold).into_iter().filter(|kinds| domain.admits(kinds));
                    self.aimed.extend(kinds.map(|kinds| (domain.name.clone(), kinds)));
                }
            }
        }
    }

    /// `None` if no input can vary.
    pub(super) fn next(&mut self) -> Option<(Shape, Variation)> {
        let domains = Some(self.widest_domains()).filter(|domains| !domains.is_empty())?;
        self.turn += 1;
        if let Some(extreme) = self.next_extreme(&domains) {
            return Some(extreme);
        }
        let aimed = if self.turn.is_multiple_of(4) { self.aimed.pop_front() } else { None };
        let is_aimed = aimed.is_some();
        let (name, kinds) = aimed.unwrap_or_else(|| {
            let lead = &domains[self.next_lead % domains.len()];
            self.next_lead += 1;
            (lead.name.clone(), self.next_kinds(lead))
        });
        let mut variation = Variation(kinds.iter().map(|kind| (name.clone(), *kind)).collect());
        let at = self.shape_for(&variation)?;

        let more = if is_aimed { Vec::new() } else { self.companions(&domains, &name, &kinds) };
        for kind in more.into_iter().filter(|(_, kind)| !hides_others(*kind)) {
            let is_new = !variation.0.contains(&kind);
            variation.0.push(kind);
            if !is_new || !self.shapes[at].admits(&variation) {
                variation.0.pop();
            }
        }
        Some((self.shapes[at].shape.clone(), variation))
    }

    /// Every twelfth draw, if the op has two inputs that can reach its extreme.
    fn next_extreme(&mut self, domains: &[Domain]) -> Option<(Shape, Variation)> {
        let extreme = (self.turn % 12 == 11).then_some(Extreme::ALL[self.turn / 12 % Extreme::ALL.len()])?;
        let variation = extreme.of(domains)?;
        let at = self.shape_for(&variation)?;
        Some((self.shapes[at].shape.clone(), variation))
    }

    /// The inputs that could be of any size, but which the op's tolerances or predicates keep at their ordinary one.
    pub(super) fn unscaled(&self) -> Vec<String> {
        let is_held = |domain: &Domain| domain.values == Values::Unbounded && domain.magnitudes.is_none();
        self.widest_domains().into_iter().filter(is_held).map(|domain| domain.name).collect()
    }

    /// Further kinds for a draw that `lead` leads with `kinds`: of any input, and now and then those of a kept draw.
    fn companions(&mut self, domains: &[Domain], lead: &str, kinds: &Kinds) -> Vec<(String, DataKind)> {
        let mut more = Vec::new();
        if self.turn % 8 == 6 && !self.corpus.is_empty() {
            let kept = self.below(self.corpus.len());
            more.extend(self.corpus[kept].0.clone());
        }
        // Every input is alike in an overflowing product or a tie between two inputs.
        let is_for_all = self.below(6) == 0;
        for domain in domains {
            let others = match self.below(if domain.name == lead { 6 } else { 2 + domains.len() }) {
                _ if is_for_all && domain.name != lead => kinds.clone(),
                0 => self.any_kinds(domain),
                _ => continue,
            };
            more.extend(others.into_iter().map(|kind| (domain.name.clone(), kind)));
        }
        more
    }

    fn below(&mut self, end: usize) -> usize {
        self.draws_made += 1;
        self.rng.below(self.draws_made, end as u64) as usize
    }

    /// Each input's domain at the shape where it may grow the most, since short axes allow larger values.
    fn widest_domains(&self) -> Vec<Domain> {
        let (mut widest, room) = (Vec::<&Domain>::new(), |it: &Domain| it.magnitudes.map_or(0.0, |ends| ends[1].0));
        for domain in self.shapes.iter().flat_map(|passed| &passed.domains) {
            match widest.iter_mut().find(|other| other.name == domain.name) {
                Some(other) if room(domain) > room(other) => *other = domain,
                Some(_) => {}
                None => widest.push(domain),
            }
        }
        widest.into_iter().cloned().collect()
    }

    fn next_kinds(&mut self, domain: &Domain) -> Kinds {
        if self.untried.get(&domain.name).is_none_or(VecDeque::is_empty) {
            let [first, mut rest] = kinds_of(domain);
            (1..rest.len()).for_each(|last| rest.swap(last, self.below(last + 1)));
            self.untried.insert(domain.name.clone(), first.into_iter().chain(rest).collect());
        }
        self.untried.get_mut(&domain.name).and_then(VecDeque::pop_front).unwrap_or_default()
    }

    fn any_kinds(&mut self, domain: &Domain) -> Kinds {
        let mut all = kinds_of(domain).concat();
        all.swap_remove(self.below(all.len()))
    }

    /// A shape that admits the variation. The largest few cost the most and the least few show the least, so they are
    /// seldom taken.
    fn shape_for(&mut self, variation: &Variation) -> Option<usize> {
        let fitting: Vec<_> = (0..self.shapes.len()).filter(|at| self.shapes[*at].admits(variation)).collect();
        let left_out = if self.below(8) == 0 { 0 } else { fitting.len() / 6 };
        fitting.get(left_out + self.below(fitting.len() - 2 * left_out)).copied()
    }
}

impl PassedShape {
    fn admits(&self, variation: &Variation) -> bool {
        fits(variation, &self.domains)
    }
}

/// Whether inputs with these domains can be given a variation.
pub(super) fn fits(variation: &Variation, domains: &[Domain]) -> bool {
    let admits = |name: &str| domains.iter().any(|it| it.name == name && it.admits(&variation.kinds_of(name)));
    variation.buffers().into_iter().all(admits)
}

/// Whether a kind leaves so little of an input that it would hide what the other kinds of a draw do.
fn hides_others(kind: DataKind) -> bool {
    matches!(kind, DataKind::Set(Extent::All, _))
}
