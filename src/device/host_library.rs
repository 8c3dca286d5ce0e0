//! Loads the library of a C++ launcher into the worker, on CUDA's real runtime or on the stand-in for it.

use super::{DeviceInfo, cuda, emulator::host_thread};
use crate::{
    base::{Digest, Error, Result},
    compile::{
        Toolchain, Toolkit, VendorLibrary,
        call::{
            HostLibrary,
            signature::{self, HostParameter, NO_TENSORS},
        },
        call_entry::{self, Resolution},
        source_name,
    },
    op::{
        call::CallStep,
        host_code::{Gpu, HostCode, HostResult},
    },
    plan::{Plan, call::CallArgument},
};
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LOCAL, RTLD_NOW};
use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::{CStr, c_char, c_int, c_void},
    path::Path,
    sync::{Mutex, PoisonError},
};

type Entry = unsafe extern "C" fn(*const *mut c_void) -> *const c_char;
type Visitor = unsafe extern "C" fn(*mut Vec<HostParameter>, u8, usize, *const c_char);
type Signature = unsafe extern "C" fn(Visitor, *mut Vec<HostParameter>) -> c_int;

/// Storage that is aligned for any argument, even a struct that holds a tensor map.
#[derive(Clone, Copy)]
#[repr(C, align(128))]
struct Aligned([u8; 128]);

/// The closures that make a call. Its file is compiled and loaded, and its arguments are checked.
pub(super) fn link(
    name: &str,
    call: &CallStep,
    plan: &Plan,
    toolchain: &Toolchain,
    device: &DeviceInfo,
) -> Result<HostCode> {
    let own_target = call.source.target.as_ref().filter(|_| !device.runs_machine_code());
    let built = toolchain.host_library(call, plan, own_target.unwrap_or(&device.target))?;
    match device.runs_machine_code() {
        true => load_cuda(&built, toolchain)?,
        false => load_stand_ins(&built, toolchain)?,
    }
    let library = load_bytes(toolchain, &built.bytes, RTLD_LOCAL).map_err(|error| explained(name, error))?;
    if let Some(parameters) = parameters(library, call.arguments.len()) {
        signature::check(name, &call.arguments, plan, &parameters)?;
    }
    // SAFETY: that is its type in `compile::call_entry`, and the library is never unloaded.
    let entry =
        *unsafe { library.get::<Entry>(call_entry::CALL) }.map_err(|error| Error::unavailable(error.to_string()))?;
    let arguments = call.arguments.clone();
    let code = HostCode::new(name.to_owned(), |_| Ok(()), move |(), gpu| invoke(entry, &arguments, gpu));
    Ok(HostCode { call: Some(call.clone()), outside_files: toolchain.outside_files(&call.source), ..code })
}

fn invoke(entry: Entry, arguments: &[CallArgument], gpu: &Gpu) -> HostResult {
    let store = |argument: &CallArgument| {
        let bytes = match argument {
            CallArgument::Value(value) => value.encode(&|pointer| gpu.address(pointer)),
            CallArgument::Stream => (gpu.stream() as usize).to_le_bytes().to_vec(),
        };
        let aligned = |chunk: &[u8]| {
            let mut block = Aligned([0; _]);
            block.0[..chunk.len()].copy_from_slice(chunk);
            block
        };
        bytes.chunks(size_of::<Aligned>()).map(aligned).collect::<Vec<_>>()
    };
    let mut stored: Vec<Vec<Aligned>> = arguments.iter().map(store).collect();
    let pointers: Vec<*mut c_void> = stored.iter_mut().map(|bytes| bytes.as_mut_ptr().cast()).collect();
    // SAFETY: each pointer leads to the bytes of an argument that suits its parameter. The result is null or a C string.
    let failure = unsafe { entry(pointers.as_ptr()).as_ref().map(|text| CStr::from_ptr(text)) };
    failure.map_or(Ok(()), |failure| Err(failure.to_string_lossy().into()))
}

/// The parameters that the arguments must suit. `None` where the compiler has checked them.
fn parameters(library: &Library, arguments: usize) -> Option<Vec<HostParameter>> {
    /// # Safety
    /// `all` is the vector below, and `name` is a C string.
    unsafe extern "C" fn note(all: *mut Vec<HostParameter>, kind: u8, size: usize, name: *const c_char) {
        // SAFETY: as the caller promises.
        unsafe { (*all).push(HostParameter::described(kind, size, &CStr::from_ptr(name).to_string_lossy())) }
    }
    let mut parameters = Vec::new();
    // SAFETY: that is its type in `compile::call_entry`, and it only calls `note`.
    let resolution = unsafe { library.get::<Signature>(call_entry::SIGNATURE).ok()?(note, &mut parameters) };
    if resolution == Resolution::Callable as c_int {
        parameters.truncate(arguments);
    }
    (resolution != Resolution::Overloaded as c_int).then_some(parameters)
}

/// Loads NVIDIA's runtime, and those of its libraries that the code calls.
fn load_cuda(built: &HostLibrary, toolchain: &Toolchain) -> Result<()> {
    let calls = |start: &str| built.imports.iter().any(|name| name.starts_with(start));
    let vendors = built.imports.iter().filter_map(|name| VendorLibrary::of_function(name)?.prefix);
    let others = [("cublasLt", calls("cublasLt")), ("nvrtc", calls("nvrtc")), ("cudart", true)];
    let stems: BTreeSet<&str> =
        vendors.chain(others.iter().filter(|(_, is_called)| *is_called).map(|it| it.0)).collect();
    // Code that calls the driver itself, and finds none, is refused when it is loaded.
    let _ = load(cuda::DRIVER.as_ref(), RTLD_GLOBAL);
    for stem in stems {
        let mut copies = Toolkit::find_library(toolchain.settings(), stem).into_iter();
        // A library that the project built may know where its own are.
        if copies.all(|path| load(&path, RTLD_GLOBAL).is_err()) && built.vendor_files.is_empty() {
            return Err(Error::unavailable(format!("the launcher calls lib{stem}, which is not installed"))
                .next("install it, and put its folder on LD_LIBRARY_PATH"));
        }
    }
    Ok(())
}

/// Loads the stand-in for CUDA, and for each vendor library one that names the first function to be called.
fn load_stand_ins(built: &HostLibrary, toolchain: &Toolchain) -> Result<()> {
    if let Some(file) = &built.with_static_runtime {
        return Err(Error::unavailable(format!(
            "{file} links CUDA's runtime statically, so it cannot run on the emulator"
        ))
        .next("build it with `-cudart shared`, or in CMake with CMAKE_CUDA_RUNTIME_LIBRARY=Shared"));
    }
    super::stand_in::install(toolchain.settings())?;
    if built.imports.iter().any(|name| name.starts_with("nvrtc")) {
        let toolkit = Toolkit::find(toolchain.settings())?;
        toolkit.load_nvrtc().and_then(|()| load(&toolkit.nvrtc, RTLD_GLOBAL))?;
    }
    let called = built.imports.iter().filter_map(|name| VendorLibrary::of_function(name)?.prefix);
    let files = called.map(|prefix| format!("lib{prefix}.so")).chain(built.vendor_files.iter().cloned());
    for file in files.collect::<BTreeSet<_>>() {
        let Some(vendor) = VendorLibrary::of_file(&file) else { continue };
        let library = load_bytes(toolchain, &toolchain.missing_library(&file, vendor, &built.imports)?, RTLD_GLOBAL)?;
        // SAFETY: that is the variable's type in `compile::call_entry`, and no host code is running.
        unsafe {
            let hook = library.get::<*mut unsafe extern "C" fn(*const c_char)>("kernelgate_missing");
            **hook.map_err(|error| Error::unavailable(error.to_string()))? = host_thread::on_vendor_call;
        }
    }
    Ok(())
}

/// Loads a library once, for the rest of the process's life: the runtime keeps pointers into one that holds kernels.
fn load_bytes(toolchain: &Toolchain, bytes: &[u8], scope: c_int) -> Result<&'static Library> {
    static LOADED: Mutex<BTreeMap<Digest, &'static Library>> = Mutex::new(BTreeMap::new());
    let (mut loaded, digest) = (LOADED.lock().unwrap_or_else(PoisonError::into_inner), Digest::of(bytes));
    if let Some(library) = loaded.get(&digest) {
        return Ok(library);
    }
    // The stand-in reads the launcher's line numbers from the file.
    let library = load(&toolchain.keep_library(bytes)?, scope)?;
    Ok(loaded.entry(digest).or_insert(library))
}

fn load(path: &Path, scope: c_int) -> Result<&'static Library> {
    // SAFETY: its initialisers are NVIDIA's, or belong to the code that the op asks to run.
    let library = unsafe { Library::open(Some(path), RTLD_NOW | scope) }.map_err(|error| {
        Error::unavailable(std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string))
    })?;
    Ok(Box::leak(Box::new(library)))
}

/// The loader's refusal, in the terms of the op.
fn explained(function: &str, error: Error) -> Error {
    let Some((_, symbol)) = error.cause.split_once("undefined symbol: ") else {
        return error
            .within(format_args!("the library of `{function}` does not load"))
            .next("put the folders of the libraries that it needs on LD_LIBRARY_PATH");
    };
    let name = source_name(symbol.split(',').next().unwrap_or(symbol).trim());
    let next = match ["at::", "c10::", "torch::"].iter().any(|namespace| name.starts_with(namespace)) {
        true => NO_TENSORS,
        false if name.starts_with("__cudaRegisterLinkedBinary") => {
            "a file was compiled with -rdc=true, and its device code is not linked: link the object of `nvcc -dlink` too, \
             or set CUDA_RESOLVE_DEVICE_SYMBOLS on the library in CMake"
        }
        false => {
            "give the call the library that has it with .link(…), or its source with .adapter(\"#include \\\"…\\\"\")"
        }
    };
    Error::usage(format!("the call of `{function}` needs `{name}`, which none of its files defines")).next(next)
}
