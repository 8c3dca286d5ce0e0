//! Why pending files were rejected. An accepted file holds its own reason, and a rejected one is gone.

use super::{path_guard, site::Site};
use crate::bench::jsonl_log::{self, Entry};
use kernelgate_core::base::{Digest, Result};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// One line of the log of rejected files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rejection {
    pub format: u32,
    /// In seconds since 1970.
    pub at: u64,
    /// As in `golden of softmax::f32::golden::n=4`.
    pub subject: String,
    /// The digest of the file's record, by which it is known if a test proposes it again.
    pub content: Option<Digest>,
    pub reason: String,
}

impl Entry for Rejection {
    const FORMAT: u32 = 1;

    fn format(&self) -> u32 {
        self.format
    }
}

impl Rejection {
    pub fn record(&self, site: &Site) -> Result<()> {
        jsonl_log::append(&path(site)?, std::slice::from_ref(self))
    }
}

/// Oldest first.
pub fn all(site: &Site) -> Result<Vec<Rejection>> {
    jsonl_log::read(&path(site)?)
}

fn path(site: &Site) -> Result<PathBuf> {
    let folder = site.package.output_folder();
    let path = folder.join("rejections.jsonl");
    path_guard::check(&folder, &path).map(|()| path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_format_is_read() {
        let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/formats/rejections-1.jsonl");
        let read: Vec<Rejection> = jsonl_log::read(sample.as_ref()).unwrap();
        assert_eq!(read[0].reason, "the reference is wrong here");
    }
}
