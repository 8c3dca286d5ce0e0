//! Running a workspace's kernelgate tests: which of them, by what runner, and how they came out.

mod choice;
mod nextest_arguments;
mod recording;
mod replay;
mod runner;
mod summary;

pub use choice::{Chosen, TestId, choose_among, describe, id_of, narrow};
pub use recording::{Recording, RunOptions};
pub use replay::replay;
pub use runner::{OLDEST_NEXTEST, Runner, nextest_version};
pub use summary::summary;

use crate::{
    install::setup::{self, Components},
    project::suites::Suite,
};
use kernelgate::internal::base::{Result, settings::Settings};

/// Installs the compiler that each suite's package pins, where the machine lacks it.
pub fn ensure_compilers<'a>(suites: impl IntoIterator<Item = &'a Suite>) -> Result<()> {
    let mut packages: Vec<_> = suites.into_iter().map(|suite| &suite.member.package).collect();
    packages.dedup();
    packages
        .into_iter()
        .try_for_each(|package| setup::ensure(&Settings::load(package)?, Components::default()).map(drop))
}
