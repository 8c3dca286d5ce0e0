//! Machine code and large outputs: compressed, named by digest, and verified whenever they are read.
//!
//! They are held inside a pending file, and `accept` moves them to files of their own. `cargo insta accept` knows nothing
//! of that, so an accepted file may still carry them.

use super::{Document, Record, Store, document::corrupt};
use crate::base::{Digest, Error, ErrorKind, Result, files, units::Bytes};
use base64::{Engine, engine::general_purpose::STANDARD};
use miniz_oxide::{deflate::compress_to_vec_zlib, inflate::decompress_to_vec_zlib_with_limit};
use serde::{Deserialize, Serialize};
use std::{fmt, path::PathBuf};

/// The limit on one attachment, before compression.
const MAX_SIZE: Bytes = Bytes(256 << 20);
const ENDING: &str = ".zlib";

/// The folder under `golden/` that an attachment lies in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum AttachmentFolder {
    Code,
    Data,
}

/// The folder and the digest that name one attachment.
pub(super) type Attachment = (AttachmentFolder, Digest);

/// A zlib stream, stored in text as base 64.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(super) struct Packed(Vec<u8>);

impl Packed {
    pub(crate) fn new(bytes: &[u8]) -> Self {
        Self(compress_to_vec_zlib(bytes, 6))
    }

    /// `None` unless the stream holds the bytes with this digest.
    pub(crate) fn unpack(&self, digest: &Digest) -> Option<Vec<u8>> {
        decompress_to_vec_zlib_with_limit(&self.0, MAX_SIZE.0 as usize)
            .ok()
            .filter(|bytes| Digest::of(bytes) == *digest)
    }
}

impl fmt::Debug for Packed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Packed({})", Bytes(self.0.len() as u64))
    }
}

impl From<Packed> for String {
    fn from(packed: Packed) -> Self {
        STANDARD.encode(packed.0)
    }
}

impl TryFrom<String> for Packed {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        STANDARD.decode(text).map(Self)
    }
}

impl Store {
    pub(super) fn attachment_path(&self, folder: AttachmentFolder, digest: &Digest) -> PathBuf {
        let folder = match folder {
            AttachmentFolder::Code => "code",
            AttachmentFolder::Data => "data",
        };
        self.folder.join(folder).join(format!("{digest}{ENDING}"))
    }

    /// The attachments that have files of their own.
    pub(super) fn attachment_files(&self) -> Result<Vec<Attachment>> {
        let identify = |path: &PathBuf| {
            let digest = Digest::try_from(path.file_stem()?.to_str()?.to_owned()).ok()?;
            let folder = [AttachmentFolder::Code, AttachmentFolder::Data]
                .into_iter()
                .find(|s| self.attachment_path(*s, &digest) == *path)?;
            Some((folder, digest))
        };
        Ok(self.files(ENDING)?.iter().filter_map(identify).collect())
    }

    /// An attachment's bytes, from its own file or else from an accepted file that carries it.
    pub(super) fn attachment(&self, folder: AttachmentFolder, digest: &Digest) -> Result<Vec<u8>> {
        let path = self.attachment_path(folder, digest);
        let own_file = files::read(&path, MAX_SIZE)?.map(Packed);
        if let Some(bytes) = own_file.as_ref().and_then(|packed| packed.unpack(digest)) {
            return Ok(bytes);
        }
        let carried = |path: &PathBuf| Document::read(path).ok()??.attached.get(digest)?.unpack(digest);
        if let Some(bytes) = self.files(".snap")?.iter().find_map(carried) {
            return Ok(bytes);
        }
        let (what, owner) = match folder {
            AttachmentFolder::Code => ("machine code", "baseline"),
            AttachmentFolder::Data => ("output", "golden"),
        };
        let state = if own_file.is_some() { "is corrupt" } else { "is missing" };
        Err(Error::new(ErrorKind::Stored, format!("{}, the {what} of a {owner}, {state}", path.display())).next(
            format!(
                "restore it from version control, which must keep it as binary; or delete the {owner} and run its test"
            ),
        ))
    }

    /// Gives a golden the outputs that it only names.
    pub(super) fn load_outputs(&self, document: &mut Document) -> Result<()> {
        let Document { record: Record::Golden(golden), attached, .. } = document else { return Ok(()) };
        golden.attach(|digest| match attached.get(digest).and_then(|packed| packed.unpack(digest)) {
            Some(bytes) => Ok(bytes),
            None => self.attachment(AttachmentFolder::Data, digest),
        })
    }

    /// Moves what a document carries into files of its own. `path` is where the document was read.
    pub(super) fn write_attachments(&self, document: &mut Document, path: &std::path::Path) -> Result<()> {
        let named = document.record.attachments();
        for (folder, digest) in &named {
            match document.attached.get(digest) {
                Some(packed) if packed.unpack(digest).is_some() => {}
                Some(_) => return Err(corrupt(path, "the data attached to it is damaged")),
                None => drop(self.attachment(*folder, digest)?),
            }
        }
        for (folder, digest) in &named {
            let path = self.attachment_path(*folder, digest);
            // Another version may compress differently, which must not show as a change.
            let intact = files::read(&path, MAX_SIZE)?.is_some_and(|bytes| Packed(bytes).unpack(digest).is_some());
            if let Some(packed) = document.attached.remove(digest).filter(|_| !intact) {
                files::write_atomic(&path, &packed.0)?;
            }
        }
        document.attached.clear();
        Ok(())
    }
}
