//! Chooses how a source is built, and remembers the results.

use super::{
    KeptFiles, Kernel, Ptx,
    cache::Cache,
    compiled_file::CompiledFile,
    compilers::Product,
    describe::Module,
    effective_target,
    formats::fatbin,
    log, lookup,
    source::{Language, Options, Overlay, Unit, read_source, text_of},
};
use crate::{
    base::{Digest, Error, Result, Target},
    plan::Source,
    project::{
        paths::{self, Package},
        settings::Settings,
    },
    triton,
};
use std::{
    collections::HashMap,
    hash::Hash,
    path::PathBuf,
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

/// With fewer in a file, looking for an instance among them may cost a build and save none.
const MANY_INSTANCES: usize = 32;

/// A build's source, target, product and instance.
pub(super) type BuildKey = (Source, Target, Product, Option<String>);

/// Compiles a package's kernels. It reads each source once, so an edit is seen only by a new `Toolchain`.
pub struct Toolchain {
    pub(super) root: PathBuf,
    pub(super) settings: Settings,
    pub(super) cache: Cache,
    pub(crate) kept: KeptFiles,
    overlay: Option<Overlay>,
    files: Memo<BuildKey, Result<Arc<CompiledFile>>>,
    kernels: Memo<(Source, String, Target), Result<Arc<Kernel>>>,
    emulated_kernels: Memo<(Source, String, Target), Result<Arc<Kernel>>>,
    ptx: Memo<(Source, String, Target), Result<Ptx>>,
}

/// One build of one file.
#[derive(Clone, Copy)]
pub(super) struct Build<'a> {
    pub toolchain: &'a Toolchain,
    pub source: &'a Source,
    pub language: Language,
    pub target: &'a Target,
    pub product: Product,
    pub instance: Option<&'a str>,
}

impl Build<'_> {
    pub(super) fn key(&self) -> BuildKey {
        (self.source.clone(), self.target.clone(), self.product, self.instance.map(str::to_owned))
    }
}

impl Toolchain {
    pub fn new(package: &Package, settings: &Settings) -> Self {
        Self {
            root: package.root().to_owned(),
            settings: settings.clone(),
            cache: Cache { folder: paths::cache_folder().join("code") },
            kept: KeptFiles::default(),
            overlay: None,
            files: Memo::default(),
            kernels: Memo::default(),
            emulated_kernels: Memo::default(),
            ptx: Memo::default(),
        }
    }

    /// Keeps compiled code in this folder, and not in the user's cache.
    pub fn with_cache(self, folder: impl Into<PathBuf>) -> Self {
        Self { cache: Cache { folder: folder.into() }, ..self }
    }

    pub fn with_overlay(self, overlay: Option<Overlay>) -> Self {
        Self { overlay, ..self }
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The label and the real path of each of a source's files that lies outside the package.
    pub(crate) fn outside_files(&self, source: &Source) -> Vec<(String, String)> {
        let Ok(unit) = self.unit(source) else { return Vec::new() };
        unit.labels()
            .map(|label| (label.to_owned(), unit.reveal(label)))
            .filter(|(label, path)| label != path)
            .collect()
    }

    /// Saves a shared library where it can be loaded from. A temporary folder may be mounted so that nothing in it runs.
    pub(crate) fn keep_library(&self, bytes: &[u8]) -> Result<PathBuf> {
        self.cache.keep_file(bytes, "so")
    }

    /// Saves a module that host code has loaded, which is PTX, a cubin or a fatbin, so that a plan can name it.
    pub(crate) fn keep_module(&self, image: &[u8]) -> Result<Source> {
        let is_ptx = !fatbin::is_fatbin(image) && !image.starts_with(&object::elf::ELFMAG);
        let bytes = if is_ptx { image.split(|byte| *byte == 0).next().unwrap_or(image) } else { image };
        let binary = if triton::is_module(image) { triton::EXTENSION } else { "fatbin" };
        let path = self.cache.keep_file(bytes, if is_ptx { "ptx" } else { binary })?;
        Ok(Source { file: path.to_string_lossy().into_owned(), ..Source::default() })
    }

    /// The source's file and then the user's headers that it may include. Ready code has none.
    pub fn files(&self, source: &Source) -> Result<Vec<Overlay>> {
        match Language::of_source(source)? {
            Language::Cuda | Language::Hip => Ok(self.unit(source)?.into_overlays()),
            Language::Ptx | Language::Binary => Ok(Vec::new()),
        }
    }

    /// The machine code of a kernel for a device of architecture `target`.
    pub fn kernel(&self, source: &Source, kernel: &str, target: &Target) -> Result<Arc<Kernel>> {
        self.kernels.get((source.clone(), kernel.to_owned(), target.clone()), || {
            let (module, symbol) =
                self.find(source, kernel, &effective_target(source, target)?, Product::MachineCode)?;
            let inputs = module.inputs.as_ref().and_then(|inputs| inputs.digest(&symbol));
            Ok(Arc::new(Kernel { inputs, ..module.kernel(&symbol)? }))
        })
    }

    /// The machine code that the build for the emulator made, so that one compilation serves `check` and `code`.
    ///
    /// It has line information, so its image is not one to store or to time.
    pub fn emulated_kernel(&self, source: &Source, kernel: &str, target: &Target) -> Result<Arc<Kernel>> {
        if target.capability().is_none() || !matches!(Language::of_source(source)?, Language::Cuda | Language::Hip) {
            return self.kernel(source, kernel, target);
        }
        self.emulated_kernels.get((source.clone(), kernel.to_owned(), target.clone()), || {
            let (module, symbol) = self.find(source, kernel, source.target.as_ref().unwrap_or(target), Product::Ptx)?;
            Ok(Arc::new(module.kernel(&symbol)?))
        })
    }

    /// The PTX of a kernel, for the emulator. A source's own target replaces `target`.
    pub fn ptx(&self, source: &Source, kernel: &str, target: &Target) -> Result<Ptx> {
        self.ptx.get((source.clone(), kernel.to_owned(), target.clone()), || {
            let (module, symbol) = self.find(source, kernel, source.target.as_ref().unwrap_or(target), Product::Ptx)?;
            Ok(Ptx { text: module.ptx.clone(), parameters: module.ptx_parameters(&symbol), symbol })
        })
    }

    /// [`Kernel::source_digest`], with no compiler. Both leave out a header whose name only a macro gives.
    pub fn source_digest(&self, source: &Source) -> Result<Digest> {
        match Language::of_source(source)? {
            Language::Cuda | Language::Hip => Ok(self.unit(source)?.digest()),
            Language::Ptx => Ok(Digest::of(self.text(source)?.as_bytes())),
            Language::Binary => Ok(Digest::of(&self.bytes(source)?)),
        }
    }

    /// The same without comments, and with the source's definitions and flags.
    pub(crate) fn code_digest(&self, source: &Source) -> Result<Digest> {
        match Language::of_source(source)? {
            Language::Cuda | Language::Hip => {
                let Options { macros, flags, .. } = self.options(source)?;
                Ok(Digest::of_json(&(self.unit(source)?.code_digest(), macros, flags)))
            }
            Language::Ptx | Language::Binary => self.source_digest(source),
        }
    }

    pub(super) fn bytes(&self, source: &Source) -> Result<Vec<u8>> {
        read_source(&self.root, &source.file)
    }

    fn text(&self, source: &Source) -> Result<String> {
        text_of(&self.bytes(source)?, source.file.as_ref())
    }

    pub(super) fn options(&self, source: &Source) -> Result<Options> {
        Ok(Options { overlay: self.overlay.clone(), ..Options::new(&self.root, &self.settings.compiler, source)? })
    }

    pub(super) fn own_options(&self, source: &Source) -> Result<Options> {
        Options::new(&self.root, &Settings::default().compiler, source)
    }

    fn unit(&self, source: &Source) -> Result<Unit> {
        Unit::gather(&self.root, &source.file, &self.options(source)?, &[])
    }

    pub(super) fn file(
        &self,
        source: &Source,
        target: &Target,
        product: Product,
        instance: Option<&str>,
    ) -> Result<Arc<CompiledFile>> {
        let language = Language::of_source(source)?;
        let build = Build { toolchain: self, source, language, target, product, instance };
        let is_cpp = matches!(language, Language::Cuda | Language::Hip);
        self.files.get(build.key(), || if is_cpp { build.compiled() } else { build.ready() })
    }

    /// Whether the file instantiates so many kernels itself that compiling them again for each would take far too long.
    fn has_many_instances(&self, source: &Source) -> bool {
        self.text(source).is_ok_and(|text| text.split("template __global__").nth(MANY_INSTANCES).is_some())
    }

    /// One build of the file serves all its plain kernels, and its own instances if they are many. Any other name is left
    /// to the compiler, in a build of its own.
    fn find(&self, source: &Source, name: &str, target: &Target, product: Product) -> Result<(Arc<Module>, String)> {
        let is_cpp = matches!(Language::of_source(source)?, Language::Cuda | Language::Hip);
        // A file that is built for a call has the instances that its launcher uses, and all products at once.
        let (is_cpp, product) = if source.call.is_some() { (false, Product::Library) } else { (is_cpp, product) };
        let file = |instance: Option<&str>| self.file(source, target, product, instance);
        let found = match is_cpp && name.contains('<') {
            false => file(None)?.find(name)?,
            true => self.has_many_instances(source).then(|| file(None).ok()?.find(name).ok()?).flatten(),
        };
        if let Some(found) = found {
            return Ok(found);
        }
        let is_expression = !name.trim().is_empty() && !name.contains(['\n', '\r', ';', '#']);
        let refusal = match (is_cpp && is_expression).then(|| file(Some(name))) {
            Some(Ok(built)) => match built.instance()? {
                Some(found) => return Ok(found),
                None => None,
            },
            Some(Err(error)) => Some(error),
            None => None,
        };
        let templates = if is_cpp { self.unit(source)?.kernel_templates() } else { Vec::new() };
        // A macro may declare a template where no scan finds it. The compiler then objects to more than the name.
        let is_about_instance = |error: &Error| {
            let stem = name.split_once('<').and_then(|(path, _)| path.rsplit("::").next()).map(str::trim);
            stem.is_some_and(|stem| templates.contains(&format!("{stem}<…>")) || !log::blames_name(&error.cause))
        };
        match refusal {
            Some(error) if is_about_instance(&error) => Err(error),
            _ => Err(lookup::missing_kernel(&source.file, name, &file(None)?.symbols()?, templates)),
        }
    }
}

/// Makes each value once. Threads that want other keys do not wait.
struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceLock<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    fn get(&self, key: K, make: impl FnOnce() -> V) -> V {
        let cell = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        cell.get_or_init(make).clone()
    }
}
