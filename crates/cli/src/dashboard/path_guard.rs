//! Keeps the dashboard to its folders. A checkout or a downloaded artifact can hold a symbolic link to any file.

use kernelgate_core::base::{Error, Result};
use std::{fs, path::Path};

/// Refuses `path` if it, or a link anywhere under it, leads out of `folder`. What does not exist passes.
pub fn check(folder: &Path, path: &Path) -> Result<()> {
    let Ok(folder) = folder.canonicalize() else { return Ok(()) };
    let (mut waiting, mut listed) = (vec![path.to_owned()], Vec::new());
    while let Some(path) = waiting.pop() {
        let Ok(real) = path.canonicalize() else { continue };
        if !real.starts_with(&folder) {
            return Err(Error::usage(format!("{} leads out of {}", path.display(), folder.display()))
                .next("the dashboard follows no link out of its folders: put a copy in the link's place"));
        }
        if real.is_dir() && !listed.contains(&real) {
            let entries = fs::read_dir(&path).into_iter().flatten().flatten();
            let may_lead_on = |entry: &fs::DirEntry| !entry.file_type().is_ok_and(|kind| kind.is_file());
            waiting.extend(entries.filter(may_lead_on).map(|entry| entry.path()));
            listed.push(real);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::symlink;

    #[test]
    fn links_pass_while_they_stay_inside() {
        let scratch = tempfile::tempdir().unwrap();
        let path = |name: &str| scratch.path().join(name);
        fs::create_dir_all(path("own/a/b")).unwrap();
        fs::write(path("own-too"), "").unwrap();
        symlink(path("own"), path("alias")).unwrap();
        symlink(path("own/a"), path("own/a/b/loop")).unwrap();
        assert_eq!(check(&path("alias"), &path("alias/a")), Ok(()));
        assert!(check(&path("own"), &path("own/../own-too")).is_err());
        symlink(path("own-too"), path("own/a/b/log")).unwrap();
        assert!(check(&path("own"), &path("own/a")).unwrap_err().cause.contains("b/log leads out of"));
    }
}
