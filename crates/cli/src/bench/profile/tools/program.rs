//! Finding nsys and ncu, and running them to an end.

use crate::output::escape::one_line;
use kernelgate_core::base::{Error, Result, process::stop_with_this_thread, text::indent};
use std::{
    env, fmt,
    fs::{self, File},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    thread,
    time::{Duration, Instant},
};

/// How much of what a failing tool printed is kept.
const LAST_LINES: usize = 8;

/// One of NVIDIA's two profilers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Nsys,
    Ncu,
}

/// A tool that was found.
#[derive(Clone, Debug)]
pub struct Program {
    tool: Tool,
    path: PathBuf,
    time_limit: Duration,
}

/// A run that has ended.
pub struct ToolOutput {
    tool: Tool,
    pub status: ExitStatus,
    /// Its standard output and error, and those of the program that it started.
    pub printed: String,
}

impl Tool {
    /// Where the variable says, else on `PATH`, else in a toolkit or in a folder of NVIDIA's installers.
    pub fn find(self, time_limit: Duration) -> Result<Program> {
        let variable = format!("KERNELGATE_{}", self.to_string().to_uppercase());
        let is_program =
            |path: &PathBuf| path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
        let found = match env::var_os(&variable).filter(|path| !path.is_empty()).map(PathBuf::from) {
            Some(path) if is_program(&path) => Ok(path),
            Some(path) => Err(format!("{variable} is {}, which is no program", path.display())),
            None => (self.candidates().into_iter().find(is_program))
                .ok_or_else(|| format!("{self} is not on PATH, in a CUDA toolkit or in /opt/nvidia")),
        };
        let product = if self == Self::Nsys { "Nsight Systems" } else { "Nsight Compute" };
        let missing = |why| Error::unavailable(why).next(format!("install {product}, or set {variable} to its {self}"));
        // It is run from the package's folder.
        let path = found.map(|path| std::path::absolute(&path).unwrap_or(path)).map_err(missing)?;
        Ok(Program { tool: self, path, time_limit })
    }

    fn candidates(self) -> Vec<PathBuf> {
        let inside: &[&str] = match self {
            // Nsight Compute brings an nsys of its own.
            Self::Nsys => &[
                "bin",
                "nsight-systems*/bin",
                "nsight-systems*/*/bin",
                "nsight-compute*/host/target-linux-*",
                "nsight-compute/*/host/target-linux-*",
            ],
            Self::Ncu => &["bin", "nsight-compute*", "nsight-compute/*"],
        };
        let named = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"].iter().filter_map(|variable| env::var(variable).ok());
        let usual = ["/usr/local/cuda", "/usr/local/cuda-*", "/opt/cuda", "/opt/nvidia"].map(str::to_owned);
        let roots: Vec<_> =
            named.filter(|it| !it.is_empty()).map(|it| glob::Pattern::escape(&it)).chain(usual).collect();
        let mut all: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
        for (root, folder) in roots.iter().flat_map(|root| inside.iter().map(move |folder| (root, folder))) {
            let versions: Vec<_> = glob::glob(&format!("{root}/{folder}")).into_iter().flatten().flatten().collect();
            all.extend(versions.into_iter().rev());
        }
        all.into_iter().map(|folder| folder.join(self.to_string())).collect()
    }
}

impl Program {
    pub fn command(&self) -> Command {
        Command::new(&self.path)
    }

    /// What it prints goes to a file in `folder`. A pipe could be held open by a helper that it leaves running.
    pub fn run(&self, command: &mut Command, folder: &Path) -> Result<ToolOutput> {
        let path = folder.join("printed.txt");
        let log = File::create(&path).and_then(|log| Ok((log.try_clone()?, log)));
        let (output, errors) = log.map_err(|error| Error::io("write", &path, error))?;
        let started = stop_with_this_thread(command).stdin(Stdio::null()).stdout(output).stderr(errors).spawn();
        let mut child = started.map_err(|error| Error::io("run", &self.path, error))?;
        let Some(status) = wait(&mut child, self.time_limit) else {
            // SAFETY: the call takes values only, and the child has not been waited for, so the number is still its.
            unsafe { libc::kill(child.id() as libc::pid_t, libc::SIGTERM) };
            // It gets a moment to take its own children with it.
            if wait(&mut child, Duration::from_secs(5)).is_none() {
                let _ = child.kill().and_then(|()| child.wait());
            }
            return Err(Error::unavailable(format!("{} was still running after {:?}", self.tool, self.time_limit))
                .next("profile fewer steps or launches, or raise --tool-seconds"));
        };
        let printed = String::from_utf8_lossy(&fs::read(&path).unwrap_or_default()).into_owned();
        Ok(ToolOutput { tool: self.tool, status, printed })
    }
}

fn wait(child: &mut Child, limit: Duration) -> Option<ExitStatus> {
    let start = Instant::now();
    loop {
        match child.try_wait() {
            Ok(None) if start.elapsed() < limit => thread::sleep(Duration::from_millis(10)),
            ended => return ended.ok().flatten(),
        }
    }
}

impl ToolOutput {
    /// An error that says `what` went wrong, in the tool's own last words too.
    pub fn failure(&self, what: &str) -> Error {
        // A progress bar rewrites its line.
        let lines = self.printed.lines().filter_map(|line| line.rsplit('\r').next()).map(str::trim);
        let lines: Vec<_> =
            lines.filter(|line| !line.is_empty()).map(|line| format!("{:.300}", one_line(line))).collect();
        let last = lines[lines.len().saturating_sub(LAST_LINES)..].join("\n");
        let error =
            Error::unavailable(format!("{} {what} ({})\n{}", self.tool, self.status, indent(&last, 2)).trim_end());
        let advice = [
            ("ERR_NVGPUCTRPERM", "ask the machine's administrator to allow the GPU's performance counters"),
            ("No kernels were profiled", "check --kernel-name and --launch-skip against the kernels that ran"),
        ];
        let advice = advice.into_iter().find(|(sign, _)| self.printed.contains(sign));
        Error { next: advice.map(|(_, step)| step.to_owned()), ..error }
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Nsys { "nsys" } else { "ncu" })
    }
}
