//! What a plan may ask about its device, and the named profiles that answer where there is no GPU.

use crate::base::{Error, Result, text::list};
use kernelgate_emulator::Machine;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, fmt};

/// A number that describes the device, for `Case::fact`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Fact {
    /// Ten times the major version plus the minor: 90 on an H100.
    Capability,
    /// Streaming multiprocessors.
    Multiprocessors,
    /// The most threads that a multiprocessor holds at once.
    ThreadsPerMultiprocessor,
    /// The most shared memory that a block may ask for.
    SharedBytesPerBlock,
    /// The size of the L2 cache.
    L2Bytes,
}

/// All the facts of a device, or those that a plan read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Facts(pub BTreeMap<Fact, usize>);

const ALL: [(Fact, &str); 5] = [
    (Fact::Capability, "capability"),
    (Fact::Multiprocessors, "sms"),
    (Fact::ThreadsPerMultiprocessor, "threads"),
    (Fact::SharedBytesPerBlock, "shared"),
    (Fact::L2Bytes, "l2"),
];

/// The model of GPU that `run.profile` names.
pub fn machine_of_profile(name: &str) -> Result<Machine> {
    Machine::named(name.trim()).ok_or_else(|| {
        Error::usage(format!("run.profile is `{name}`, which names no device profile"))
            .next(format!("choose among {}", list(Machine::ALL.iter().map(|machine| machine.name), usize::MAX)))
    })
}

/// The model that stands in for a GPU of capability `own`, to run code that is built for `wanted`.
///
/// `None` if that GPU serves: it has the capability, or no model has.
pub fn machine_in_place_of(own: u32, wanted: u32) -> Option<Machine> {
    Machine::ALL.iter().find(|machine| own != wanted && machine.capability == wanted).copied()
}

impl Facts {
    /// Every fact, from something that knows each.
    pub fn gather<E>(mut value: impl FnMut(Fact) -> Result<usize, E>) -> Result<Self, E> {
        ALL.into_iter().map(|(fact, _)| Ok((fact, value(fact)?))).collect::<Result<_, E>>().map(Self)
    }

    pub fn of_profile(name: &str) -> Result<Self> {
        machine_of_profile(name).map(|machine| Self::of_machine(&machine))
    }

    fn of_machine(machine: &Machine) -> Self {
        let value = |fact| match fact {
            Fact::Capability => machine.capability,
            Fact::Multiprocessors => machine.multiprocessors,
            Fact::ThreadsPerMultiprocessor => machine.threads_per_multiprocessor,
            Fact::SharedBytesPerBlock => machine.shared_bytes_per_block,
            Fact::L2Bytes => machine.l2_bytes,
        };
        Self(ALL.into_iter().map(|(fact, _)| (fact, value(fact) as usize)).collect())
    }

    /// Given all of a device's facts: those of the GPU that runs code which is built for `capability` in its place.
    pub fn for_capability(&self, capability: u32) -> Self {
        let other = machine_in_place_of(self.0[&Fact::Capability] as u32, capability);
        let mut facts = other.as_ref().map_or_else(|| self.clone(), Self::of_machine);
        facts.0.insert(Fact::Capability, capability as usize);
        facts
    }

    /// The facts of every named profile.
    pub fn profiles() -> impl Iterator<Item = Self> {
        Machine::ALL.iter().map(Self::of_machine)
    }

    /// Those that tell device models apart.
    pub fn hardware(&self) -> Self {
        let tells = |fact: &Fact| matches!(fact, Fact::Capability | Fact::Multiprocessors | Fact::L2Bytes);
        Self(self.0.iter().filter(|(fact, _)| tells(fact)).map(|(fact, value)| (*fact, *value)).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// `sms=132,l2=52428800`. It is part of a baseline's file name.
impl fmt::Display for Facts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let each = ALL.iter().filter_map(|(fact, name)| Some(format!("{name}={}", self.0.get(fact)?)));
        f.write_str(&each.collect::<Vec<_>>().join(","))
    }
}
