//! A toolkit's stubs ahead of the driver on `LD_LIBRARY_PATH`.

use crate::{
    examples::example,
    support::{Folder, expect},
};
use std::{env, process::Command};

/// A driver with no GPU. Its error says what host code in the same process gets when it loads `libcuda.so`.
const DRIVER: &str = r#"
#include <dlfcn.h>
int cuDriverGetVersion(int* version) { *version = 13000; return 0; }
int cuInit(unsigned flags) { return 100; }
int cuGetErrorString(int code, const char** text) {
    void* library = dlopen("libcuda.so", RTLD_NOW);
    *text = dlsym(library, "cuInit") == (void*)cuInit ? "all reach the driver" : "host code reaches a stub";
    return 0;
}
"#;
const STUB: &str = "int cuDriverGetVersion(int* version) { return 34; } int cuInit(unsigned flags) { return 34; }";

#[test]
fn the_worker_and_its_host_code_get_the_driver() {
    let folder = Folder::with(&[("Cargo.toml", "[package]\nname = 'user'\n[workspace]")]);
    for (place, source, names) in [
        ("driver", DRIVER, &["libcuda.so", "libcuda.so.1"][..]),
        ("stubs", STUB, &["libcuda.so", "libcuda.so.1"]),
        ("renamed", STUB, &["libcuda.so"]),
        ("lib64", STUB, &["libcuda.so.1"]),
    ] {
        folder.write(&format!("{place}/cuda.c"), source);
        let flags = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", "built", "cuda.c", "-ldl"];
        expect(Command::new("cc").args(flags).current_dir(folder.path(place)), 0, &[]);
        for name in names {
            std::os::unix::fs::symlink("built", folder.path(place).join(name)).unwrap();
        }
    }
    for ahead in ["stubs", "renamed", "lib64"] {
        let path = env::join_paths([ahead, "driver"].map(|place| folder.path(place))).unwrap();
        let mut test = Command::new(example("first-suite"));
        test.arg("check").current_dir(folder.path("")).env_clear();
        expect(test.env("KERNELGATE_DEVICE", "cuda").env("LD_LIBRARY_PATH", path), 101, &["all reach the driver"]);
    }
}
