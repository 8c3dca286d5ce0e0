//! Builds a file of CUDA or HIP source.

use super::{
    Toolkit, VendorLibrary,
    cache::Output,
    compiled_file::CompiledFile,
    compilers::{Backend, Failure, Hiprtc, Job, Nvcc, Nvrtc, Product, VendorHeaders},
    describe::Module,
    inputs::CompilerInputs,
    install::{Tool, fetch_headers, toolkit_with},
    log, parts,
    source::{Language, Options, Unit},
    toolchain::Build,
};
use crate::{
    base::{Error, Result, Target},
    code::ptx,
    plan::step::Compiler,
};
use std::sync::Arc;

impl Build<'_> {
    /// A header of a vendor library is fetched once the compiler misses it, and we start over.
    pub(crate) fn compiled(&self) -> Result<Arc<CompiledFile>> {
        let settings = &self.toolchain.settings;
        let fetched = VendorHeaders::Fetched(
            std::path::absolute(Toolkit::vendor_headers(&settings.compiler.version)).unwrap_or_default(),
        );
        let mut tried = Vec::new();
        loop {
            let error = match self.compiled_with(&fetched) {
                Ok(file) => return Ok(file),
                Err(error) => error,
            };
            let library = log::missing_header(&error.cause).and_then(|header| VendorLibrary::of_header(&header));
            let is_new = |library: &VendorLibrary| self.target.capability().is_some() && !tried.contains(library);
            let Some(library) = library.filter(is_new) else { return Err(error) };
            tried.push(library);
            if let Err(unfetched) = fetch_headers(library, settings) {
                return self
                    .compiled_with(&VendorHeaders::Empty)
                    .map_err(|error| Error { cause: format!("{}\n{}", error.cause, unfetched.cause), ..unfetched });
            }
        }
    }

    /// A header whose name a macro gives shows only when the compiler misses it. It is then added, and we start over.
    fn compiled_with(&self, vendor_headers: &VendorHeaders) -> Result<Arc<CompiledFile>> {
        let Build { toolchain, source, language, target, product, instance } = *self;
        let options = toolchain.options(source)?;
        let gather = |computed: &[String]| Unit::gather(&toolchain.root, &source.file, &options, computed);
        let (mut unit, mut computed) = (gather(&[])?, Vec::new());
        let call = source.call.as_deref();
        let links = &toolchain.links(call.map_or(&[], |call| &call.links))?;
        let backend = self.backend(&options)?;
        loop {
            let job = Job {
                unit: &unit,
                options: &options,
                language,
                target,
                product,
                instance,
                vendor_headers,
                call,
                links,
            };
            let input = backend.input(&job);
            let key = input.key(&job);
            if let Some(file) = toolchain.kept.get(&self.key(), key) {
                return Ok(file);
            }
            if let Some(outputs) = parts::compile(&*backend, &job, &input, &toolchain.cache) {
                return Ok(toolchain.kept.keep(self.key(), key, compiled_file(&job, outputs)));
            }
            let larger = |name: &String| {
                let larger = gather(&[&computed[..], std::slice::from_ref(name)].concat()).ok()?;
                (!computed.contains(name) && larger.headers.len() > unit.headers.len()).then_some(larger)
            };
            let is_nvcc = source.compiler == Compiler::Nvcc;
            let rejection = |log: &str| log::rejection(&source.file, instance, target, &unit.reveal(log), is_nvcc);
            let mut output = toolchain.cache.get_or(key, || match backend.run_on_large_stack(&job, &input) {
                Ok(output) => Ok(output),
                Err(Failure::Other(error)) => Err(error),
                Err(Failure::Rejected(log)) => match log::missing_header(&log).filter(|name| larger(name).is_some()) {
                    None => Err(rejection(&log)),
                    wants_header => Ok(Output { wants_header, log, ..Output::default() }),
                },
            })?;
            let Some(name) = output.wants_header.take() else {
                return Ok(toolchain.kept.keep(self.key(), key, compiled_file(&job, vec![output])));
            };
            unit = larger(&name).ok_or_else(|| rejection(&output.log))?;
            computed.push(name);
        }
    }

    fn backend(&self, options: &Options) -> Result<Box<dyn Backend>> {
        let (file, settings) = (&self.source.file, &self.toolchain.settings);
        Ok(match (self.target, self.source.compiler) {
            (Target::Sm { .. }, Compiler::Nvrtc) => Box::new(Nvrtc(toolkit_with(Tool::Nvrtc, settings)?)),
            (Target::Sm { .. }, Compiler::Nvcc) => {
                Box::new(Nvcc::new(toolkit_with(Tool::Nvcc, settings)?, &options.flags)?)
            }
            (amd, _) if self.language != Language::Hip => {
                return Err(Error::unavailable(format!("{file} is for the wrong architecture: {amd} takes only HIP"))
                    .next("give a portable source the extension .hip"));
            }
            (amd, _) if self.product == Product::Ptx => {
                return Err(Error::unavailable(format!("{file} has no PTX for {amd}, and the emulator runs only PTX"))
                    .next("list an NVIDIA architecture, such as sm_90, too"));
            }
            _ => Box::new(Hiprtc::find()?),
        })
    }
}

/// From the output for the whole unit, or for each of its parts. Either way, its digests are those of the whole.
fn compiled_file(job: &Job, outputs: Vec<Output>) -> CompiledFile {
    let Job { unit, options, target, product, links, .. } = *job;
    // A library that is linked in may hold device code too.
    let first = outputs.first().filter(|_| links.is_empty());
    let inputs = first.map(|output| Arc::new(CompilerInputs::new(unit, options, target, output)));
    let digest = unit.digest();
    CompiledFile::new(outputs.into_iter().map(|mut output| {
        if product != Product::MachineCode {
            output.ptx = ptx::map_files(&output.ptx, &|label| unit.reveal(&label));
        }
        let mut module = Module::new(output, target.clone(), digest, options.flags.clone());
        module.inputs = inputs.clone();
        module
    }))
}
