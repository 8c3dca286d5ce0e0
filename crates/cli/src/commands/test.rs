//! `cargo kernelgate test`

use super::Status;
use crate::{
    output,
    suites::Binaries,
    summary::shard::{Partition, Shard},
    testing::{self, Chosen, Results, Runner},
    workspace::Packages,
};
use kernelgate::internal::{
    base::{Error, Result, text::count},
    device::{DeviceChoice, choice},
    jobs::options,
    plan::Seed,
    run::{
        protocol::TestKind,
        sanitizer::{self, Tool},
    },
    store::outcome::{self, Outcome},
};
use std::{ffi::OsString, time::Duration};

/// Run the kernel tests, through nextest where it is installed
///
/// The compiler is downloaded first if the machine lacks it.
#[derive(clap::Args)]
pub struct Args {
    /// Only tests whose names contain one of these; a test's whole name runs that test alone
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// Run `check` and `fuzz` on these shapes, as in "rows=7 cols=33,64"
    #[arg(long)]
    shapes: Option<String>,
    /// The seed of `check` and `fuzz`
    #[arg(long, value_name = "N|fresh", value_parser = seed)]
    seed: Option<String>,
    /// Have each `fuzz` test draw for this long, on a fresh seed unless --seed gives one
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    fuzz_seconds: Option<String>,
    /// Time even code that equals its baseline
    #[arg(long)]
    force_timing: bool,
    /// Save the arrays of each test's first failing case, with a picture of the errors
    #[arg(long, value_name = "FORMAT", value_parser = ["npy", "npz", "safetensors"])]
    save: Option<String>,
    /// Run `check`, `fuzz` and `golden` under compute-sanitizer: memcheck, racecheck, initcheck or synccheck
    #[arg(long, value_name = "TOOL")]
    sanitize: Option<Tool>,
    #[command(flatten)]
    device: Device,
    /// Run one shard of the tests, as in count:1/4 or hash:1/4
    #[arg(long)]
    partition: Option<Partition>,
    /// Run the timed tests against that git revision's baselines, to see the sum of the losses accepted since
    #[arg(long, value_name = "REV", conflicts_with = "sanitize")]
    baseline_rev: Option<String>,
    /// Print the outcome of each test as JSON, and all else to standard error
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    packages: Packages,
    #[command(flatten)]
    binaries: Binaries,
    /// Passed to `cargo nextest run`
    #[arg(last = true, value_name = "NEXTEST ARGUMENTS")]
    extra: Vec<String>,
}

#[derive(clap::Args)]
pub struct Device {
    /// Where kernels run: auto, cuda, cuda:N or emulator [env: KERNELGATE_DEVICE]
    #[arg(long, value_parser = device)]
    device: Option<String>,
}

impl Device {
    pub fn choice(&self) -> Result<DeviceChoice> {
        self.device.as_deref().map_or_else(DeviceChoice::from_environment, DeviceChoice::named)
    }

    pub fn is_given(&self) -> bool {
        self.device.is_some()
    }

    pub fn variable(&self) -> Option<(&'static str, OsString)> {
        Some((choice::VARIABLE, self.device.as_ref()?.into()))
    }
}

pub fn run(args: Args) -> Result<Status> {
    let device = args.device.choice()?;
    let mut suites = args.binaries.suites(&args.packages)?;
    let results = Results::new(&suites[0].member.package)?;
    for suite in &mut suites {
        suite.variables.extend(args.variables().chain([(outcome::FOLDER_VARIABLE, results.folder().into())]));
    }
    // Shards that share a folder add up to one run.
    if args.partition.is_none() {
        results.forget_last_run()?;
    }
    let mut chosen = match args.sanitize {
        Some(_) => sanitizer::find(device)
            .and_then(|_| testing::choose_among(suites, &args.filters, TestKind::checks_outputs))?,
        None => testing::choose(suites, &args.filters)?,
    };
    let _replayed = args.baseline_rev.as_ref().map(|revision| testing::replay(&mut chosen, revision)).transpose()?;
    testing::ensure_compilers(chosen.iter().map(|chosen| &chosen.suite))?;
    let partition = args.partition.as_ref().map(Partition::to_string);
    let partition = partition.as_deref();
    let runner = Runner { binaries: &args.binaries, partition, extra: &args.extra, to_standard_error: args.json };
    let (passed, outcomes) = (runner.run(&chosen), results.publish()?);
    let passed = passed?;
    Shard::new(args.partition.as_ref(), &chosen, &outcomes, passed)
        .write(&outcome::folder(&chosen[0].suite.member.package))?;
    let summary = testing::summary(&chosen, &outcomes)?;
    if args.json {
        eprintln!("\n{summary}");
        output::json(&outcomes);
    } else {
        output::line(format!("\n{summary}"));
    }
    if outcomes.is_empty() && passed && partition.is_none() {
        return Err(Error::usage("no test ran").next("check the arguments after `--`"));
    }
    status(&chosen, &outcomes, passed)
}

fn status(chosen: &[Chosen], outcomes: &[Outcome], runner_passed: bool) -> Result<Status> {
    let with = |status| outcomes.iter().filter(|outcome| outcome.status == status).count();
    let not_run = with(outcome::Status::CouldNotRun) + chosen.iter().map(|chosen| chosen.invalid.len()).sum::<usize>();
    match (with(outcome::Status::Failed), not_run) {
        (0, 0) if runner_passed => Ok(Status::Good),
        (0, 0) => Err(Error::unavailable("a test crashed or was stopped before it had an outcome")),
        (0, _) => Err(Error::unavailable(format!("{} could not run", count(not_run, "test")))),
        _ => Ok(Status::GateFailed),
    }
}

impl Args {
    fn variables(&self) -> impl Iterator<Item = (&'static str, OsString)> {
        let given = [
            (options::SHAPES, self.shapes.as_deref()),
            (options::SEED, self.seed.as_deref()),
            (options::FUZZ_SECONDS, self.fuzz_seconds.as_deref()),
            (options::FORCE_TIMING, self.force_timing.then_some("1")),
            (options::SANITIZE, self.sanitize.map(Tool::name)),
            (options::SAVE, self.save.as_deref()),
        ];
        given.into_iter().filter_map(|(name, value)| Some((name, value?.into()))).chain(self.device.variable())
    }
}

fn seed(text: &str) -> Result<String, &'static str> {
    let is_valid = text == "fresh" || text.parse::<Seed>().is_ok();
    is_valid.then(|| text.to_owned()).ok_or("give a whole number, such as 7 or 0x5eed, or `fresh`")
}

fn seconds(text: &str) -> Result<String, &'static str> {
    let is_valid = text.parse().is_ok_and(|seconds| Duration::try_from_secs_f64(seconds).is_ok());
    is_valid.then(|| text.to_owned()).ok_or("give a number of seconds, such as 60")
}

fn device(text: &str) -> Result<String, &'static str> {
    DeviceChoice::named(text).map(|_| text.to_owned()).map_err(|_| "give auto, cuda, cuda:N or emulator")
}
