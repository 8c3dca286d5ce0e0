//! The profiles in a campaign's folder.

use super::record::{FORMAT, Profile, Subject};
use crate::output::stdout;
use kernelgate::internal::refuse_newer;
use kernelgate_core::base::{Digest, Error, ErrorKind, Result, files, units::Bytes};
use serde::Deserialize;
use std::{
    fs,
    path::{Path, PathBuf},
};

const ENDING: &str = ".profile.json";
/// Ends the name of the file that Perfetto opens.
pub const TRACE_ENDING: &str = ".trace.json";
const SIZE_LIMIT: Bytes = Bytes(64 << 20);
const LONGEST_STEM: usize = 100;

/// Where a campaign keeps its profiles, their traces and the tools' reports.
pub fn folder(campaign: &Path) -> PathBuf {
    campaign.join("profiles")
}

/// What the names of a subject's files start with. It holds only ASCII letters, digits, `_`, `-` and `=`.
pub fn stem(subject: &Subject, device: Option<&str>) -> String {
    let identity = match subject {
        Subject::Cell { package, case, arm } => format!("{package} {} {} {arm}", case.op, case.shape.sorted()),
        Subject::Export(name) => name.clone(),
    };
    let text = subject.to_string().replace(" at ", " ");
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_=".contains(c)).filter(|word| !word.is_empty());
    let digest = Digest::of_parts([&identity, device.unwrap_or_default()]).to_string();
    let readable: String = words.flat_map(|word| word.chars().chain(['-'])).take(LONGEST_STEM).collect();
    format!("{readable}{}", &digest[..8])
}

impl Profile {
    pub fn stem(&self) -> String {
        stem(&self.subject, self.device.as_deref())
    }

    /// Replaces any earlier profile of this subject on this model of GPU.
    pub fn write(&self, campaign: &Path) -> Result<PathBuf> {
        let path = folder(campaign).join(self.stem() + ENDING);
        files::write_atomic(&path, (stdout::json_text(self) + "\n").as_bytes()).map(|()| path)
    }
}

/// Every profile of the campaign in this folder, by file name. A damaged one is an error of its own.
pub fn list(campaign: &Path) -> Vec<Result<Profile>> {
    let entries = fs::read_dir(folder(campaign)).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|it| it.path()).filter(|it| it.to_string_lossy().ends_with(ENDING)).collect();
    paths.sort();
    paths.iter().filter_map(|path| read(path).transpose()).collect()
}

/// `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Profile>> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let Some(text) = files::read_text(path, SIZE_LIMIT)? else { return Ok(None) };
    let corrupt = |error| {
        Error::new(ErrorKind::Stored, format!("{} is corrupt: {error}", path.display()))
            .next("delete it, or profile its cell again")
    };
    refuse_newer(serde_json::from_str::<Versioned>(&text).map_err(corrupt)?.format, FORMAT, path)?;
    serde_json::from_str(&text).map_err(corrupt)
}
