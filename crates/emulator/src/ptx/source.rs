//! Debug information: the line of the user's source that an instruction came from, by its `.loc` directives, and the
//! name that a variable has there. Faults are reported in these terms.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use super::LoadError;
use super::cursor::Cursor;

/// Where an instruction came from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Location {
    pub ptx_line: u32,
    /// The innermost line outside CUDA's own headers. It needs PTX compiled with `-lineinfo`.
    pub source: Option<SourceLine>,
}

/// A line of a source file, named as the compiler named it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SourceLine {
    pub file: Arc<str>,
    pub line: u32,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            Some(source) => write!(f, "{}:{}", source.file, source.line),
            None => write!(f, "PTX line {}", self.ptx_line),
        }
    }
}

/// File, line and column.
type Point = [u32; 3];

/// A `.loc` after its inlined calls have been followed.
#[derive(Clone, Copy)]
struct Resolved {
    shown: Point,
    /// The file of the function into which everything was inlined.
    outermost_file: u32,
}

/// The line table of one function, built as its `.loc` directives are read.
pub(crate) struct Lines<'a> {
    files: &'a HashMap<u32, Arc<str>>,
    /// `inlined_at` names only the nearest caller, so the chain is rebuilt from earlier directives.
    seen: HashMap<Point, Resolved>,
    pub current: Option<SourceLine>,
}

impl<'a> Lines<'a> {
    pub(crate) fn new(files: &'a HashMap<u32, Arc<str>>) -> Self {
        Self { files, seen: HashMap::new(), current: None }
    }

    /// Reads what follows `.loc`.
    pub(crate) fn read(&mut self, cursor: &mut Cursor) -> Result<(), LoadError> {
        let point = |cursor: &mut Cursor| Ok([cursor.count()?, cursor.count()?, cursor.count()?]);
        let own = |point: Point| Resolved { shown: point, outermost_file: point[0] };
        let here = point(cursor)?;
        let mut resolved = own(here);
        while cursor.eat(b',')? {
            if cursor.name()? != "inlined_at" {
                // `function_name`, with a label or a section, and perhaps an offset.
                cursor.advance()?;
                cursor.offset()?;
                continue;
            }
            let call = point(cursor)?;
            resolved = self.seen.get(&call).copied().unwrap_or(own(call));
            let is_users = here[0] == resolved.outermost_file
                || !self.files.get(&here[0]).is_some_and(|path| is_toolkit_header(path));
            if is_users && here[1] != 0 {
                resolved.shown = here;
            }
        }
        self.seen.insert(here, resolved);
        // Line 0 marks code that the compiler merged or made up; the line before it is closest.
        if let [file, line @ 1..=u32::MAX, _] = resolved.shown {
            self.current = self.files.get(&file).map(|file| SourceLine { file: file.clone(), line });
        }
        Ok(())
    }
}

/// Whether a path looks like a header of CUDA, of its libraries or of Triton. A wrong "yes" only
/// moves the line shown outwards, to a caller.
pub(crate) fn is_toolkit_header(path: &str) -> bool {
    const FOLDERS: [&str; 8] =
        ["cub", "cccl", "thrust", "crt", "cooperative_groups", "nvidia", "site-packages", "dist-packages"];
    const PREFIXES: [&str; 10] = [
        "cuda_fp",
        "cuda_bf",
        "cuda_pipeline",
        "cuda_awbarrier",
        "sm_",
        "device_atomic",
        "device_functions",
        "cooperative_groups",
        "vector_functions",
        "__nv",
    ];
    let parts: Vec<&str> = path.split(['/', '\\']).collect();
    let Some((name, folders)) = parts.split_last() else {
        return false;
    };
    !name.ends_with(".cu")
        && (PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || folders.iter().any(|folder| FOLDERS.contains(folder))
            || folders.windows(2).any(|pair| matches!(pair, ["include", "cuda" | "c++"] | ["cuda", "std"])))
}

/// The last part of a mangled variable's name: `tile` for `_ZZ6kernelPfE4tile`.
pub(crate) fn source_name(mangled: &str) -> &str {
    if !mangled.starts_with("_Z") {
        return mangled;
    }
    // A name may be followed by the `E` that closes a namespace, or by `_0` to tell twins apart.
    let untwinned = mangled.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix('_');
    let stems = [Some(mangled), mangled.strip_suffix('E'), untwinned];
    stems.into_iter().flatten().find_map(counted_suffix).unwrap_or(mangled)
}

/// The end of `stem`, if it is a name preceded by its length.
fn counted_suffix(stem: &str) -> Option<&str> {
    (1..stem.len().min(256)).rev().find_map(|length| {
        let (before, name) = stem.split_at_checked(stem.len() - length)?;
        let before = before.strip_suffix(&length.to_string())?;
        let starts_a_part = before.ends_with('E') && stem.starts_with("_ZZ") || !stem.starts_with("_ZZ");
        (starts_a_part && !name.starts_with(|c: char| c.is_ascii_digit())).then_some(name)
    })
}
