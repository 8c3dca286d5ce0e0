//! The ops of one test file, as pytest's items and as a program.

use crate::{
    callback::try_call,
    error::runtime_error,
    hang,
    method::{Built, Method},
};
use kernelgate::{
    Op,
    internal::{
        EmbeddedSuite, End, Invocation, Package, TestKind, WorkerLauncher, open_device, pytest_name, run_invoked,
    },
};
use pyo3::prelude::*;
use std::{collections::HashMap, ffi::OsString, path::PathBuf, process::Command, sync::Arc};

/// How to start a worker: the program, its arguments, the variables that it gains, and its folder.
#[derive(FromPyObject)]
pub struct WorkerCommand(PathBuf, Vec<OsString>, HashMap<OsString, OsString>, PathBuf);

impl WorkerCommand {
    fn into_launcher(self) -> WorkerLauncher {
        let Self(program, arguments, variables, folder) = self;
        Arc::new(move || {
            let mut command = Command::new(&program);
            command.args(&arguments).envs(&variables).current_dir(&folder);
            Ok(command)
        })
    }
}

fn suite_of(ops: &[Vec<Method<'_>>]) -> PyResult<kernelgate::Suite> {
    Ok(kernelgate::Suite::new().ops(ops.iter().map(|op| Op::build(op)).collect::<PyResult<Vec<_>>>()?))
}

/// The root of the project that a test file belongs to, the name of its suite, and its path from the workspace's root.
#[pyfunction]
pub fn locate(file: PathBuf) -> (PathBuf, String, OsString) {
    let package = Package::around(file.parent().unwrap_or(&file));
    let from_workspace = file.strip_prefix(package.workspace_root()).unwrap_or(&file);
    (package.root().to_owned(), package.suite_name(&file), from_workspace.into())
}

/// Does what a Rust suite's `main` does with these arguments. It returns only on success.
#[pyfunction]
pub fn run_as_program(
    py: Python<'_>,
    ops: Vec<Vec<Method<'_>>>,
    root: PathBuf,
    worker: WorkerCommand,
    arguments: Vec<OsString>,
) -> PyResult<()> {
    let (suite, package, launcher) = (suite_of(&ops)?, Package::at(root), worker.into_launcher());
    hang::locate_from_now_on(py)?;
    kernelgate::internal::describe_installed_with(|imported| {
        try_call(|py| py.import("kernelgate._installed_kernels")?.call_method1("describe", (imported,))?.extract())
    });
    py.detach(|| run_invoked(suite, Invocation { package, arguments, launcher, opener: open_device }));
    Ok(())
}

/// Ends the record of a run, as finished or as stopped for a reason.
#[pyfunction]
pub fn end_run(root: PathBuf, run: &str, stopped_by: Option<String>) -> PyResult<()> {
    EmbeddedSuite::end_run(&Package::at(root), run, stopped_by.map_or(End::Finished, End::Stopped))
        .map_err(runtime_error)
}

/// One test, as pytest lists it.
#[derive(IntoPyObject)]
struct Listed {
    /// The engine's name for it.
    test: String,
    item: String,
    /// The line that declares its op.
    line: Option<u32>,
    is_timed: bool,
    skipped: Option<String>,
    /// What is wrong with its op, for a test that only stands for that.
    error: Option<String>,
}

/// A suite whose tests pytest runs.
#[pyclass(frozen, module = "kernelgate._native")]
pub struct Suite(EmbeddedSuite);

#[pymethods]
impl Suite {
    #[new]
    fn new(ops: Vec<Vec<Method<'_>>>, root: PathBuf, worker: WorkerCommand) -> PyResult<Self> {
        Ok(Self(EmbeddedSuite::new(suite_of(&ops)?, Package::at(root), worker.into_launcher())))
    }

    fn tests(&self) -> Vec<Listed> {
        let listed = |test: String| Listed {
            item: pytest_name(&test),
            test,
            line: None,
            is_timed: false,
            skipped: None,
            error: None,
        };
        let valid = self.0.tests().into_iter().map(|test| Listed {
            line: self.0.line_of(&test.op),
            is_timed: test.kind == TestKind::Perf,
            skipped: test.skipped,
            ..listed(test.name)
        });
        valid.chain(self.0.invalid().map(|(test, error)| Listed { error: Some(error), ..listed(test) })).collect()
    }

    fn record_in(&self, py: Python<'_>, run: &str, suite: String) {
        py.detach(|| self.0.record_in(run, suite));
    }

    /// Whether the test passed, and its message.
    fn run(&self, py: Python<'_>, test: &str) -> PyResult<(bool, String)> {
        let outcome = py.detach(|| self.0.run(test)).map_err(runtime_error)?;
        Ok((outcome.status.passes(), outcome.message))
    }
}
