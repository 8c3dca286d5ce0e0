//! Which code runs on which architecture.

use crate::{
    base::{Error, Result, Target},
    plan::Source,
};

/// What `source` is built for on a device of architecture `device`: its own target, if it names one.
pub(crate) fn effective_target(source: &Source, device: &Target) -> Result<Target> {
    match &source.target {
        None => Ok(device.clone()),
        Some(own) if runs_on(own, device) => Ok(own.clone()),
        Some(own) => Err(wrong_architecture(&source.file, own, device)),
    }
}

/// Machine code runs on later minor versions of its architecture, unless its suffix is `a`.
pub(crate) fn runs_on(code: &Target, device: &Target) -> bool {
    match (code, device.capability()) {
        (Target::Sm { capability, suffix: Some('a') }, Some(device)) => *capability == device,
        (Target::Sm { capability, .. }, Some(device)) => capability / 10 == device / 10 && *capability <= device,
        _ => code == device,
    }
}

/// PTX serves every later architecture, unless it has a suffix.
pub(crate) fn assembles_for(ptx: &Target, device: &Target) -> bool {
    match ptx {
        Target::Sm { capability, suffix: None } => Some(*capability) <= device.capability(),
        _ => runs_on(ptx, device),
    }
}

pub(crate) fn wrong_architecture(file: &str, has: impl std::fmt::Display, device: &Target) -> Error {
    Error::unavailable(format!(
        "{file} is for the wrong architecture: it is built for {has}, which {device} cannot run"
    ))
    .next(format!("build it for {device}, or test it on its own architecture"))
}
