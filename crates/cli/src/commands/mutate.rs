//! `cargo kernelgate mutate`

use super::{Status, args::DeviceArgs};
use crate::{
    gate::{
        mutation::{self, MutantRunner, MutationSite, OpUnderTest, Report},
        testing,
    },
    install::setup,
    output::stdout,
    project::{suites::Binaries, workspace::Packages},
};
use indicatif::ProgressBar;
use kernelgate::internal::TestKind;
use kernelgate_core::base::{
    Error, Result,
    text::{count, list},
};
use std::{num::NonZeroUsize, thread};

/// Plant small faults in the kernels, one at a time, and list those that no test notices
///
/// Your files and golden/ are not touched.
#[derive(clap::Args)]
pub struct Args {
    /// Only `check`, `fuzz` and `golden` tests whose names contain one of these, and the kernels of their ops
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// Only mutants in this file, or on this line of it; may be repeated
    #[arg(long, value_name = "FILE[:LINE]")]
    only: Vec<MutationSite>,
    /// Fail if fewer than this many per cent of the mutants are killed
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    min_score: Option<f64>,
    /// Mutants to test at once [default: one a core]
    #[arg(long, short)]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    device: DeviceArgs,
    /// Print every mutant and its fate as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    packages: Packages,
    #[command(flatten)]
    binaries: Binaries,
}

pub fn run(args: Args) -> Result<Status> {
    let (device, mut suites) = (args.device.choice()?, args.binaries.suites(&args.packages)?);
    let root = suites[0].member.package.workspace_root().to_owned();
    suites.iter_mut().for_each(|suite| suite.variables.extend(args.device.variable()));
    let chosen = testing::choose_among(suites, &args.filters, TestKind::checks_outputs)?;
    if let Some(error) = chosen.iter().flat_map(|chosen| &chosen.invalid).next() {
        return Err(Error::usage(error));
    }
    setup::ensure_compilers(chosen.iter().map(|chosen| &chosen.suite))?;
    let mut subjects = Vec::new();
    for chosen in &chosen {
        subjects.extend(OpUnderTest::all(chosen, device)?);
    }
    let mutants = mutation::mutants(&subjects, &args.only)?;
    let (subjects, left_out): (Vec<_>, Vec<_>) = subjects
        .into_iter()
        .partition(|subject| mutants.iter().any(|mutant| subject.files.contains_key(&mutant.original.path)));
    if args.only.is_empty() && !left_out.is_empty() {
        let ops = list(left_out.iter().map(|subject| &subject.op), 10);
        eprintln!("warning: not mutated: {ops}; only CUDA and HIP source is, and no Triton, PTX or host code");
    }

    let jobs = args.jobs.or(thread::available_parallelism().ok()).map_or(1, usize::from);
    let runner = MutantRunner::new(&subjects, device, jobs)?;
    eprintln!("Trying {} on the tests of {}", count(mutants.len(), "change"), count(subjects.len(), "op"));
    let progress = ProgressBar::new(mutants.len() as u64);
    let mutant_results =
        mutation::in_parallel(&mutants, jobs, |mutant| runner.test_mutant(mutant).inspect(|_| progress.inc(1)));
    progress.finish_and_clear();

    let report = Report::new(&mutants, mutant_results?, runner.device, &root);
    if report.counted == 0 {
        return Err(Error::usage("not run: no mutant changes the machine code of these ops' kernels")
            .next("choose ops that are compiled from CUDA or HIP source, and lines that they use"));
    }
    if args.json {
        stdout::json(&report)
    } else {
        stdout::line(&report)
    }
    Ok(match args.min_score {
        Some(least) if report.score < least => {
            eprintln!("the score is under --min-score {least}");
            Status::GateFailed
        }
        _ => Status::Good,
    })
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches(['%', ' ']).parse().ok();
    number.filter(|number| (0.0..=100.0).contains(number)).ok_or("give a number from 0 to 100")
}
