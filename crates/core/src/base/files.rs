//! Reads text in any common encoding, and writes files so that a crash never leaves half of one.

use super::{Error, Result, units::Bytes};
use encoding_rs::{Encoding, UTF_8, mem::decode_latin1};
use std::{
    fs::{self, File},
    io::{Read, Write},
    path::Path,
    sync::atomic::{AtomicU64, Ordering},
};

/// Reads a file of at most `limit` bytes. `None` when it does not exist.
pub fn read(path: &Path, limit: Bytes) -> Result<Option<Vec<u8>>> {
    let failed = |error| Error::io("read", path, error);
    let file = match File::open(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        other => other.map_err(failed)?,
    };
    let mut bytes = Vec::new();
    let size = file.metadata().map_err(failed)?.len();
    if size <= limit.0 {
        bytes.try_reserve_exact(size as usize).map_err(|error| Error::io("read", path, error))?;
        file.take(limit.0 + 1).read_to_end(&mut bytes).map_err(failed)?;
    }
    if size.max(bytes.len() as u64) > limit.0 {
        return Err(Error::io("read", path, format!("it is larger than the limit of {limit}")));
    }
    Ok(Some(bytes))
}

/// Like [`read`], for text: see [`decode_text`].
pub fn read_text(path: &Path, limit: Bytes) -> Result<Option<String>> {
    let decode = |bytes: Vec<u8>| {
        decode_text(&bytes).ok_or_else(|| Error::io("read", path, "it is not UTF-8 text").next("save it as UTF-8"))
    };
    read(path, limit)?.map(decode).transpose()
}

/// UTF-8, or UTF-16 with a byte-order mark. The mark is dropped and every line end becomes `\n`.
pub fn decode_text(bytes: &[u8]) -> Option<String> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    // Binary files come here too, and replacing their bad bytes is slow.
    let text = match encoding == UTF_8 {
        // The standard library is optimised in every build, and encoding_rs is not.
        true => std::str::from_utf8(&bytes[mark..]).ok()?.into(),
        false => encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..])?,
    };
    Some(with_unix_line_ends(text.into_owned()))
}

/// Like [`decode_text`], for text that is worth reading whatever its encoding. Bytes that are neither UTF-8 nor UTF-16
/// are read as Latin-1, in which any bytes are valid.
pub fn decode_any_text(bytes: &[u8]) -> String {
    decode_text(bytes).unwrap_or_else(|| with_unix_line_ends(decode_latin1(bytes).into_owned()))
}

/// Whether text that starts with these bytes is UTF-16. It serves files that are read or extended in pieces.
pub fn is_utf16(start: &[u8]) -> bool {
    Encoding::for_bom(start).is_some_and(|(encoding, _)| encoding != UTF_8)
}

/// Splits UTF-8 into its byte-order mark, which may be empty, and the rest.
pub fn split_mark(bytes: &[u8]) -> (&[u8], &[u8]) {
    bytes.split_at(Encoding::for_bom(bytes).filter(|(encoding, _)| *encoding == UTF_8).map_or(0, |(_, len)| len))
}

fn with_unix_line_ends(text: String) -> String {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text }
}

/// Replaces `path` in one step, making its folders. A reader sees the old file or the new, never a part.
pub fn write_atomic(path: &Path, bytes: &[u8]) -> Result<()> {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let folder = create_parent(path)?;
    let unique = NEXT.fetch_add(1, Ordering::Relaxed);
    let temporary = folder.join(format!(".kernelgate-{}-{unique}.tmp", std::process::id()));
    let written = File::create(&temporary)
        .and_then(|mut file| file.write_all(bytes).and_then(|()| file.sync_data()))
        .and_then(|()| fs::rename(&temporary, path));
    written.map_err(|error| {
        let _ = fs::remove_file(&temporary);
        Error::io("write", path, error)
    })
}

/// Removes a file if it exists.
pub fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => Err(Error::io("remove", path, error)),
        _ => Ok(()),
    }
}

/// Makes the folder that `path` lies in, and returns it.
pub fn create_parent(path: &Path) -> Result<&Path> {
    let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(folder).map_err(|error| Error::io("create", folder, error))?;
    Ok(folder)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_reads_the_same_however_it_was_saved() {
        let utf16: Vec<u8> = "\u{feff}é\r\nb".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in ["é\nb".as_bytes(), "\u{feff}é\r\nb".as_bytes(), "é\rb".as_bytes(), &utf16] {
            assert_eq!(decode_text(saved).as_deref(), Some("é\nb"));
        }
        assert_eq!(decode_text(b"\xFE\xFF\0a").as_deref(), Some("a"));
        assert!(is_utf16(&utf16) && !is_utf16("\u{feff}a".as_bytes()));
        assert_eq!((split_mark("\u{feff}a".as_bytes()).1, split_mark(&utf16).1), (&b"a"[..], &utf16[..]));
        assert_eq!(decode_text(b"caf\xe9"), None);
        assert_eq!(decode_any_text(b"caf\xe9\r\n"), "café\n");
    }

    #[test]
    fn a_file_over_its_limit_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a/b");
        assert_eq!(read(&path, Bytes(3)), Ok(None));
        write_atomic(&path, b"four").unwrap();
        assert_eq!(read(&path, Bytes(4)), Ok(Some(b"four".to_vec())));
        assert!(read(&path, Bytes(3)).unwrap_err().cause.contains("limit of 3 B"));
    }
}
