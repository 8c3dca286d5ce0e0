//! A test binary's part in the record of its run, under any runner.

use super::{listing::Listing, undeclared::DeclaredSuites};
use crate::{
    base::{Result, paths::Package},
    device::DeviceChoice,
    jobs::options::Options,
    store::{
        outcome,
        provenance::package_name,
        results::{self, End, ListedTest, Need, Recorder, Run, Runner, SourceSnapshot, SuiteContext, SuiteListing},
    },
};
use libtest_mimic::Arguments;
use std::{env, path::Path};

pub struct Recording {
    pub recorder: Recorder,
    pub context: SuiteContext,
    /// The run, if it is this process alone.
    own_run: Option<Run>,
}

impl Recording {
    /// Joins the run that started this process, or starts one. The first process of a suite lists it.
    pub fn join(arguments: &Arguments, listing: &Listing, options: &Result<Options>) -> Result<Self> {
        let package = Package::current();
        let outer = variable(results::RUN_VARIABLE).or_else(|| nextest_run(arguments));
        let own_run = outer.is_none().then(|| Run::new(Runner::Binary, None, &package));
        let id = own_run.as_ref().map(|run| run.id.clone()).or(outer).unwrap_or_default();
        let recorder = Recorder::new(&outcome::folder(&package), &id);
        let (name, declared) = (package_name(&package).unwrap_or_default(), DeclaredSuites::of(&package));
        let suite = suite_name(arguments, &declared.names());
        let _lock = recorder.context(&name, &suite).is_none().then(|| recorder.lock());
        if let Some(context) = recorder.context(&name, &suite) {
            return Ok(Self { recorder, context, own_run });
        }
        let run = match recorder.read_run() {
            Some(run) => run,
            None => {
                let run = own_run.clone().unwrap_or_else(|| Run::new(Runner::Nextest, Some(id), &package));
                recorder.write_run(&run).and_then(|()| recorder.replace_earlier_runs(&run))?;
                run
            }
        };
        recorder.keep_only_suites(&name, &declared.names())?;
        let snapshot = recorder.write_snapshot(&SourceSnapshot::gather(&package))?;
        let listed = |skipped: Option<&str>| ListedTest {
            need: if skipped.is_some() { Need::Nowhere } else { Need::InLane },
            skipped: skipped.map(str::to_owned),
        };
        let suite_listing = SuiteListing {
            format: results::FORMAT,
            package: name.clone(),
            suite: suite.clone(),
            lane: run.lane,
            commit: run.revision.commit.clone(),
            snapshot,
            on_gpu: options.as_ref().is_ok_and(|options| options.device != DeviceChoice::Emulator),
            tests: listing.tests.iter().map(|test| (test.name.clone(), listed(test.skipped(options)))).collect(),
            invalid: listing.invalid.values().map(ToString::to_string).collect(),
            other_suites: declared.that_run_a_suite(&package).into_iter().filter(|other| *other != suite).collect(),
        };
        let (format, revision) = (results::FORMAT, run.revision);
        let context = SuiteContext { format, package: name, suite, snapshot, revision, rerun_flags: Vec::new() };
        recorder.write_listing(suite_listing, &context)?;
        Ok(Self { recorder, context, own_run })
    }

    pub fn finish(&self) -> Result<()> {
        let finished = self.own_run.clone().map(|run| run.ended(End::Finished));
        finished.map_or(Ok(()), |run| self.recorder.write_run(&run))
    }
}

/// The id of the nextest run of which this process is one test. What a test starts inherits the variables too.
fn nextest_run(arguments: &Arguments) -> Option<String> {
    let is_its_test = variable("NEXTEST_TEST_NAME").is_none_or(|name| Some(name) == arguments.filter);
    variable("NEXTEST_RUN_ID").filter(|_| arguments.exact && is_its_test)
}

/// The name of this binary's target. Cargo calls the file after it, with `_` for `-`, and adds a hash.
fn suite_name(arguments: &Arguments, declared: &[String]) -> String {
    let from_nextest =
        || Some(nextest_run(arguments).and(variable("NEXTEST_BINARY_ID"))?.split_once("::")?.1.to_owned());
    variable(results::SUITE_VARIABLE).or_else(from_nextest).unwrap_or_else(|| {
        let program = env::args_os().next().unwrap_or_default();
        let file = Path::new(&program).file_name().unwrap_or_default().to_string_lossy();
        let is_hash = |text: &str| text.len() == 16 && text.bytes().all(|digit| digit.is_ascii_hexdigit());
        let stem = file.rsplit_once('-').filter(|(_, hash)| is_hash(hash)).map_or(&*file, |(stem, _)| stem);
        declared.iter().find(|name| name.replace('-', "_") == stem).cloned().unwrap_or_else(|| stem.to_owned())
    })
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}
