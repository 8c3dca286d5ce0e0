//! NVTX ranges, which name stretches of time for a profiler.
//!
//! NVTX is a C header and no library. A tool names a library of its own in a variable, and that library writes its
//! functions into tables that the program hands it. This is the program's side of that, for two functions.

use libloading::Library;
use std::{
    ffi::{CString, c_char, c_int, c_uint, c_void},
    ptr,
    sync::{
        OnceLock,
        atomic::{AtomicPtr, Ordering},
    },
};

const INJECTION_VARIABLE: &str = "NVTX_INJECTION64_PATH";
/// Of `NvtxExportTableID`.
const CALLBACKS_TABLE: u32 = 1;
const VERSION_TABLE: u32 = 3;
/// The length of the table of each `NvtxCallbackModule` from 1 on: core, CUDA, OpenCL, runtime, domains and locks.
const LENGTHS: [usize; 6] = [16, 9, 15, 7, 16, 7];
/// Of `NvtxCallbackIdCore`.
const RANGE_PUSH_A: usize = 9;
const RANGE_POP: usize = 11;

/// A place that the tool writes one function pointer to.
type Slot = AtomicPtr<c_void>;

/// A tool may fail if it finds a module missing, so each has its slots, though we call only the first one's.
static SLOTS: [[Slot; 16]; 6] = [const { [const { Slot::new(ptr::null_mut()) }; 16] }; 6];

/// `NvtxExportTableCallbacks`.
#[repr(C)]
struct Callbacks {
    size: usize,
    module_table: unsafe extern "C" fn(c_uint, *mut *const *const Slot, *mut c_uint) -> c_int,
}

/// `NvtxExportTableVersionInfo`.
#[repr(C)]
struct Version {
    size: usize,
    version: u32,
    reserved: u32,
    set_tools_version: extern "C" fn(u32),
}

/// The tool's `nvtxRangePushA` and `nvtxRangePop`.
#[derive(Clone, Copy)]
struct Functions {
    push: unsafe extern "C" fn(*const c_char) -> c_int,
    pop: unsafe extern "C" fn() -> c_int,
}

/// Runs `body` in a range of this name. With no tool attached, it only runs it.
pub(crate) fn within<T>(name: &str, body: impl FnOnce() -> T) -> T {
    static FUNCTIONS: OnceLock<Option<Functions>> = OnceLock::new();
    let Some(Functions { push, pop }) = *FUNCTIONS.get_or_init(attach) else { return body() };
    let name = CString::new(name).unwrap_or_default();
    // SAFETY: the name ends in a nul, and outlives the range.
    unsafe { push(name.as_ptr()) };
    let value = body();
    // SAFETY: it closes the range that this thread opened above.
    unsafe { pop() };
    value
}

fn attach() -> Option<Functions> {
    type Initialise = unsafe extern "C" fn(extern "C" fn(u32) -> *const c_void) -> c_int;
    let path = std::env::var_os(INJECTION_VARIABLE)?;
    // SAFETY: the types are those of nvtxTypes.h, and the library is never unloaded. An empty slot reads as `None`.
    unsafe {
        let library: &Library = Box::leak(Box::new(Library::new(&path).ok()?));
        let is_attached = library.get::<Initialise>(b"InitializeInjectionNvtx2").ok()?(export_table) != 0;
        let [push, pop] = [RANGE_PUSH_A, RANGE_POP].map(|function| SLOTS[0][function].load(Ordering::Acquire));
        let push = std::mem::transmute::<*mut c_void, Option<unsafe extern "C" fn(*const c_char) -> c_int>>(push)?;
        let pop = std::mem::transmute::<*mut c_void, Option<unsafe extern "C" fn() -> c_int>>(pop)?;
        is_attached.then_some(Functions { push, pop })
    }
}

extern "C" fn export_table(table: u32) -> *const c_void {
    extern "C" fn ignore(_: u32) {}
    static CALLBACKS: Callbacks = Callbacks { size: size_of::<Callbacks>(), module_table };
    static VERSION: Version =
        Version { size: size_of::<Version>(), version: 3, reserved: 0, set_tools_version: ignore };
    match table {
        CALLBACKS_TABLE => (&raw const CALLBACKS).cast(),
        VERSION_TABLE => (&raw const VERSION).cast(),
        _ => ptr::null(),
    }
}

/// Hands out the address of each of a module's slots. The list starts and ends with a null.
unsafe extern "C" fn module_table(module: c_uint, table: *mut *const *const Slot, length: *mut c_uint) -> c_int {
    let Some((slots, own_length)) = SLOTS.iter().zip(LENGTHS).nth((module as usize).wrapping_sub(1)) else { return 0 };
    let addresses = slots[1..own_length].iter().map(ptr::from_ref);
    let addresses: Vec<_> = [ptr::null()].into_iter().chain(addresses).chain([ptr::null()]).collect();
    // SAFETY: each pointer is null, or to a place that the tool wants written.
    unsafe {
        table.as_mut().into_iter().for_each(|table| *table = addresses.clone().leak().as_ptr());
        length.as_mut().into_iter().for_each(|length| *length = own_length as c_uint);
    }
    1
}
