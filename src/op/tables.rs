//! An op's tuned tables, as its tests read them.

use crate::{
    base::{Error, ErrorKind, Result, files, units::Bytes},
    plan::{Facts, OpId, Shape, shape::AxisValue},
    project::paths::Package,
};
use kernelgate_table::{Point, Table};
use std::{
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

const MAX_SIZE: Bytes = Bytes(32 << 20);

/// The tuned tables of one op, one for each GPU model. They are read when first needed.
pub(crate) struct Tables(Mutex<Known>);

/// What the present test has found out.
#[derive(Default)]
struct Known {
    all: Option<Result<Vec<(PathBuf, Table)>>>,
    /// The model of its GPU, if it has one.
    gpu: Option<String>,
}

impl Tables {
    pub(super) const fn new() -> Self {
        Self(Mutex::new(Known { all: None, gpu: None }))
    }

    /// Has the table chosen by the GPU's name. With no GPU, it is the first whose hardware matches the facts.
    pub(crate) fn choose_for(&self, gpu: &str) {
        self.known().gpu.get_or_insert_with(|| gpu.to_owned());
    }

    /// Has the next test read the tables itself.
    pub(crate) fn forget(&self) {
        *self.known() = Known::default();
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The pick of the nearest tuned shape among those that `suits` accepts, and the file that has it.
    pub(crate) fn nearest(
        &self,
        op: &OpId,
        package: &Package,
        device: &Facts,
        shape: &Shape,
        suits: impl Fn(&Shape) -> bool,
    ) -> Result<Option<(Shape, PathBuf)>> {
        let Known { all, gpu } = &mut *self.known();
        let all = all.get_or_insert_with(|| read_all(op, package)).as_ref().map_err(Clone::clone)?;
        let is_for_device = |table: &Table| match &gpu {
            Some(gpu) => table.device() == gpu,
            None => table.hardware() == device.hardware().to_string(),
        };
        let Some((path, table)) = all.iter().find(|(_, table)| is_for_device(table)) else { return Ok(None) };
        let path = path.strip_prefix(package.root()).unwrap_or(path);
        require_axes(table, shape, path)?;
        let candidate = |pick: &Point| pick.to_string().parse::<Shape>().ok();
        let point = shape.to_string().parse().ok();
        let pick = point.and_then(|point| table.nearest_where(&point, |it| candidate(it).is_some_and(|it| suits(&it))));
        Ok(pick.and_then(candidate).map(|pick| (pick, path.to_owned())))
    }
}

/// A table from before an axis was added or renamed has no pick for any shape, and its tests would run none of it.
/// Shapes with other choices may well have other axes.
fn require_axes(table: &Table, shape: &Shape, path: &Path) -> Result<()> {
    let names = |shape: &Shape| shape.sorted().axes.into_iter().map(|(name, _)| name).collect::<Vec<_>>();
    let is_akin = |tuned: &Shape| {
        let mut choices = tuned.axes.iter().filter(|(_, value)| matches!(value, AxisValue::Choice(_)));
        choices.all(|(axis, choice)| shape.get(axis).is_none_or(|own| own == choice))
    };
    let mut akin = table.cells().filter_map(|(tuned, _)| tuned.to_string().parse().ok()).filter(is_akin).peekable();
    match akin.peek().cloned() {
        Some(tuned) if !akin.any(|tuned| names(&tuned) == names(shape)) => Err(Error::usage(format!(
            "{} is tuned at shapes like `{tuned}`, and has no pick for `{shape}`",
            path.display()
        ))
        .next("give both the same axes, or delete the table and its tuning log and tune the op again")),
        _ => Ok(()),
    }
}

fn read_all(op: &OpId, package: &Package) -> Result<Vec<(PathBuf, Table)>> {
    let entries = std::fs::read_dir(package.tuning_folder().join(op.folder())).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "toml"));
    paths.sort();
    paths.iter().for_each(|path| crate::base::reads::note(path));
    let read = |path: PathBuf| match files::read_text(&path, MAX_SIZE)?.unwrap_or_default().parse::<Table>() {
        Ok(table) => Ok((path, table)),
        Err(error) => Err(Error::new(ErrorKind::Stored, format!("{}: {error}", path.display()))
            .next("write it again from its tuning log: cargo kernelgate tune --write")),
    };
    let all: Vec<(PathBuf, Table)> = paths.into_iter().map(read).collect::<Result<_>>()?;
    for (at, (path, table)) in all.iter().enumerate() {
        let cause = match all[..at].iter().find(|(_, other)| other.device() == table.device()) {
            _ if table.op() != op.to_string() => format!("is the table of `{}`", table.op().escape_debug()),
            Some((other, _)) => format!("is for the same device as {}", other.display()),
            None => continue,
        };
        return Err(Error::new(ErrorKind::Stored, format!("{} {cause}", path.display()))
            .next("keep in this folder only what `cargo kernelgate tune` wrote there"));
    }
    Ok(all)
}
