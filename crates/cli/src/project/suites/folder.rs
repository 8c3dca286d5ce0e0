//! Test binaries that lie in a profile's folder of a target folder, such as `target/debug`.

use super::BuiltTests;
use crate::project::workspace::Member;
use std::path::Path;

/// The newest binary of each of the package's suites.
pub(super) fn binaries(folder: &Path, member: &Member) -> BuiltTests {
    let newest = |suite: &String| {
        let stem = format!("{}-", suite.replace('-', "_"));
        let is_its =
            |name: &str| name.strip_prefix(&stem).is_some_and(|hash| hash.bytes().all(|b| b.is_ascii_hexdigit()));
        let entries = std::fs::read_dir(folder.join("deps")).ok()?.flatten();
        let own = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_its));
        Some((suite.clone(), own.max_by_key(|entry| entry.metadata().and_then(|it| it.modified()).ok())?.path()))
    };
    BuiltTests { binaries: member.suites.iter().filter_map(newest).collect(), libraries: Vec::new() }
}
