//! Writing one run's part of a results folder.

use super::{
    RUN_FORMAT, RUNNING_FILE, SHARD_ENDING, SourceSnapshot, SuiteListing, file_name, files_ending_in, read_record,
    run::{self, Run, RunState, STARTED},
    write,
};
use crate::{
    base::{
        Digest, Error, Result, files,
        lock::{Access, FileLock},
        reads,
    },
    project::git::Revision,
    results::outcome::{Outcome, OutcomeContext, TestStatus},
};
use serde::{Deserialize, Serialize};
use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

/// Finding the snapshots that are no longer needed means reading every result, so it waits until there are this many.
const MAX_SNAPSHOTS: usize = 32;

/// Writes the files of one run into a results folder.
#[derive(Clone, Debug)]
pub struct Recorder {
    folder: PathBuf,
    run: String,
    scratch: PathBuf,
}

/// What the tests of one suite share in one run. The first process works it out, and the others read it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SuiteContext {
    pub format: u32,
    pub package: String,
    pub suite: String,
    pub snapshot: Digest,
    pub revision: Revision,
    /// The flags of `cargo kernelgate test` that a rerun needs and that no variable shows, such as `--features`.
    pub rerun_flags: Vec<String>,
}

impl Recorder {
    pub fn new(folder: &Path, run: &str) -> Self {
        Self { folder: folder.to_owned(), run: run.to_owned(), scratch: run::scratch_folder(folder, run) }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Held while runs and listings are written. A file system with no locks goes without.
    pub fn lock(&self) -> Option<FileLock> {
        FileLock::acquire(&self.folder.join(RUNNING_FILE).join("lock"), Access::Exclusive).ok()
    }

    pub fn read_run(&self) -> Option<Run> {
        read_record(&run::path(&self.folder, &self.run), RUN_FORMAT).ok()?
    }

    /// Once the run has an end, its scratch folder goes.
    pub fn write_run(&self, run: &Run) -> Result<()> {
        write(&run::path(&self.folder, &self.run), run)?;
        if run.end.is_some() {
            let _ = fs::remove_dir_all(&self.scratch);
        }
        Ok(())
    }

    /// Leaves no sign of a run that started no test.
    pub fn remove_run(&self) -> Result<()> {
        files::remove(&run::path(&self.folder, &self.run))
    }

    /// Removes the runs that `run` follows: all that have ended, but for its fellow shards. Their results stay.
    /// Call it before the run writes a snapshot.
    pub fn replace_earlier_runs(&self, run: &Run) -> Result<()> {
        let (mut kept, mut is_alone) = (vec![self.scratch.clone()], true);
        for path in files_ending_in(&self.folder, Run::ENDING) {
            match read_record::<Run>(&path, RUN_FORMAT).ok().flatten() {
                Some(other) if other.id == run.id => {}
                Some(other) if other.state(&self.folder) == RunState::Running || run.is_beside(&other) => {
                    kept.push(run::scratch_folder(&self.folder, &other.id));
                    is_alone &= other.end.is_some();
                }
                _ => files::remove(&path)?,
            }
        }
        let scratch =
            fs::read_dir(self.folder.join(RUNNING_FILE)).into_iter().flatten().flatten().map(|entry| entry.path());
        scratch.filter(|path| path.is_dir() && !kept.contains(path)).for_each(|path| drop(fs::remove_dir_all(path)));
        files_ending_in(&self.folder, SHARD_ENDING).iter().try_for_each(|path| files::remove(path))?;
        if is_alone { self.remove_unused_snapshots() } else { Ok(()) }
    }

    fn remove_unused_snapshots(&self) -> Result<()> {
        let all = files_ending_in(&self.folder, SourceSnapshot::ENDING);
        let Some(Ok(outcomes)) = (all.len() > MAX_SNAPSHOTS).then(|| Outcome::read_all(&self.folder)) else {
            return Ok(());
        };
        let of_results = outcomes.iter().flat_map(|outcome| &outcome.context).map(|context| context.sources.snapshot);
        let used = of_results.chain(self.listings().map(|listing| listing.snapshot));
        let used: HashSet<_> = used.map(|digest| SourceSnapshot::path(&self.folder, digest)).collect();
        all.iter().filter(|path| !used.contains(*path)).try_for_each(|path| files::remove(path))
    }

    /// For a run of everything: removes the files that are damaged, and the results of the first release.
    pub fn remove_leftovers(&self) -> Result<()> {
        let is_current = |path: &Path| matches!(Outcome::read(path), Ok(Some(Outcome { context: Some(_), .. })));
        let mut leftovers = files_ending_in(&self.folder, "json");
        leftovers.retain(|path| Outcome::is_record(path) && !is_current(path));
        let listings = files_ending_in(&self.folder, SuiteListing::ENDING).into_iter();
        leftovers.extend(listings.filter(|path| read_record::<SuiteListing>(path, RUN_FORMAT).is_err()));
        let snapshots = files_ending_in(&self.folder, SourceSnapshot::ENDING).into_iter();
        leftovers.extend(snapshots.filter(|path| read_record::<SourceSnapshot>(path, RUN_FORMAT).is_err()));
        leftovers.iter().try_for_each(|path| files::remove(path))
    }

    pub fn write_snapshot(&self, snapshot: &SourceSnapshot) -> Result<Digest> {
        let digest = snapshot.digest();
        write(&SourceSnapshot::path(&self.folder, digest), snapshot).map(|()| digest)
    }

    /// Replaces a suite's listing, and removes the results of the tests that it no longer has.
    pub fn write_listing(&self, mut listing: SuiteListing, context: &SuiteContext) -> Result<()> {
        let path = listing.path_in(&self.folder);
        if let Ok(Some(earlier)) = read_record::<SuiteListing>(&path, RUN_FORMAT) {
            listing.keep_needs_of(&earlier);
            self.remove_results(&earlier, |test| !listing.tests.contains_key(test))?;
        }
        write(&path, &listing)?;
        write(&self.context_path(&listing.package, &listing.suite), context)
    }

    /// Removes the listings and results of a package's suites, apart from those that it still has.
    pub fn keep_only_suites(&self, package: &str, suites: &[String]) -> Result<()> {
        for gone in self.listings().filter(|listing| listing.package == package && !suites.contains(&listing.suite)) {
            self.remove_results(&gone, |_| true)?;
            files::remove(&gone.path_in(&self.folder))?;
        }
        Ok(())
    }

    fn listings(&self) -> impl Iterator<Item = SuiteListing> {
        files_ending_in(&self.folder, SuiteListing::ENDING)
            .into_iter()
            .filter_map(|path| read_record(&path, RUN_FORMAT).ok()?)
    }

    fn remove_results(&self, listing: &SuiteListing, is_gone: impl Fn(&str) -> bool) -> Result<()> {
        let path = |test| self.folder.join(Outcome::file_name(&listing.package, Some(&listing.suite), test));
        listing.tests.keys().filter(|test| is_gone(test)).try_for_each(|test| files::remove(&path(test)))
    }

    /// `None` until this run has listed the suite.
    pub fn context(&self, package: &str, suite: &str) -> Option<SuiteContext> {
        read_record(&self.context_path(package, suite), RUN_FORMAT).ok()?
    }

    fn context_path(&self, package: &str, suite: &str) -> PathBuf {
        self.scratch.join(file_name(Digest::of_parts([package, suite]), "context"))
    }

    /// Notes that a test has started, with the result that it is to have if the run goes on without its ending.
    pub fn start_test(&self, if_unfinished: &Outcome) -> Result<()> {
        let path = if_unfinished.path_in(&self.scratch).with_extension(STARTED);
        let json = serde_json::to_vec(if_unfinished).map_err(|error| Error::io("write", &path, error))?;
        // It need not outlast a power cut, so it does not wait for the disk.
        fs::write(&path, json).map_err(|error| Error::io("write", &path, error))
    }

    /// Makes this the test's latest result. The run keeps a copy, since a run beside it may replace that at once.
    pub fn end_test(&self, outcome: &Outcome, workspace: &Path) -> Result<()> {
        let own = outcome.path_in(&self.scratch);
        let has_flags = outcome.context.as_ref().is_some_and(|context| !context.flags.is_empty());
        let earlier = has_flags.then(|| Outcome::read(&outcome.path_in(&self.folder)).ok()?).flatten();
        if !earlier.is_some_and(|earlier| self.outranks(&earlier, outcome, workspace)) {
            outcome.write(&self.folder)?;
        }
        files::remove(&self.folder.join(Outcome::file_name(&outcome.package, None, &outcome.test)))?;
        let json = serde_json::to_vec(outcome).map_err(|error| Error::io("write", &own, error))?;
        fs::write(&own, json).map_err(|error| Error::io("write", &own, error))?;
        files::remove(&own.with_extension(STARTED))
    }

    /// This run's results, once its runner has ended. A test that started and never ended gets its result now.
    pub fn collect(&self, workspace: &Path) -> Result<Vec<Outcome>> {
        for path in files_ending_in(&self.scratch, STARTED) {
            if let Ok(Some(unfinished)) = Outcome::read(&path) {
                self.end_test(&unfinished, workspace)?;
            }
        }
        Outcome::read_all(&self.scratch)
    }

    /// Whether the result of a plain run stays, although a run with flags came later. While the sources are the same,
    /// a pass on another seed does not undo a failure, and a run on other shapes undoes nothing unless it fails.
    fn outranks(&self, earlier: &Outcome, later: &Outcome, workspace: &Path) -> bool {
        let (Some(OutcomeContext { flags, sources, .. }), Some(context)) = (&earlier.context, &later.context) else {
            return false;
        };
        let says_less =
            later.status != TestStatus::Failed && (context.is_partial || earlier.status == TestStatus::Failed);
        let snapshot =
            |digest| read_record::<SourceSnapshot>(&SourceSnapshot::path(&self.folder, digest), RUN_FORMAT).ok()?;
        let has_same_host_code = || {
            let (then, now) = (snapshot(sources.snapshot)?, snapshot(context.sources.snapshot)?);
            Some(then.changes_in(&now).iter().all(|file| !then.affects(file, sources)))
        };
        says_less
            && flags.is_empty()
            && sources.read.iter().all(|(path, digest)| reads::digest(&workspace.join(path)) == *digest)
            && has_same_host_code() == Some(true)
    }
}
