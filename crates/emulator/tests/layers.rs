//! Each module of `src/` and of `src/exec/` uses only those before it.

use std::fs;
use std::path::Path;

const LAYERS: &str = "lanes machine ptx fault arith program lower module race memory launch exec device";
const EXEC_LAYERS: &str = "state memory sync matrix printf call schedule";

/// The code of a module, whether it is a file or a folder, without its comments.
fn code(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| code(&entry.unwrap().path())).collect(),
        Err(_) => {
            let text = fs::read_to_string(path.with_extension("rs")).unwrap();
            text.lines().filter(|line| !line.trim_start().starts_with("//")).collect()
        }
    }
}

/// Checks a folder whose modules reach one another through paths that start with `prefix`.
fn check(folder: &str, prefix: &str, layers: &str) {
    let folder = Path::new(&std::env::var("CARGO_MANIFEST_DIR").unwrap()).join(folder);
    let layers: Vec<_> = layers.split(' ').collect();
    assert_eq!(fs::read_dir(&folder).unwrap().count(), layers.len() + 1, "a module is not among {layers:?}");
    for (position, layer) in layers.iter().enumerate() {
        for path in code(&folder.join(layer)).split(prefix).skip(1) {
            let used = path.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
            assert!(layers[..=position].contains(&used), "`{layer}` uses `{prefix}{used}`, which is not before it");
        }
    }
}

#[test]
fn dependencies_point_one_way() {
    check("src", "crate::", LAYERS);
    check("src/exec", "crate::exec::", EXEC_LAYERS);
}
