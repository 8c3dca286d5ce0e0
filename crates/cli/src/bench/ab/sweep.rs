//! Both builds over one grid, cell by cell in turn, each into a campaign of its own.

use super::build::Build;
use crate::bench::{
    campaign::{
        Campaign, CampaignFolders, Name, Request,
        run::{Options, Run},
    },
    comparison::{self, Comparison, Side},
};
use kernelgate_core::base::Result;

/// The comparison of the two campaigns that a sweep filled.
pub struct SweepResult {
    pub comparison: Comparison,
    /// How many rows of the new build are wrong, misrouted, crashed or invalid.
    pub faulty: usize,
}

/// `NAME-base` and `NAME-new`. With no name they are new ones, named for the time.
pub fn campaigns(name: Option<&Name>) -> Result<[Campaign; 2]> {
    let folders = CampaignFolders::current();
    let pair = |name: String| -> Result<_> {
        Ok([folders.named(&format!("{name}-base").parse()?), folders.named(&format!("{name}-new").parse()?)])
    };
    match name {
        Some(name) => pair(name.to_string()),
        None => {
            let is_taken = |pair: &Result<[Campaign; 2]>| pair.iter().flatten().any(Campaign::exists);
            Name::for_now().map(pair).find(|pair| !is_taken(pair)).expect("the names have no end")
        }
    }
}

pub fn sweep(
    builds: [&Build; 2],
    campaigns: &[Campaign; 2],
    request: &Request,
    options: &Options,
    compare_options: &comparison::Options,
) -> Result<SweepResult> {
    let run = Run::claim(campaigns, None)?;
    let all_samples = run.measure(&builds.map(|build| build.suites.clone()), std::slice::from_ref(request), options);
    drop(run);
    if all_samples.is_err() {
        campaigns.iter().for_each(Campaign::remove_if_empty);
    }
    let faulty = all_samples?[1].faulty;
    let [base, new] = campaigns.each_ref().map(|campaign| Side::read(&campaign.name, campaign));
    Ok(SweepResult { comparison: comparison::compare(&base?, &new?, compare_options), faulty })
}
