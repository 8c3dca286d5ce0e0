//! The thread that a host step runs on, with no GPU.
//!
//! A launcher that meets an error often calls `exit`, and one that needs a vendor library cannot go on. On a thread of
//! its own it can be left where it stands, while the worker reports the fault that led there.

use crate::{
    base::{Error, ErrorKind, Result, watchdog},
    compile::VendorLibrary,
    device::{
        host_step::{MIN_SETUP_LIMIT, caught, timed_out},
        jit,
    },
    op::host_code::{Gpu, HostCode, HostOutputs},
};
use std::{
    ffi::{CStr, c_char, c_int, c_void},
    sync::{
        Mutex, Once, PoisonError, TryLockError,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, Receiver, RecvTimeoutError, Sender},
    },
    thread,
    time::{Duration, Instant},
};

/// More than a main thread has, which is where such code is used to running.
const STACK_BYTES: usize = 64 << 20;
const POLL: Duration = Duration::from_millis(20);
/// The time limit is for the host's own work. With the emulator's, a step may take this many times as long.
const EMULATION_FACTOR: u32 = 20;

/// Where the host code that is running now reports its end.
static RUNNING: Mutex<Option<Sender<Result<HostOutputs>>>> = Mutex::new(None);
/// Host code that failed half way may have left anything behind, so the worker is given up with it.
static IS_LOST: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    fn atexit(handler: extern "C" fn()) -> c_int;
    fn fflush(stream: *mut c_void) -> c_int;
}

pub(super) fn is_lost() -> bool {
    IS_LOST.load(Ordering::SeqCst)
}

/// Whether the stand-in is answering a call, which is where kernels run.
fn is_emulating() -> bool {
    kernelgate_driver::installed().is_some_and(|driver| matches!(driver.try_lock(), Err(TryLockError::WouldBlock)))
}

/// A host step that has been set up. Its state is dropped with this.
pub(super) struct HostThread {
    /// The step, as messages name it.
    pub title: String,
    /// Each message asks for one call, and hanging up asks for the state to be dropped.
    calls: Option<Sender<()>>,
    ends: (Sender<Result<HostOutputs>>, Receiver<Result<HostOutputs>>),
}

impl HostThread {
    /// Runs the setup, on buffers with these addresses.
    pub(super) fn start(code: &HostCode, stream: u64, addresses: Vec<u64>, limit: Duration) -> Result<Self> {
        static ON_EXIT: Once = Once::new();
        // SAFETY: that is its type in stdlib.h.
        ON_EXIT.call_once(|| _ = unsafe { atexit(on_exit) });
        let (title, setup_title) = (format!("the host code `{}`", code.name), format!("the setup of `{}`", code.name));
        let ((calls, requests), ends) = (mpsc::channel(), mpsc::channel());
        let (setup, ended, titles) = (code.setup.clone(), ends.0.clone(), (title.clone(), setup_title.clone()));
        let serve = move || {
            let gpu = Gpu::new(0, stream as *mut c_void, addresses);
            let mut step = match caught(&titles.1, || setup(&gpu)) {
                Ok(step) => step,
                Err(error) => return drop(ended.send(Err(error))),
            };
            _ = ended.send(Ok(gpu.take_outputs()));
            for () in requests {
                _ = ended.send(caught(&titles.0, || step(&gpu)).map(|()| gpu.take_outputs()));
            }
            if is_lost() {
                return std::mem::forget(step);
            }
            let dropped = caught("dropping its state", || {
                drop(step);
                Ok(HostOutputs::default())
            });
            _ = ended.send(dropped);
        };
        let mut thread = Self { title, calls: None, ends };
        thread.wait(&setup_title, limit.max(MIN_SETUP_LIMIT), &|| None, || {
            thread::Builder::new().stack_size(STACK_BYTES).spawn(serve).is_ok()
        })?;
        thread.calls = Some(calls);
        Ok(thread)
    }

    /// Calls the step once.
    pub(super) fn call(&self, limit: Duration) -> Result<HostOutputs> {
        self.call_unless(limit, &|| None)
    }

    /// [`call`](Self::call), asking `give_up` now and then for a reason to stop waiting.
    pub(super) fn call_unless(&self, limit: Duration, give_up: &dyn Fn() -> Option<Error>) -> Result<HostOutputs> {
        self.wait(&self.title, limit, give_up, || self.calls.as_ref().is_some_and(|calls| calls.send(()).is_ok()))
    }

    /// Waits for the thread to end what `start` has asked of it.
    fn wait(
        &self,
        title: &str,
        limit: Duration,
        give_up: &dyn Fn() -> Option<Error>,
        start: impl FnOnce() -> bool,
    ) -> Result<HostOutputs> {
        let running = || RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
        *running() = Some(self.ends.0.clone());
        let (began, mut on_host) = (Instant::now(), Duration::ZERO);
        let ended = match start() {
            true => loop {
                match self.ends.1.recv_timeout(POLL) {
                    Ok(ended) => break ended,
                    Err(RecvTimeoutError::Timeout) if is_emulating() || jit::is_compiling() => {}
                    Err(_) => on_host += POLL,
                }
                if let Some(error) = give_up() {
                    break Err(error);
                }
                if on_host > limit || began.elapsed() > limit.saturating_mul(EMULATION_FACTOR) {
                    break Err(watchdog::located(timed_out(title, limit)));
                }
            },
            false => Err(Error::new(ErrorKind::Io, format!("{title} has no thread to run on"))),
        };
        *running() = None;
        // A worker ends without flushing what C has printed.
        // SAFETY: that is its type in stdio.h, and null stands for every stream.
        unsafe { fflush(std::ptr::null_mut()) };
        IS_LOST.fetch_or(ended.is_err(), Ordering::SeqCst);
        ended.map_err(|error| if error.cause.starts_with("it ") { error.within(title) } else { error })
    }
}

impl Drop for HostThread {
    fn drop(&mut self) {
        let Some(calls) = self.calls.take().filter(|_| !is_lost()) else { return };
        let hang_up = || {
            drop(calls);
            true
        };
        if let Err(error) = self.wait(&self.title, MIN_SETUP_LIMIT, &|| None, hang_up) {
            eprintln!("warning: {}", error.cause);
        }
    }
}

/// The error for host code that cannot run without a vendor's library.
pub(super) fn needs_library(library: VendorLibrary, detail: &str) -> Error {
    super::needs_gpu(format!("it {detail}, so it needs {}, which runs only on a GPU", library.title))
}

/// Ends the running host code with this error, and never lets this thread go on. Returns if none is running.
fn stop_with(error: Error) {
    let Some(ended) = RUNNING.lock().unwrap_or_else(PoisonError::into_inner).take() else { return };
    _ = ended.send(Err(error));
    loop {
        thread::sleep(Duration::MAX);
    }
}

extern "C" fn on_exit() {
    stop_with(Error::new(ErrorKind::Host, "it called exit; see what it printed above"));
}

/// Stands for each function of a vendor library.
///
/// # Safety
/// `function` is a C string.
pub(in crate::device) unsafe extern "C" fn on_vendor_call(function: *const c_char) {
    // SAFETY: as the caller promises.
    let function = unsafe { CStr::from_ptr(function) }.to_string_lossy();
    if let Some(library) = VendorLibrary::of_function(&function) {
        stop_with(needs_library(library, &format!("calls {function}")));
    }
    eprintln!("error: {function} is called outside a step, as by a static initialiser, and needs a GPU");
    std::process::abort();
}
