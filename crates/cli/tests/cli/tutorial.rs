//! Follows the tutorial and the README's example as a reader would, with the real cargo, git and compiler.
//!
//! A fenced block is a step:
//! - `sh`: each line is run, and must exit with 0, or with 1 where it ends in `# fails`;
//! - `text`: its lines must appear, in order, in what the command before it printed;
//! - `cuda` and `rust`: it is saved under the name in its first line, and `toml` is appended to that file.

use crate::support::{Folder, expect};
use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

struct Reader {
    home: Folder,
    /// The current folder, within `home`.
    folder: PathBuf,
    printed: String,
}

impl Reader {
    fn new() -> Self {
        let home = Folder::with(&[]);
        Self { folder: home.path(""), home, printed: String::new() }
    }

    fn follow(&mut self, (language, text): (&str, &str)) {
        let file = || self.folder.join(text.lines().next().unwrap().trim_start_matches(['/', '#', ' ']));
        match language.split(',').next().unwrap() {
            "sh" => text.lines().for_each(|line| self.run(line)),
            "text" => {
                let mut printed = self.printed.lines().map(str::trim);
                for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
                    assert!(printed.any(|it| it == line), "`{line}` is not in:\n{}", self.printed);
                }
            }
            "cuda" | "rust" => fs::write(file(), text).unwrap(),
            "toml" => fs::write(file(), format!("{}\n{text}", fs::read_to_string(file()).unwrap())).unwrap(),
            other => panic!("a `{other}` block cannot be followed"),
        }
    }

    fn run(&mut self, line: &str) {
        if let Some(package) = line.strip_prefix("cd ") {
            self.folder.push(package);
            // These versions are at hand with no network.
            fs::copy(Path::new(ROOT).join("Cargo.lock"), self.folder.join("Cargo.lock")).unwrap();
        } else {
            self.printed = expect(&mut self.shell(line), i32::from(line.ends_with("# fails")), &[]);
        }
        if line == "cargo kernelgate init" {
            // With no profile of its own, the package shares its build of the library with the tests of the lanes.
            let path = self.folder.join("Cargo.toml");
            let mut manifest: toml_edit::DocumentMut = fs::read_to_string(&path).unwrap().parse().unwrap();
            manifest.remove("profile");
            fs::write(path, manifest.to_string()).unwrap();
        }
    }

    fn shell(&self, line: &str) -> Command {
        let is_outer = |name: &str| {
            ["NEXTEST", "GITHUB_", "GIT_", "KERNELGATE_"].iter().any(|start| name.starts_with(start))
                && name != "KERNELGATE_CACHE"
        };
        let tools = Path::new(env!("CARGO_BIN_EXE_cargo-kernelgate")).parent().unwrap();
        let inherited = env::var_os("PATH").unwrap();
        let path = env::join_paths([tools.to_owned()].into_iter().chain(env::split_paths(&inherited))).unwrap();
        let mut command = Command::new("bash");
        command.args(["-c", line]).current_dir(&self.folder);
        command.env_clear().envs(env::vars_os().filter(|(name, _)| !is_outer(&name.to_string_lossy())));
        command.env("PATH", path).env("CARGO_TARGET_DIR", tools.parent().unwrap());
        command
            .env("CARGO_NET_OFFLINE", "true")
            .env("CARGO_TERM_COLOR", "never")
            .env("CARGO_PROFILE_DEV_DEBUG", "false");
        command.env("KERNELGATE_DEVICE", "emulator").env("KERNELGATE_OUTPUT", self.home.path("output"));
        command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "test").env(format!("GIT_{role}_EMAIL"), "test@invalid");
        }
        command
    }
}

/// The language and the text of each fenced block.
fn blocks(page: &str) -> Vec<(&str, &str)> {
    page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()).collect()
}

#[test]
fn the_tutorial_leads_from_an_empty_package_to_a_gated_pull_request() {
    let mut reader = Reader::new();
    blocks(include_str!("../../../../docs/tutorial.md")).into_iter().for_each(|block| reader.follow(block));
    assert!(reader.home.path("demo/golden/delta/cols=4,rows=2.golden.snap").exists());
}

#[test]
fn the_readme_shows_what_its_kernel_and_op_print() {
    let [kernel, op, message @ ("text", _), ..] = blocks(include_str!("../../../../README.md"))[..] else {
        panic!("the README should start with a kernel, its op and a message")
    };
    let (start, test) = ("cargo new --lib readme\ncd readme\ncargo kernelgate init", "cargo kernelgate test # fails");
    let mut reader = Reader::new();
    [("sh", start), kernel, op, ("sh", test), message].into_iter().for_each(|block| reader.follow(block));
}
