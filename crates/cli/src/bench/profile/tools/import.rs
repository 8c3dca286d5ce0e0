//! A profile from a file that nsys or ncu made elsewhere.

use super::{
    Summary, Tool, Tools, ncu_csv,
    nsys_export::{self, Scope},
    read_ncu_report,
};
use crate::bench::profile::record::{Profile, Subject};
use kernelgate_core::base::{Error, Result, files, units::Bytes};
use std::{fs::File, io::Read, path::Path};

const LARGEST_CSV: Bytes = Bytes(256 << 20);

/// The kind of a file that is imported.
enum Kind {
    NsysExport,
    NsysReport,
    NcuReport,
    NcuText,
}

/// `range` names the NVTX ranges that the summary of an nsys file is kept to.
pub fn profile(path: &Path, range: Option<&str>, tools: &Tools) -> Result<Profile> {
    let (kind, scope) = (kind(path)?, range.map_or(Scope::Usual, Scope::Range));
    if range.is_some() && matches!(kind, Kind::NcuReport | Kind::NcuText) {
        return Err(
            Error::usage(format!("{} is no file of nsys, so it has no ranges", path.display())).next("drop --range")
        );
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let empty = Profile::new(Subject::Export(range.map_or(name.to_string(), |range| format!("{name}, {range}"))), None);
    let of_nsys = |Summary { found, device }| Profile { nsys: Some(found), device, ..empty.clone() };
    let of_ncu = |Summary { found, device }| Profile { ncu: Some(found), device, ..empty.clone() };
    let scratch = || tempfile::tempdir().map_err(|error| Error::io("write in", &std::env::temp_dir(), error));
    // So that no tool takes it for an option.
    let absolute = std::path::absolute(path).map_err(|error| Error::io("read", path, error))?;
    match kind {
        Kind::NsysExport => nsys_export::summarise(&absolute, scope).map(of_nsys),
        Kind::NsysReport => {
            let (nsys, scratch) = (tools.find(Tool::Nsys)?, scratch()?);
            let (mut command, export) = (nsys.command(), scratch.path().join("export.sqlite"));
            let ran = nsys.run(
                command.args(["export", "--type=sqlite", "--output"]).args([&export, &absolute]),
                scratch.path(),
            )?;
            if !ran.status.success() || !export.is_file() {
                return Err(ran.failure(&format!("cannot export {}", path.display())));
            }
            nsys_export::summarise(&export, scope).map(of_nsys)
        }
        Kind::NcuReport => read_ncu_report(&tools.find(Tool::Ncu)?, &absolute, scratch()?.path()).map(of_ncu),
        Kind::NcuText => {
            let bytes = files::read(path, LARGEST_CSV)?.unwrap_or_default();
            // Only a process's or a host's name is likely to be in another encoding.
            let text = files::decode_any_text(&bytes);
            ncu_csv::summarise(&text).map(of_ncu).map_err(|error| {
                let kinds = "give a .sqlite or .nsys-rep of nsys, or a .ncu-rep of ncu or what `ncu --csv` prints";
                error.within(path.display()).next(kinds)
            })
        }
    }
}

/// By how the file starts, whatever it is called.
fn kind(path: &Path) -> Result<Kind> {
    let mut start = Vec::new();
    File::open(path)
        .and_then(|file| file.take(64).read_to_end(&mut start))
        .map_err(|it| Error::io("read", path, it))?;
    Ok(match &start[..] {
        start if start.starts_with(b"SQLite format 3\0") => Kind::NsysExport,
        start if start.starts_with(b"NVIDIA Tegra Profiler Report") => Kind::NsysReport,
        start if start.starts_with(b"NVR\0") => Kind::NcuReport,
        _ => Kind::NcuText,
    })
}
