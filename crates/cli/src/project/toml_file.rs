//! TOML files that are edited or compared as they are written.

use kernelgate_core::base::{Error, Result, files, units::Bytes};
use std::path::Path;
use toml_edit::DocumentMut;

const MAX_FILE: Bytes = Bytes(16 << 20);

/// Reads a TOML file with its comments and layout. One that does not exist is empty.
pub fn read_toml(path: &Path) -> Result<DocumentMut> {
    let text = files::read_text(path, MAX_FILE)?.unwrap_or_default();
    text.parse().map_err(|error| Error::io("read", path, error).next("correct the file"))
}
