//! Builds the shared library through which a worker calls a C++ launcher.
//!
//! nvcc compiles the user's file together with the C++ of [`call_entry`], once, for the host, the emulator and the GPU. The
//! result names no CUDA library, so it runs on whichever runtime the worker has loaded. What the launcher does not
//! reach, such as a `main`, is left out of it.

mod library;
pub(crate) mod signature;

use super::{
    Toolchain, VendorLibrary, call_entry, compile_error,
    compilers::{Product, host_library},
    effective_target,
    signature::{names, parameter_types, source_name},
    source::read_source,
};
use crate::{
    base::{Digest, Error, Result, Target, reads, text::list},
    op::call::CallStep,
    plan::{Plan, Source, call::is_shared_library},
};
use library::Linkage;
use signature::HostParameter;
use std::{
    collections::BTreeSet,
    path::{self, PathBuf},
    sync::Arc,
};

const MAX_LISTED: usize = 20;

/// A shared library with the interface of [`call_entry`], and what must be loaded ahead of it.
#[derive(Debug)]
pub(crate) struct HostLibrary {
    pub bytes: Arc<[u8]>,
    /// The symbols that it and the user's libraries need.
    pub imports: Vec<String>,
    /// The files of vendor libraries that the user's libraries name.
    pub vendor_files: Vec<String>,
    /// One of the user's libraries that holds its own copy of the CUDA runtime.
    pub with_static_runtime: Option<String>,
}

impl Toolchain {
    /// The library for a call on a device of architecture `target`.
    pub(crate) fn host_library(&self, call: &CallStep, plan: &Plan, target: &Target) -> Result<HostLibrary> {
        let (source, spec) = (&call.source, call.source.call.clone().unwrap_or_default());
        let mut linked = spec.links.clone();
        let bytes = if is_shared_library(&source.file) {
            linked.insert(0, source.file.clone());
            self.for_symbol(call, plan, &linked)?
        } else {
            self.file(source, &effective_target(source, target)?, Product::Library, None)?.library()
        };
        let imports = Linkage::read(&source.file, &bytes)?.imports;
        let mut library = HostLibrary { bytes, imports, vendor_files: Vec::new(), with_static_runtime: None };
        for file in linked.into_iter().filter(|file| is_shared_library(file)) {
            let linkage = self.linkage(&file)?;
            library.imports.extend(linkage.imports);
            library.vendor_files.extend(linkage.vendor_files);
            library.with_static_runtime = library.with_static_runtime.or(linkage.has_static_runtime.then_some(file));
        }
        Ok(library)
    }

    /// Identifies the code behind a call, with no compiler: its function, files, flags and libraries.
    pub(crate) fn call_digest(&self, source: &Source) -> Result<Digest> {
        let spec = source.call.clone().unwrap_or_default();
        let library = |file: &String| Ok(Digest::of(&read_source(&self.root, file)?));
        let own = if is_shared_library(&source.file) { library(&source.file) } else { self.code_digest(source) };
        let libraries = spec.links.iter().map(library).collect::<Result<Vec<_>>>()?;
        Ok(Digest::of_json(&(own?, libraries, spec.function, &source.target, &self.settings.compiler.version)))
    }

    /// Whether the build of a call's own file holds this kernel. Otherwise it comes from a library.
    pub(crate) fn builds_kernel(&self, source: &Source, symbol: &str, target: &Target) -> bool {
        !is_shared_library(&source.file) && self.kernel(source, symbol, target).is_ok()
    }

    /// A library of this soname whose functions only report that they were called, in place of a vendor's.
    pub(crate) fn missing_library(&self, soname: &str, vendor: VendorLibrary, imports: &[String]) -> Result<Arc<[u8]>> {
        let is_its = |name: &&String| VendorLibrary::of_function(name) == Some(vendor);
        let names: BTreeSet<String> = imports.iter().filter(is_its).cloned().collect();
        // NVIDIA gives each symbol the soname for its version.
        let flags = [format!("-Wl,-soname,{soname},--default-symver")];
        host_library(&self.cache, &call_entry::for_missing(&Vec::from_iter(names)), &[], &flags)
    }

    /// Calls a function of a library that the project built. Its mangled name, if it has one, is its signature.
    fn for_symbol(&self, call: &CallStep, plan: &Plan, linked: &[String]) -> Result<Arc<[u8]>> {
        let (file, spec) = (&call.source.file, call.source.call.clone().unwrap_or_default());
        if !spec.adapter.is_empty() {
            return Err(Error::usage(format!(
                "the call of `{}` has an adapter, and {file} is no source",
                spec.function
            ))
            .next(format!("call its header, with .link(\"{file}\")")));
        }
        let (exports, function) = (self.linkage(file)?.exports, &spec.function);
        let stem = function.split('<').next().and_then(|path| path.rsplit("::").next()).unwrap_or(function).trim();
        let named = exports.iter().filter(|symbol| symbol.contains(stem) && names(function, symbol));
        let checked = |symbol: &String| match parameter_types(symbol) {
            Some(types) => {
                let parameters: Vec<_> = types.iter().cloned().map(HostParameter::named).collect();
                signature::check(function, &call.arguments, plan, &parameters).map(|()| (symbol.clone(), types))
            }
            None => Ok((symbol.clone(), Vec::new())),
        };
        let (fitting, others): (Vec<_>, Vec<_>) = named.map(checked).partition(Result::is_ok);
        if fitting.len() > 1 {
            let symbols = list(fitting.iter().flatten().map(|(symbol, _)| symbol), MAX_LISTED);
            return Err(compile_error(format!("the arguments suit several overloads of `{function}`: {symbols}"))
                .next(format!("name the one you mean by its symbol, or call its header with .link(\"{file}\")")));
        }
        let (symbol, types) = fitting.into_iter().chain(others).next().unwrap_or_else(|| {
            let mut existing: Vec<_> = exports.iter().map(|symbol| source_name(symbol)).collect();
            existing.retain(|name| !name.starts_with(['_', '.']) && !name.starts_with("std::"));
            Err(compile_error(format!("{file} exports no `{function}`; it has: {}", list(existing, MAX_LISTED)))
                .next("call one of those, or give the function default visibility"))
        })?;
        let by_reference: Vec<bool> = types.iter().map(|declared| declared.ends_with('&')).collect();
        let text = call_entry::for_symbol(&symbol, &call.arguments, &by_reference);
        host_library(&self.cache, &text, &self.links(linked)?, &[])
    }

    fn linkage(&self, file: &str) -> Result<Linkage> {
        let path = self.links(&[file.to_owned()])?.remove(0);
        Linkage::read(file, &std::fs::read(&path).map_err(|error| Error::io("read", &path, error))?)
    }

    /// The full paths of files to link, which must exist.
    pub(super) fn links(&self, files: &[String]) -> Result<Vec<PathBuf>> {
        let path = |file: &String| {
            let path = path::absolute(self.root.join(file)).unwrap_or_default();
            reads::note(&path);
            path.is_file().then(|| path.clone()).ok_or_else(|| {
                compile_error(format!("the library {} does not exist", path.display()))
                    .next("build it ahead of the tests, or correct the path, which starts from the package's folder")
            })
        };
        files.iter().map(path).collect()
    }
}
