//! The topics that a remark on a line can have, and how their counts read.

use kernelgate_emulator::{Access, Metric, Pipe, Totals};

/// One aspect of what a line does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Topic {
    Access(Access),
    Pipe(Pipe),
    Instructions,
    Barriers,
    Waits,
    Fences,
    Sleeps,
    RuntimeCalls,
}

impl Topic {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        // The pipes of floats and integers show in the instructions.
        let pipes = [Pipe::Double, Pipe::Special, Pipe::Shuffle, Pipe::Tensor].map(Self::Pipe);
        let rest = [Self::Instructions, Self::Barriers, Self::Waits, Self::Fences, Self::Sleeps, Self::RuntimeCalls];
        Access::ALL.map(Self::Access).into_iter().chain(pipes).chain(rest)
    }

    /// The count that says how often it happens.
    pub(super) fn amount(self) -> Metric {
        match self {
            Self::Access(access) => Metric::Requests(access),
            Self::Pipe(pipe) => Metric::Operations(pipe),
            Self::Instructions => Metric::Instructions,
            Self::Barriers => Metric::Barriers,
            Self::Waits => Metric::MemoryWaits,
            Self::Fences => Metric::Fences,
            Self::Sleeps => Metric::SleptNanoseconds,
            Self::RuntimeCalls => Metric::RuntimeCalls,
        }
    }

    /// Those of a line's counts that belong to it.
    pub(super) fn part_of(self, totals: &Totals) -> Totals {
        let belongs = |metric: Metric| match (self, metric) {
            (Self::Access(Access::GlobalLoad | Access::TextureLoad), Metric::L1Misses | Metric::LateRereads) => true,
            (Self::Access(Access::GlobalAtomic), Metric::ContendedUpdates) => true,
            (Self::Access(access), Metric::DramSectors) => totals[Metric::Sectors(access)] > 0,
            (Self::Access(access), _) => metric.access() == Some(access),
            (Self::Instructions, Metric::ActiveLanes | Metric::Operations(Pipe::Float | Pipe::Integer)) => true,
            _ => metric == self.amount(),
        };
        totals.iter().filter(|(metric, _)| totals[self.amount()] > 0 && belongs(*metric)).collect()
    }

    /// The name of a finding about its amount, and what there is an amount of.
    pub(super) fn names(self) -> (&'static str, String) {
        match self {
            Self::Access(access @ (Access::LocalLoad | Access::LocalStore)) => ("local-memory", access.name().into()),
            Self::Access(access) => ("requests", access.name().into()),
            Self::Pipe(Pipe::Double) => ("f64", "f64 instruction".into()),
            Self::Pipe(Pipe::Special) => ("special-functions", "special-function instruction".into()),
            Self::Pipe(Pipe::Shuffle) => ("instructions", "shuffle".into()),
            Self::Pipe(Pipe::Tensor) => ("instructions", "tensor-core multiply-add".into()),
            Self::Pipe(_) | Self::Instructions => ("instructions", "instruction".into()),
            Self::Barriers => ("barriers", "barrier arrival".into()),
            Self::Waits => ("memory-waits", "memory wait".into()),
            Self::Fences => ("fences", "device-wide fence".into()),
            Self::Sleeps => ("sleeps", "slept nanosecond".into()),
            Self::RuntimeCalls => ("runtime-calls", "printf, malloc or free call".into()),
        }
    }
}

/// How well a line does what it does, such as its wavefronts for each shared load.
pub(super) struct Ratio {
    pub rule: &'static str,
    pub value: f64,
    /// The best that it could be.
    pub best: f64,
    /// What is counted, in the singular, and the words that follow it.
    unit: &'static str,
    rest: String,
}

impl Ratio {
    /// The ratios of a topic, the most telling first. They are the same ones whatever the counts.
    pub(super) fn all(topic: Topic, totals: &Totals) -> Vec<Self> {
        let each = |metric| totals[metric] as f64 / totals[topic.amount()].max(1) as f64;
        let Topic::Access(access) = topic else {
            let (value, rest) = (each(Metric::ActiveLanes), "of 32 active".to_owned());
            let lanes = Self { rule: "divergence", value, best: 32.0, unit: "lane", rest };
            return Vec::from_iter((topic == Topic::Instructions).then_some(lanes));
        };
        let ratio = |rule, metric, best, unit| Self {
            rule,
            value: each(metric),
            best,
            unit,
            rest: format!("for each {}", access.name()),
        };
        let sectors = ratio("coalescing", Metric::Sectors(access), each(Metric::LeastSectors(access)), "sector");
        let wavefronts =
            |rule, unit| ratio(rule, Metric::Wavefronts(access), each(Metric::LeastWavefronts(access)), unit);
        let rest = format!("at one address in each {}", access.name());
        let collisions = Self { rest, ..ratio("contention", Metric::Collisions(access), 1.0, "lane") };
        match access {
            Access::GlobalLoad | Access::GlobalStore => vec![sectors, wavefronts("coalescing", "cache line")],
            Access::GlobalAtomic => vec![collisions, sectors],
            Access::SharedLoad | Access::SharedStore => vec![wavefronts("bank-conflicts", "wavefront")],
            Access::SharedAtomic => vec![collisions, wavefronts("bank-conflicts", "wavefront")],
            Access::LocalLoad | Access::LocalStore => vec![wavefronts("local-memory", "wavefront")],
            Access::ConstantLoad => vec![wavefronts("constant-memory", "wavefront")],
            Access::BulkLoad | Access::BulkStore | Access::TextureLoad => Vec::new(),
        }
    }

    /// How many times worse than the best it is.
    pub(super) fn waste(&self) -> f64 {
        self.value.max(self.best) / self.value.min(self.best).max(f64::MIN_POSITIVE)
    }

    /// "32 wavefronts for each shared load"
    pub(super) fn phrase(&self) -> String {
        format!("{} {}", amount(self.value, self.unit), self.rest)
    }
}

/// "1", "2.5" or "32,768".
pub(super) fn number(value: f64) -> String {
    if value < 99.95 {
        let text = format!("{value:.1}");
        return text.strip_suffix(".0").unwrap_or(&text).to_owned();
    }
    let digits = format!("{value:.0}");
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// "no sectors", "1 sector" or "2.5 sectors".
pub(super) fn amount(value: f64, unit: &str) -> String {
    match number(value).as_str() {
        "0" => format!("no {unit}s"),
        "1" => format!("1 {unit}"),
        number => format!("{number} {unit}s"),
    }
}

/// "up from 1" or "down from 16".
pub(super) fn since(old: f64, new: f64) -> String {
    format!("{} from {}", if new > old { "up" } else { "down" }, number(old))
}
