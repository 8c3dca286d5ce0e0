//! File names made from names that users chose, which must be valid and distinct on every file system.

use super::Digest;

/// The longest part of a file's name. Two such parts and the endings fit every file system's limit.
const MAX_PART_BYTES: usize = 64;

/// A name that every file system keeps apart from the others. One that needs changing gets its digest appended.
pub fn portable(name: &str) -> String {
    let keep = |c: char| if c.is_ascii_alphanumeric() || "_-=,".contains(c) { c.to_ascii_lowercase() } else { '_' };
    let plain: String = name.chars().map(keep).collect();
    // Windows reserves its devices' names, and both `cargo insta` and most `.gitignore` files skip `target`.
    let reserved = matches!(name, "" | "target" | "con" | "prn" | "aux" | "nul")
        || matches!(name.as_bytes(), [b'c', b'o', b'm', b'0'..=b'9'] | [b'l', b'p', b't', b'0'..=b'9']);
    if plain == name && name.len() <= MAX_PART_BYTES && !reserved {
        return plain;
    }
    let digest = Digest::of(name.as_bytes()).short();
    format!("{}+{digest}", &plain[..plain.len().min(MAX_PART_BYTES - digest.len() - 1)])
}
