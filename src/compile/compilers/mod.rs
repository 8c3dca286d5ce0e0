//! The compilers, behind one trait.

mod hiprtc;
mod linker;
mod nvcc;
mod nvrtc;
mod rtc;
mod stand_ins;

pub(crate) use hiprtc::Hiprtc;
pub(crate) use linker::host_library;
pub(crate) use nvcc::{Nvcc, assemble};
pub(crate) use nvrtc::Nvrtc;

use super::{
    cache::{Output, Stamp},
    source::{Language, Options, Unit},
};
use crate::{
    base::{Digest, Error, Target},
    code::ptx,
    plan::call::CallSpec,
};
use std::{
    path::{Path, PathBuf},
    thread,
};

/// What a compiler is asked to make.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub(crate) enum Product {
    MachineCode,
    /// PTX with line information, and the machine code that is made from it.
    Ptx,
    /// Those two, and a shared library through which the host function of [`Job::call`] is called.
    Library,
}

/// One run of a compiler.
pub(crate) struct Job<'a> {
    pub unit: &'a Unit,
    pub options: &'a Options,
    pub language: Language,
    pub target: &'a Target,
    pub product: Product,
    /// A C++ expression that names a kernel, which is instantiated if it is a template's.
    pub instance: Option<&'a str>,
    pub vendor_headers: &'a VendorHeaders,
    pub call: Option<&'a CallSpec>,
    /// The full paths of the call's libraries.
    pub links: &'a [PathBuf],
}

/// Where a compiler gets the headers of vendor libraries that its own toolkit lacks.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum VendorHeaders {
    /// The folder that `setup --headers` fills.
    Fetched(PathBuf),
    /// They cannot be fetched. Stand-ins serve a file that includes one and uses nothing of it.
    Empty,
}

/// Why a compiler gave no code.
pub(crate) enum Failure {
    /// The compiler refused the source, with this log.
    Rejected(String),
    Other(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

/// All that a compiler reads, but for its own headers. The cache's key is the digest of this.
#[derive(Clone)]
pub(crate) struct Input<'a> {
    pub main: String,
    pub headers: Vec<(&'a str, &'a str)>,
    pub flags: Vec<String>,
    /// The compiler's own files.
    pub stamps: Vec<Stamp>,
}

impl Input<'_> {
    pub(crate) fn key(&self, job: &Job) -> Digest {
        let headers = Digest::of_parts(self.headers.iter().flat_map(|(name, text)| [name, text]));
        let version = env!("CARGO_PKG_VERSION");
        Digest::of_json(&(version, &self.main, headers, &self.flags, &self.stamps, job.product, job.instance))
    }
}

/// Compilers recurse deeply on templates, and those that are libraries use our stack.
const STACK_BYTES: usize = 256 << 20;

/// A compiler. Its input is worked out apart from running it, so that the cache can be asked first.
pub(crate) trait Backend: Sync {
    fn input<'a>(&self, job: &Job<'a>) -> Input<'a>;
    fn run(&self, job: &Job, input: &Input) -> Result<Output, Failure>;

    /// Whether a file of very many kernels may be given to it in [parts](super::parts).
    fn takes_parts(&self) -> bool {
        false
    }

    fn run_on_large_stack(&self, job: &Job, input: &Input) -> Result<Output, Failure> {
        thread::scope(|scope| {
            match thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || self.run(job, input)) {
                Ok(compiling) => compiling.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                Err(_) => self.run(job, input),
            }
        })
    }
}

impl<'a> Job<'a> {
    /// The user's files, and the stand-ins whose names they leave free.
    fn headers(&self, stand_ins: impl IntoIterator<Item = (&'static str, &'static str)>) -> Vec<(&'a str, &'a str)> {
        let own = self.unit.headers.iter().map(|(name, text)| (name.as_str(), text.as_str()));
        let is_free = |name: &str| self.unit.headers.iter().all(|(taken, _)| taken != name);
        let free: Vec<(&str, &str)> = stand_ins.into_iter().filter(|(name, _)| is_free(name)).collect();
        own.chain(free).collect()
    }

    fn vendor_flag(&self) -> Option<String> {
        let VendorHeaders::Fetched(folder) = self.vendor_headers else { return None };
        Some(format!("-I{}", folder.display()))
    }

    fn vendor_stand_ins(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        stand_ins::vendors().filter(|_| *self.vendor_headers == VendorHeaders::Empty)
    }

    /// The unit after a prelude, and then the headers of the types that only the instance's name mentions.
    fn main(&self, prelude: &str) -> String {
        let types = [("__half", "cuda_fp16.h"), ("__nv_bfloat16", "cuda_bf16.h"), ("__nv_fp8", "cuda_fp8.h")];
        let integers = ["int8_t", "int16_t", "int32_t", "int64_t"].map(|name| (name, "stdint.h"));
        let mut main = format!("{prelude}{}", self.unit.main);
        for (name, header) in types.into_iter().chain(integers) {
            let is_nvidia = self.target.capability().is_some();
            let named = self.instance.or(self.call.map(|call| call.function.as_str()));
            if is_nvidia && named.is_some_and(|named| named.contains(name)) && !self.unit.mentions(name) {
                main += &format!("#include <{header}>\n");
            }
        }
        main
    }

    /// Compilers write each `.file` as a path from their own working folder. This restores the label.
    fn relabel(&self, ptx: &str, folder: &Path) -> String {
        // The folder may be spelled by way of a link.
        let is_folder =
            |start: &str| start.ends_with('/') && Path::new(start).canonicalize().is_ok_and(|real| real == folder);
        ptx::map_files(ptx, &|path| {
            let label = self.unit.labels().find(|label| path.strip_suffix(label).is_some_and(is_folder));
            label.map_or(path, str::to_owned)
        })
    }
}
