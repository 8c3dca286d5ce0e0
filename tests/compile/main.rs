//! The compile layer against the real compilers, which `cargo kernelgate setup --nvcc` installs.

mod arguments;
mod hashes;
mod hip;
mod kernels;
mod large_files;
mod other_toolchains;
mod real_files;
mod sources;

use kernelgate::internal::{
    Package, Settings, Toolchain,
    for_tests::{Kernel, Ptx},
};
use kernelgate_core::{
    base::{Result, Target, files},
    plan::Source,
};
use std::{path::PathBuf, sync::Arc};

const SM_90: Target = Target::sm(90);

/// A package in a temporary folder, with a cache of its own. Each call reads the files afresh.
struct Project {
    folder: tempfile::TempDir,
    settings: Settings,
}

impl Project {
    fn with(files: &[(&str, &str)]) -> Self {
        let project = Self { folder: tempfile::tempdir().unwrap(), settings: Settings::default() };
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join("my café").join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        files::write_atomic(&self.path(name), bytes.as_ref()).unwrap();
    }

    fn toolchain(&self) -> Toolchain {
        Toolchain::new(&Package::at(self.path("")), &self.settings).with_cache(self.folder.path().join("cache"))
    }

    fn build(&self, source: &Source, kernel: &str) -> Result<Arc<Kernel>> {
        self.toolchain().kernel(source, kernel, &SM_90)
    }

    fn kernel(&self, file: &str, kernel: &str) -> Arc<Kernel> {
        self.build(&source(file), kernel).unwrap_or_else(|error| panic!("{error}"))
    }

    fn ptx(&self, file: &str, kernel: &str) -> Result<Ptx> {
        self.toolchain().ptx(&source(file), kernel, &SM_90)
    }

    /// How many compilations the cache holds.
    fn compilations(&self) -> usize {
        let shards = std::fs::read_dir(self.folder.path().join("cache")).unwrap();
        shards.filter_map(|shard| std::fs::read_dir(shard.unwrap().path()).ok()).flatten().count()
    }
}

fn source(file: &str) -> Source {
    Source { file: file.to_owned(), ..Source::default() }
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, phrases: &[&str]) {
    let message = result.err().expect("it should have failed").to_string();
    phrases.iter().for_each(|phrase| assert!(message.contains(phrase), "`{phrase}` is not in:\n{message}"));
}

/// Keeps more values live than its launch bounds leave registers for.
const SPILLING: &str = "
extern \"C\" __global__ void __launch_bounds__(1024) spill(float* x, int n) {
    __shared__ float tile[100];
    tile[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    float v[150];
#pragma unroll
    for (int i = 0; i < 150; i++) v[i] = x[threadIdx.x + i * n];
#pragma unroll 1
    for (int round = 0; round < n; round++) {
#pragma unroll
        for (int i = 0; i < 150; i++) v[i] = v[i] * v[(i + 7) % 150] + tile[round];
    }
#pragma unroll
    for (int i = 0; i < 150; i++) x[threadIdx.x + i * n] = v[i];
}";
