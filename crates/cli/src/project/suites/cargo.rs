//! Building a package's test binaries with cargo.

use super::{BuildErrors, BuiltTests, optimisation};
use crate::project::workspace::Member;
use kernelgate::internal::UNOPTIMISED;
use kernelgate_core::base::{Error, ErrorKind, Result, process::stop_with_this_thread};
use serde::Deserialize;
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

/// The messages of `cargo --message-format=json` that say where binaries and libraries were put.
#[derive(Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
enum Message {
    CompilerArtifact { target: Target, profile: Profile, executable: Option<PathBuf> },
    BuildScriptExecuted { linked_paths: Vec<String>, out_dir: PathBuf },
}

/// The cargo target that an artefact was built from.
#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
}

/// The settings that an artefact was built with.
#[derive(Deserialize)]
struct Profile {
    opt_level: String,
}

/// Builds every test target with `harness = false`, with the features that it requires. Cargo's output is shown.
pub(super) fn build(
    member: &Member,
    features: &[String],
    all_features: bool,
    profile: Option<&str>,
    environment: &[(&str, OsString)],
    errors: BuildErrors,
) -> Result<BuiltTests> {
    let mut built = BuiltTests { binaries: Vec::new(), libraries: Vec::new() };
    if member.suites.is_empty() {
        return Ok(built);
    }
    let mut command = cargo();
    command.args(["test", "--no-run", "--message-format=json-render-diagnostics", "--package", &member.name]);
    command.args(member.suites.iter().map(|name| format!("--test={name}")));
    let mut feature_flags: Vec<_> =
        features.iter().chain(&member.required_features).map(|feature| format!("--features={feature}")).collect();
    feature_flags.extend(all_features.then(|| "--all-features".to_owned()));
    command.args(&feature_flags);
    if profile == Some("release") {
        command.args(optimisation::release_flags(|| {
            let mut tree = cargo();
            tree.args(["tree", "--package", &member.name]).args(&feature_flags);
            tree.envs(environment.iter().cloned()).current_dir(member.package.root()).stdin(Stdio::null());
            tree
        }));
    }
    command.args(profile.map(|profile| format!("--profile={profile}")));
    command.envs(environment.iter().cloned());
    command.current_dir(member.package.root()).stdin(Stdio::null());
    let (output, quoted) = errors.run(&mut command).map_err(|error| {
        Error::unavailable(format!("cannot run cargo: {error}")).next("install Rust, or pass --archive FILE")
    })?;
    if !output.status.success() {
        let cause = format!("the tests of {} do not build{quoted}", member.name);
        return Err(Error::new(ErrorKind::Compile, cause).next("fix the errors above"));
    }
    for message in String::from_utf8_lossy(&output.stdout).lines().filter_map(|line| serde_json::from_str(line).ok()) {
        match message {
            Message::CompilerArtifact { target, executable: Some(path), .. } if target.kind == ["test"] => {
                built.binaries.push((target.name, path));
            }
            Message::CompilerArtifact { target, profile, .. } => {
                if target.name == "kernelgate_core" && profile.opt_level == "0" {
                    eprintln!("{UNOPTIMISED}");
                }
            }
            // As in cargo, system folders are left out: CUDA's stubs would hide the driver.
            Message::BuildScriptExecuted { linked_paths, out_dir } => {
                let folders = linked_paths.iter().map(|path| path.split_once('=').map_or(&**path, |(_, path)| path));
                built.libraries.extend(folders.map(PathBuf::from).filter(|folder| folder.starts_with(&out_dir)));
            }
        }
    }
    Ok(built)
}

/// Where cargo keeps what it has built of a workspace with this profile, such as `target/release`.
pub fn profile_folder(workspace: &Path, profile: &str) -> PathBuf {
    let facts = metadata(workspace);
    let named = facts["build_directory"].as_str().or(facts["target_directory"].as_str());
    named.map_or_else(|| workspace.join("target"), PathBuf::from).join(match profile {
        "dev" | "test" => "debug",
        "bench" => "release",
        other => other,
    })
}

/// Where cargo keeps a workspace's intermediate artefacts. `None` for a cargo that is too old to keep them apart.
pub fn build_folder(workspace: &Path) -> Option<PathBuf> {
    metadata(workspace)["build_directory"].as_str().map(PathBuf::from)
}

/// What `cargo metadata` says, or null. Only cargo knows its folders, since its settings can move them.
fn metadata(workspace: &Path) -> serde_json::Value {
    let mut command = cargo();
    command.args(["metadata", "--no-deps", "--format-version=1", "--offline"]).current_dir(workspace);
    command.output().ok().and_then(|output| serde_json::from_slice(&output.stdout).ok()).unwrap_or_default()
}

fn cargo() -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    stop_with_this_thread(&mut command);
    command
}
