//! Array files against other programs' files. Each test is listed as ignored where what it needs is missing.
//!
//! - `public_files` needs a folder of files with an `expected.json`: `KERNELGATE_TEST_FORMATS`, or `../shared/formats`.
//! - `numpy_and_safetensors` needs `KERNELGATE_TEST_PYTHON`, a Python with numpy, ml_dtypes and safetensors.

use kernelgate_core::plan::{Array, ElementType, arrays};
use libtest_mimic::{Arguments, Trial};
use serde_json::Value;
use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

fn main() -> ExitCode {
    let root = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let formats = env::var_os("KERNELGATE_TEST_FORMATS").map(PathBuf::from);
    let formats = formats.or_else(|| Some(root.join("../shared/formats")).filter(|folder| folder.is_dir()));
    let python = env::var_os("KERNELGATE_TEST_PYTHON").map(PathBuf::from);
    let script = root.join("tests/array_interop/peer.py");
    let trials = vec![
        needing("public_files", formats, reads_as_expected),
        needing("numpy_and_safetensors", python, move |python| agrees_with_python(python, &script)),
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn needing(name: &str, path: Option<PathBuf>, test: impl FnOnce(&Path) + Send + 'static) -> Trial {
    let is_missing = path.is_none();
    let run =
        move || path.map(|path| test(&path)).ok_or("not run: see tests/array_interop/main.rs for its needs".into());
    Trial::test(name, run).with_ignored_flag(is_missing)
}

/// Each file and key that the folder's `expected.json` lists, with what it says of the array.
fn listed(folder: &Path) -> Vec<(PathBuf, Option<String>, Value)> {
    let files: Value = serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
    let mut arrays = Vec::new();
    for (name, entry) in files.as_object().unwrap() {
        if entry["dtype"].is_string() {
            arrays.push((folder.join(name), None, entry.clone()));
        } else {
            let keyed = entry.as_object().unwrap().iter();
            arrays.extend(keyed.map(|(key, entry)| (folder.join(name), Some(key.clone()), entry.clone())));
        }
    }
    assert!(!arrays.is_empty());
    arrays
}

fn numbers(value: &Value) -> Vec<f64> {
    match value {
        Value::Array(items) => items.iter().flat_map(numbers).collect(),
        Value::Bool(truth) => vec![f64::from(*truth)],
        number => vec![number.as_f64().unwrap()],
    }
}

fn numpy_name(element: ElementType) -> String {
    let bits = 8 * element.size();
    match element {
        ElementType::Bf16 => "bfloat16".to_owned(),
        ElementType::F8e4m3 => "float8_e4m3fn".to_owned(),
        ElementType::F8e5m2 => "float8_e5m2".to_owned(),
        _ if element.parts() == 2 => format!("complex{bits}"),
        _ if element.float_format().is_some() => format!("float{bits}"),
        _ if element.is_signed_integer() => format!("int{bits}"),
        _ => format!("uint{bits}"),
    }
}

fn reads_as_expected(folder: &Path) {
    for (path, key, entry) in listed(folder) {
        let (read, dtype) = (arrays::read(&path, key.as_deref()), entry["dtype"].as_str().unwrap());
        if entry["numeric"] == false {
            assert!(read.unwrap_err().cause.contains(dtype), "{path:?} {key:?}");
            continue;
        }
        let array = read.unwrap();
        let first: Vec<f64> = array.values().into_iter().take(24 * array.element.parts()).collect();
        let got = (numpy_name(array.element), Value::from(array.dims), first);
        let want = (dtype.replace("bool", "uint8"), entry["shape"].clone(), numbers(&entry["row_major_first_24"]));
        assert_eq!(got, want, "{path:?} {key:?}");
    }
}

/// Python writes files; each array is read and written back in every format; Python checks those.
fn agrees_with_python(python: &Path, script: &Path) {
    let folder = tempfile::tempdir().unwrap();
    let run = |step| assert!(Command::new(python).arg(script).arg(step).arg(folder.path()).status().unwrap().success());
    run("write");
    reads_as_expected(folder.path());
    for (path, key, entry) in listed(folder.path()) {
        let array: Array = arrays::read(&path, key.as_deref()).unwrap();
        for extension in ["npy", "npz", "safetensors"] {
            let copy = folder.path().join(format!("copy-{}.{extension}", entry["number"]));
            arrays::write(&copy, &[("copy", &array)]).unwrap();
        }
    }
    run("check");
}
