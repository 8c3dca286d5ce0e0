//! The compiled files that a shared worker keeps from one test for the next.
//!
//! Each test still reads its sources, and gets a kept file only for the same text. What it is spared is loading and
//! indexing the compiler's output, which grows with the file's other kernels.

use super::{compiled_file::CompiledFile, toolchain::BuildKey};
use crate::base::Digest;
use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

/// The latest result of each build, with the digest of all that it was made from.
#[derive(Default)]
pub(crate) struct KeptFiles(Mutex<ByBuild>);

type ByBuild = HashMap<BuildKey, (Digest, Arc<CompiledFile>)>;

impl KeptFiles {
    pub(super) fn get(&self, build: &BuildKey, input: Digest) -> Option<Arc<CompiledFile>> {
        self.lock().get(build).filter(|(made_from, _)| *made_from == input).map(|(_, file)| file.clone())
    }

    pub(super) fn keep(&self, build: BuildKey, input: Digest, file: CompiledFile) -> Arc<CompiledFile> {
        let file = Arc::new(file);
        self.lock().insert(build, (input, file.clone()));
        file
    }

    fn lock(&self) -> MutexGuard<'_, ByBuild> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
