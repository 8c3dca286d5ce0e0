//! Builds a module from code that another toolchain made: PTX, a cubin or a fatbin.

use super::{
    Toolkit,
    cache::{Output, Stamp},
    compile_error,
    compiled_file::CompiledFile,
    compilers::{Failure, Product, assemble},
    describe::Module,
    formats::{cubin::Cubin, fatbin},
    install::{Tool, toolkit_with},
    log,
    source::{Language, text_of},
    target::{assembles_for, runs_on, wrong_architecture},
    toolchain::Build,
};
use crate::{
    base::{Digest, Error, Result, Target, text},
    code::ptx,
    triton,
};
use std::{path::PathBuf, process::Command, sync::Arc};

/// What ptxas says of PTX that a later toolkit wrote, as Triton's often is.
const TOO_NEW: &str = "Unsupported .version";
/// Ready machine code does not say what compiled it.
const UNKNOWN_COMPILER: &str = "ready machine code";

impl Build<'_> {
    pub(crate) fn ready(&self) -> Result<Arc<CompiledFile>> {
        let (kept, bytes) = (&self.toolchain.kept, self.toolchain.bytes(self.source)?);
        let input = Digest::of(&bytes);
        let read = || Ok(kept.keep(self.key(), input, CompiledFile::new([self.of_bytes(bytes)?])));
        kept.get(&self.key(), input).map_or_else(read, Ok)
    }

    fn of_bytes(&self, bytes: Vec<u8>) -> Result<Module> {
        let file = &self.source.file;
        if self.language == Language::Ptx {
            let text = text_of(&bytes, file.as_ref())?;
            return self.assembled(&text, Digest::of(text.as_bytes()));
        }
        if bytes.starts_with(b"version https://git-lfs") {
            return Err(compile_error(format!("{file} is a Git LFS pointer, not the code")).next("run `git lfs pull`"));
        }
        let digest = Digest::of(&bytes);
        if !fatbin::is_fatbin(&bytes) {
            return self.as_it_is(bytes, digest);
        }
        let entries = fatbin::entries(&bytes).map_err(|error| error.within(file))?;
        let best = |is_ptx: bool, fits: &dyn Fn(&Target) -> bool| {
            entries
                .iter()
                .filter(|entry| entry.is_ptx == is_ptx && fits(&entry.target))
                .max_by_key(|entry| &entry.target)
        };
        let cubin = best(false, &|code| runs_on(code, self.target));
        let ptx = best(true, &|code| assembles_for(code, self.target));
        if let (Product::MachineCode, Some(cubin), Some(ptx), true) =
            (self.product, cubin, ptx, triton::is_module(&bytes))
        {
            let (mut module, text) = (self.as_it_is(cubin.bytes()?, digest)?, ptx.text()?);
            module.compiler = triton::compiler_of(&text).unwrap_or(UNKNOWN_COMPILER).to_owned();
            module.ptx = text.into();
            return Ok(module);
        }
        match (self.product, cubin, ptx.or(best(true, &|_| self.product == Product::Ptx))) {
            (Product::MachineCode, Some(cubin), _) => self.as_it_is(cubin.bytes().map_err(|e| e.within(file))?, digest),
            (_, _, Some(ptx)) => self.assembled(&ptx.text().map_err(|error| error.within(file))?, digest),
            (Product::Ptx, ..) => Err(self.no_ptx()),
            (Product::MachineCode | Product::Library, ..) => {
                let mut targets: Vec<&Target> = entries.iter().map(|entry| &entry.target).collect();
                targets.sort();
                targets.dedup();
                Err(wrong_architecture(file, text::list(targets, 20), self.target))
            }
        }
    }

    fn no_ptx(&self) -> Error {
        Error::unavailable(format!("{} holds no PTX, and the emulator cannot run machine code", self.source.file))
            .next("launch the kernel's source or its .ptx file, or mark the op as needing a GPU")
    }

    fn as_it_is(&self, image: Vec<u8>, digest: Digest) -> Result<Module> {
        let built_for =
            Cubin::parse(&image).map_err(|error| error.within(&self.source.file).next("build it again"))?.target();
        if self.product == Product::Ptx {
            return Err(self.no_ptx());
        }
        if !runs_on(&built_for, self.target) {
            return Err(wrong_architecture(&self.source.file, &built_for, self.target));
        }
        let output = Output { image, compiler: UNKNOWN_COMPILER.to_owned(), ..Output::default() };
        Ok(Module::new(output, built_for, digest, Vec::new()))
    }

    fn assembled(&self, text: &str, digest: Digest) -> Result<Module> {
        let file = &self.source.file;
        let written_for = ptx::target(text).ok_or_else(|| {
            compile_error(format!("{file} is not PTX: it has no .target line")).next("build it again")
        })?;
        if self.product == Product::Ptx {
            let root = format!("{}/", self.toolchain.root.display());
            let ptx = ptx::map_files(text, &|path| path.strip_prefix(&root).unwrap_or(&path).to_owned());
            return Ok(Module::new(Output { ptx, ..Output::default() }, written_for, digest, Vec::new()));
        }
        if !assembles_for(&written_for, self.target) {
            return Err(wrong_architecture(file, &written_for, self.target));
        }
        let target = if matches!(written_for, Target::Sm { suffix: Some(_), .. }) { &written_for } else { self.target };
        // The settings' flags are for C++ sources.
        let flags = self.toolchain.own_options(self.source)?.flags;
        let toolkit = toolkit_with(Tool::Ptxas, &self.toolchain.settings).map_err(|error| error.within(file))?;
        // ptxas refuses any character beyond ASCII, even in a comment.
        let ascii = || text.replace(|character: char| !character.is_ascii(), "?");
        let with = |toolkit: &Toolkit| {
            let ptxas = toolkit.ptxas.as_deref().map(Stamp::of);
            self.toolchain.cache.get_or(Digest::of_json(&(Digest::of(text.as_bytes()), target, &flags, ptxas)), || {
                assemble(toolkit, &ascii(), target, &flags).map_err(|failure| match failure {
                    Failure::Rejected(text) => {
                        log::rejection(file, None, target, &text.replace("main.ptx", file), false)
                    }
                    Failure::Other(error) => error,
                })
            })
        };
        let is_too_new = |output: &Result<Output>| output.as_ref().is_err_and(|it| it.cause.contains(TOO_NEW));
        let mut output = with(&toolkit);
        if is_too_new(&output) {
            let mut others = triton::assemblers().into_iter().map(|ptxas| with(&with_ptxas(&toolkit, ptxas)));
            let next = "raise compiler.version, or install the Triton that wrote it, whose own ptxas is then used";
            output = others.find(|output| !is_too_new(output)).unwrap_or(output.map_err(|error| error.next(next)));
        }
        Ok(Module::new(output?, target.clone(), digest, flags))
    }
}

/// A toolkit with another ptxas, and that one's version.
fn with_ptxas(toolkit: &Toolkit, ptxas: PathBuf) -> Toolkit {
    let said = Command::new(&ptxas).arg("--version").output().map(|output| output.stdout).unwrap_or_default();
    let said = String::from_utf8_lossy(&said);
    let version = said.split_once(", V").and_then(|(_, rest)| rest.split_whitespace().next()).unwrap_or("of Triton");
    Toolkit { version: version.to_owned(), ptxas: Some(ptxas), ..toolkit.clone() }
}
