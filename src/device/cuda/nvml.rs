//! Asking NVML about the GPU. It comes with the driver, and is loaded at run time.

use crate::device::GpuConditions;
use libloading::Library;
use std::{
    cell::LazyCell,
    ffi::{CString, c_char, c_int, c_uint},
};

const SUCCESS: c_int = 0;
const INSUFFICIENT_SIZE: c_int = 7;
const MAX_PROCESSES: usize = 256;

/// `nvmlDevice_t`, an opaque pointer that any thread may use.
type Handle = usize;
/// Room for `nvmlProcessInfo_t`, which has had 16, 24 and 32 bytes. Only the count is read.
type ProcessInfo = [u64; 4];

/// Reads a GPU's processes and throttling. NVML starts on a thread of its own, so that no test waits for it.
pub(crate) struct Monitor(LazyCell<Option<Nvml>, Box<dyn FnOnce() -> Option<Nvml>>>);

impl Monitor {
    /// `uuid` is the GPU's 32 hexadecimal digits.
    pub(crate) fn start(uuid: String) -> Self {
        let thread = std::thread::Builder::new().spawn(move || Nvml::open(&uuid));
        Self(LazyCell::new(Box::new(|| thread.ok()?.join().ok()?)))
    }

    /// `None` where NVML is missing or will not tell.
    pub(crate) fn look(&self) -> Option<GpuConditions> {
        let nvml = self.0.as_ref()?;
        Some(GpuConditions::from_nvml(nvml.processes()?, nvml.clock_reasons().unwrap_or(0)))
    }
}

/// The loaded NVML library, and its handle of one GPU.
struct Nvml {
    library: Library,
    gpu: Handle,
}

impl Nvml {
    fn open(uuid: &str) -> Option<Self> {
        type Init = unsafe extern "C" fn() -> c_int;
        type ByUuid = unsafe extern "C" fn(*const c_char, *mut Handle) -> c_int;
        let groups = [0..8, 8..12, 12..16, 16..20, 20..32].map(|range| uuid.get(range).unwrap_or_default()).join("-");
        // SAFETY: the types are those of nvml.h, and each name ends in a nul.
        unsafe {
            let starts = |library: &Library| library.get::<Init>(b"nvmlInit_v2").is_ok_and(|init| init() == SUCCESS);
            let library = super::driver::load_working("libnvidia-ml.so.1", starts).ok()?;
            let by_uuid = *library.get::<ByUuid>(b"nvmlDeviceGetHandleByUUID").ok()?;
            let gpu = ["GPU", "MIG"].into_iter().find_map(|kind| {
                let (name, mut gpu) = (CString::new(format!("{kind}-{groups}")).ok()?, 0);
                (by_uuid(name.as_ptr(), &mut gpu) == SUCCESS).then_some(gpu)
            });
            Some(Self { library, gpu: gpu? })
        }
    }

    fn processes(&self) -> Option<usize> {
        type List = unsafe extern "C" fn(Handle, *mut c_uint, *mut ProcessInfo) -> c_int;
        let (mut count, mut infos) = (MAX_PROCESSES as c_uint, [ProcessInfo::default(); MAX_PROCESSES]);
        // SAFETY: that is the function's type, and it writes at most `count` entries.
        let status = unsafe {
            let list = self.library.get::<List>(b"nvmlDeviceGetComputeRunningProcesses_v3").ok()?;
            list(self.gpu, &mut count, infos.as_mut_ptr())
        };
        matches!(status, SUCCESS | INSUFFICIENT_SIZE).then_some(count as usize)
    }

    fn clock_reasons(&self) -> Option<u64> {
        type Reasons = unsafe extern "C" fn(Handle, *mut u64) -> c_int;
        let names: [&[u8]; 2] =
            [b"nvmlDeviceGetCurrentClocksEventReasons", b"nvmlDeviceGetCurrentClocksThrottleReasons"];
        let mut mask = 0;
        // SAFETY: the function has that type under its new name and its old, and the pointer is to a live integer.
        let status =
            unsafe { names.into_iter().find_map(|name| self.library.get::<Reasons>(name).ok())?(self.gpu, &mut mask) };
        (status == SUCCESS).then_some(mask)
    }
}
