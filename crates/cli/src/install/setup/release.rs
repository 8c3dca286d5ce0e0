//! Which version of each wheel NVIDIA released together with a version of NVRTC.
//!
//! The wheels are numbered one by one, and from CUDA 13.3 CCCL's number is not CUDA's at all. NVIDIA's `cuda-toolkit`
//! wheel holds no files, but requires the exact version of each.

use super::{
    fetch::Client,
    index::{self, Link, numbers},
};
use kernelgate_core::base::{Error, Result};
use std::{
    collections::HashMap,
    fs::File,
    io::{self, Read},
    path::Path,
};

const PROJECT: &str = "cuda-toolkit";
const METADATA_LIMIT: u64 = 1 << 20;

/// Versions by project.
pub type Release = HashMap<String, String>;

/// The first release that has this NVRTC, so that a later one changes nothing. It is empty if no index lists one.
pub fn with_nvrtc(client: &Client, version: &str) -> Result<Release> {
    let mut wheels_found = index::offers(client, PROJECT);
    wheels_found.retain(|(own, _)| numbers(own).get(..2) == numbers(version).get(..2));
    wheels_found.sort_by_key(|(own, _)| numbers(own));
    for (_, link) in wheels_found {
        let release = fetch(client, &link)?;
        if release.iter().any(|(project, own)| project.starts_with("nvidia-cuda-nvrtc") && own == version) {
            return Ok(release);
        }
    }
    Ok(Release::new())
}

fn fetch(client: &Client, link: &Link) -> Result<Release> {
    let file = tempfile::NamedTempFile::new().map_err(|error| Error::io("write in", &std::env::temp_dir(), error))?;
    client.download(link, file.path())?;
    let text = metadata(file.path()).map_err(|error| Error::io("unpack", link.file_name.as_ref(), error))?;
    Ok(text.lines().filter_map(requirement).collect())
}

fn metadata(wheel: &Path) -> io::Result<String> {
    let (mut archive, mut text) = (zip::ZipArchive::new(File::open(wheel)?)?, String::new());
    let name = archive.file_names().find(|name| name.ends_with(".dist-info/METADATA")).unwrap_or_default().to_owned();
    archive.by_name(&name)?.take(METADATA_LIMIT).read_to_string(&mut text)?;
    Ok(text)
}

/// Reads a line like `Requires-Dist: nvidia-cuda-crt==13.5.79.*; extra == 'crt'`.
fn requirement(line: &str) -> Option<(String, String)> {
    let (project, version) = line.strip_prefix("Requires-Dist:")?.split(';').next()?.split_once("==")?;
    Some((project.trim().to_owned(), version.trim().trim_end_matches(".*").to_owned()))
}
