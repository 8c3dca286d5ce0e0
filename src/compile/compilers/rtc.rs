//! The C interface of NVRTC, which hipRTC copies under another prefix.

use super::{Failure, Input};
use crate::base::{Error, Result};
use libloading::Library;
use std::{
    collections::BTreeMap,
    ffi::{CStr, CString, c_char, c_int, c_void},
    path::{Path, PathBuf},
    ptr,
    sync::{Mutex, PoisonError},
};

/// An `nvrtcProgram`.
type Handle = *mut c_void;
/// A C array of C strings.
type Strings = *const *const c_char;

/// The statuses that blame the source or its flags: `INVALID_OPTION` and `COMPILATION`.
const REJECTED: [c_int; 2] = [5, 6];

/// A loaded NVRTC or hipRTC, with the prefix of its functions.
#[derive(Clone, Copy)]
pub(crate) struct Rtc {
    library: &'static Library,
    prefix: &'static str,
}

/// A compiled `nvrtcProgram`, which is destroyed when this is dropped.
pub(crate) struct Program {
    rtc: Rtc,
    handle: Handle,
}

/// Loads a library for the rest of the process's life: compilers do not survive being unloaded.
pub(crate) fn load(path: &Path) -> Result<&'static Library> {
    static LOADED: Mutex<BTreeMap<PathBuf, &'static Library>> = Mutex::new(BTreeMap::new());
    let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(library) = loaded.get(path) {
        return Ok(library);
    }
    // SAFETY: the file is a vendor's compiler library, whose initialisers ask nothing of the caller.
    let library = unsafe { Library::new(path) }.map_err(|error| {
        let detail = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
        Error::unavailable(format!("cannot load {}: {detail}", path.display()))
    })?;
    Ok(loaded.entry(path.to_owned()).or_insert(Box::leak(Box::new(library))))
}

fn c_strings<'a>(texts: impl IntoIterator<Item = &'a str>) -> Result<(Vec<CString>, Vec<*const c_char>)> {
    let owned: Result<Vec<CString>, _> = texts.into_iter().map(CString::new).collect();
    let owned = owned.map_err(|_| Error::usage("a flag, a define or a kernel's name holds a zero byte"))?;
    let pointers = owned.iter().map(|text| text.as_ptr()).collect();
    Ok((owned, pointers))
}

impl Rtc {
    pub(crate) fn new(path: &Path, prefix: &'static str) -> Result<Self> {
        Ok(Self { library: load(path)?, prefix })
    }

    /// # Safety
    /// `F` must be the type of that function.
    unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        let name = format!("{}{name}", self.prefix);
        // SAFETY: the caller vouches for the type, and the library is never unloaded.
        let found = unsafe { self.library.get::<F>(name.as_str()) };
        found.map(|function| *function).map_err(|_| Error::unavailable(format!("the compiler's library lacks {name}")))
    }

    fn check(&self, call: &str, status: c_int) -> Result<()> {
        match status {
            0 => Ok(()),
            _ => Err(Error::unavailable(format!("{}{call} failed with status {status}", self.prefix))),
        }
    }

    pub(crate) fn compile(self, input: &Input, instance: Option<&str>) -> Result<Program, Failure> {
        type Create = unsafe extern "C" fn(*mut Handle, *const c_char, *const c_char, c_int, Strings, Strings) -> c_int;
        type AddName = unsafe extern "C" fn(Handle, *const c_char) -> c_int;
        type Compile = unsafe extern "C" fn(Handle, c_int, Strings) -> c_int;
        let (_main, main) = c_strings([input.main.as_str(), "kernelgate.cu"])?;
        let (_names, names) = c_strings(input.headers.iter().map(|(name, _)| *name))?;
        let (_texts, texts) = c_strings(input.headers.iter().map(|(_, text)| *text))?;
        let (_flags, flags) = c_strings(input.flags.iter().map(String::as_str))?;
        let (_instance, instance) = c_strings(instance)?;
        let mut handle = ptr::null_mut();
        // SAFETY: the type is that of nvrtc.h; the strings outlive the call, and both arrays have the given length.
        self.check("CreateProgram", unsafe {
            let create = self.function::<Create>("CreateProgram")?;
            create(&mut handle, main[0], main[1], names.len() as c_int, texts.as_ptr(), names.as_ptr())
        })?;
        let program = Program { rtc: self, handle };
        for name in instance {
            // SAFETY: the type is that of nvrtc.h; the program is live, and copies the string.
            let status = unsafe { self.function::<AddName>("AddNameExpression")?(handle, name) };
            self.check("AddNameExpression", status)?;
        }
        // SAFETY: the type is that of nvrtc.h; the program is live, and the array has the given length.
        let status =
            unsafe { self.function::<Compile>("CompileProgram")?(handle, flags.len() as c_int, flags.as_ptr()) };
        if REJECTED.contains(&status) {
            return Err(Failure::Rejected(program.text("ProgramLog")?));
        }
        let log = || program.text("ProgramLog").unwrap_or_default();
        self.check("CompileProgram", status).map_err(|error| Error::unavailable(format!("{error}\n{}", log())))?;
        Ok(program)
    }
}

impl Program {
    /// One of the results that have a `Get…Size` and a `Get…` function.
    pub(crate) fn bytes(&self, what: &str) -> Result<Vec<u8>> {
        type GetSize = unsafe extern "C" fn(Handle, *mut usize) -> c_int;
        type Get = unsafe extern "C" fn(Handle, *mut u8) -> c_int;
        let (get_size, get, mut size) = (format!("Get{what}Size"), format!("Get{what}"), 0);
        // SAFETY: every such function has this type, and the program is live.
        self.rtc.check(&get_size, unsafe { self.rtc.function::<GetSize>(&get_size)?(self.handle, &mut size) })?;
        let mut bytes = vec![0; size + 1];
        if size > 0 {
            // SAFETY: as above, and the buffer holds the size just given, and a final zero.
            self.rtc.check(&get, unsafe { self.rtc.function::<Get>(&get)?(self.handle, bytes.as_mut_ptr()) })?;
        }
        bytes.truncate(size);
        Ok(bytes)
    }

    pub(crate) fn text(&self, what: &str) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(what)?).trim_end_matches('\0').to_owned())
    }

    /// The symbol of the instance that `compile` was given.
    pub(crate) fn symbol(&self, instance: &str) -> Result<String> {
        type Lower = unsafe extern "C" fn(Handle, *const c_char, *mut *const c_char) -> c_int;
        let (_instance, instance) = c_strings([instance])?;
        let mut symbol = c"".as_ptr();
        // SAFETY: the type is that of nvrtc.h. The result is a C string that lives as long as the program.
        unsafe {
            let status = self.rtc.function::<Lower>("GetLoweredName")?(self.handle, instance[0], &mut symbol);
            self.rtc.check("GetLoweredName", status)?;
            Ok(CStr::from_ptr(symbol).to_string_lossy().into_owned())
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the type is that of nvrtc.h, and nothing uses the handle afterwards.
        unsafe {
            if let Ok(destroy) = self.rtc.function::<unsafe extern "C" fn(*mut Handle) -> c_int>("DestroyProgram") {
                destroy(&mut self.handle);
            }
        }
    }
}
