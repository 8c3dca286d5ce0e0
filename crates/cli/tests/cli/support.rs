//! A temporary folder to run the command in.

use kernelgate_core::base::files;
use std::{fs, path::PathBuf, process::Command};

/// Of a package with one suite, and an empty stand-in for kernelgate so that it builds in a moment.
pub const MANIFEST: &str = r#"
[package]
name = "demo"
edition = "2024"

[dev-dependencies]
kernelgate = { path = "stand-in" }

[[test]]
name = "kernels"
harness = false

[workspace]
"#;

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        files::write_atomic(&self.path(name), bytes.as_ref()).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The command, with none of this machine's programs, settings or caches in reach.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_cargo-kernelgate"));
        command.args(arguments.split(' ')).current_dir(self.path("")).env_clear().env("HOME", self.path("home"));
        command
    }
}

/// Runs the command, checks its exit status and what it says, and returns all that it printed.
#[track_caller]
pub fn expect(command: &mut Command, status: i32, phrases: &[&str]) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(status), "{text}");
    phrases.iter().for_each(|phrase| assert!(text.contains(phrase), "`{phrase}` is not in:\n{text}"));
    text
}
