//! The shapes at which fuzzing once failed, kept so that every later run tries them first.

use super::{
    Store,
    document::{refuse_conflicts, refuse_newer},
};
use crate::{
    base::{
        Error, ErrorKind, Result, files,
        lock::{Access, FileLock},
        units::Bytes,
    },
    plan::{OpId, Seed, Shape},
};
use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

pub(super) const FILE_NAME: &str = "failures.txt";
const FORMAT: u32 = 1;
const TITLE: &str = "kernelgate failures, format ";
const MAX_FILE: Bytes = Bytes(1 << 20);
const ADVICE: &str = "\
# Shapes at which this op's fuzz test once failed. It tries them first on every run, so commit this file.
# Add or delete lines freely: `rows=3 cols=33`, or `seed 0x2a: rows=3 cols=33` for other data than the default.
";

impl Store {
    pub fn failures_path(&self, op: &OpId) -> PathBuf {
        self.folder.join(op.folder()).join(FILE_NAME)
    }

    /// In the file's order, each once.
    pub fn saved_failures(&self, op: &OpId) -> Result<Vec<(Shape, Seed)>> {
        let path = self.failures_path(op);
        parse(&files::read_text(&path, MAX_FILE)?.unwrap_or_default(), &path)
    }

    /// Appends a failure, unless it is there already.
    pub fn save_failure(&self, op: &OpId, shape: &Shape, seed: Seed) -> Result<PathBuf> {
        let path = self.failures_path(op);
        let _lock = FileLock::acquire(files::create_parent(&path)?, Access::Exclusive)?;
        let mut text = files::read_text(&path, MAX_FILE)?.unwrap_or_default();
        if !parse(&text, &path)?.contains(&(shape.clone(), seed)) {
            if text.trim().is_empty() {
                text = format!("{TITLE}{FORMAT}\n{ADVICE}");
            } else if !text.ends_with('\n') {
                text.push('\n');
            }
            files::write_atomic(&path, format!("{text}seed {seed}: {shape}\n").as_bytes())?;
        }
        Ok(path)
    }
}

/// Whether this version wrote the file, or could have.
pub(super) fn is_ours(path: &Path) -> bool {
    let text = files::read_text(path, MAX_FILE).ok().flatten();
    text.is_some_and(|text| text.contains(TITLE) && parse(&text, path).is_ok())
}

fn parse(text: &str, path: &Path) -> Result<Vec<(Shape, Seed)>> {
    refuse_conflicts(text, path, "delete the markers and keep the lines of both sides")?;
    let (mut failures, mut seen) = (Vec::new(), HashSet::new());
    for (number, line) in text.lines().enumerate() {
        let line = line.split('#').next().unwrap_or_default().trim();
        if let Some(format) = line.to_ascii_lowercase().strip_prefix(TITLE).and_then(|format| format.parse().ok()) {
            refuse_newer(format, FORMAT, path)?;
        } else if !line.is_empty() {
            let failure = parse_line(line).map_err(|why| {
                Error::new(ErrorKind::Stored, format!("{}:{}: {why}", path.display(), number + 1))
                    .next("write the line like `seed 0x2a: rows=3 cols=33`, or delete it")
            })?;
            if seen.insert(failure.clone()) {
                failures.push(failure);
            }
        }
    }
    Ok(failures)
}

fn parse_line(line: &str) -> Result<(Shape, Seed), String> {
    let seeded = line.split_once(':').and_then(|(first, shape)| {
        let (word, seed) = first.split_once(char::is_whitespace)?;
        (word.eq_ignore_ascii_case("seed") && !seed.contains('=')).then_some((seed.trim(), shape))
    });
    let (seed, shape) = match seeded {
        Some((seed, shape)) => (seed.to_ascii_lowercase().parse().map_err(|_| format!("`{seed}` is no seed"))?, shape),
        None => (Seed::DEFAULT, line),
    };
    Ok((shape.trim().parse().map_err(|error: Error| error.cause)?, seed))
}
