//! CUPTI's activity records: the GPU's own timestamps, and the calls that were made to CUDA.

use super::records::{self, KernelNames, Record};
use crate::{
    base::{Error, ErrorKind, Result, text::count},
    device::{
        profile_runner::UNDER_PROFILER,
        trace::{Call, Recording},
    },
};
use libloading::Library;
use std::{
    ffi::{CStr, c_char, c_void},
    path::PathBuf,
    ptr,
    sync::{Mutex, MutexGuard, PoisonError},
};

const FLUSH_FORCED: u32 = 1;
const BUFFER_WORDS: usize = 1 << 17;

/// `cuptiActivityEnable`, `cuptiActivityDisable` and `cuptiActivityFlushAll`.
type Switch = unsafe extern "C" fn(u32) -> u32;
/// `cuptiGetTimestamp`.
type Timestamp = unsafe extern "C" fn(*mut u64) -> u32;
/// `cuptiGetCallbackName`.
type CallName = unsafe extern "C" fn(u32, u32, *mut *const c_char) -> u32;
/// `cuptiActivityGetNextRecord`.
type NextRecord = unsafe extern "C" fn(*mut u8, usize, *mut *const u8) -> u32;
/// `cuptiActivityGetNumDroppedRecords`.
type Dropped = unsafe extern "C" fn(*mut c_void, u32, *mut usize) -> u32;
/// `cuptiGetVersion`.
type Version = unsafe extern "C" fn(*mut u32) -> u32;
/// `CUpti_BuffersCallbackRequestFunc`.
type Requested = unsafe extern "C" fn(*mut *mut u8, *mut usize, *mut usize);
/// `CUpti_BuffersCallbackCompleteFunc`.
type Completed = unsafe extern "C" fn(*mut c_void, u32, *mut u8, usize, usize);

/// CUPTI calls back on a thread of its own, with no argument for our state.
static INBOX: Mutex<Inbox> =
    Mutex::new(Inbox { reader: None, names: KernelNames::new(), records: Vec::new(), dropped: 0 });

/// The records that CUPTI has delivered since the last drain.
struct Inbox {
    reader: Option<Reader>,
    names: KernelNames,
    records: Vec<Record>,
    /// The records that CUPTI had no room for.
    dropped: usize,
}

/// The CUPTI functions that read a buffer of records.
#[derive(Clone, Copy, Debug)]
struct Reader {
    next: NextRecord,
    dropped: Dropped,
    version: u32,
}

impl Reader {
    /// How many records of a stream were dropped since this was last asked. A null context means all streams.
    ///
    /// # Safety
    /// `context` must be null, or one that CUPTI handed over.
    unsafe fn take_dropped(self, context: *mut c_void, stream: u32) -> usize {
        let mut count = 0;
        // SAFETY: the caller vouches for the context, and the other pointer is to a live integer.
        unsafe { (self.dropped)(context, stream, &mut count) };
        count
    }
}

fn inbox() -> MutexGuard<'static, Inbox> {
    INBOX.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The functions of a loaded CUPTI library.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cupti {
    reader: Reader,
    enable: Switch,
    disable: Switch,
    flush: Switch,
    timestamp: Timestamp,
    call_name: CallName,
}

/// How much is recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Detail {
    /// What the GPU does.
    Gpu,
    /// Calls and allocations too, which slows the host.
    Everything,
}

impl Detail {
    fn kinds(self) -> impl Iterator<Item = u32> {
        records::GPU.into_iter().chain(records::HOST.into_iter().filter(move |_| self == Self::Everything))
    }
}

/// Records until it is dropped. There can be only one at a time.
#[derive(Debug)]
pub(crate) struct Recorder {
    cupti: Cupti,
    detail: Detail,
}

impl Cupti {
    /// The first of these libraries that works with this driver.
    pub(crate) fn open(candidates: &[PathBuf]) -> Result<Self> {
        if std::env::var_os(UNDER_PROFILER).is_some() {
            return Err(Error::unavailable("CUPTI cannot be used: nsys or ncu has it"));
        }
        let mut reason = "it is not installed".to_owned();
        for path in candidates {
            // SAFETY: CUPTI's initialisers ask nothing of us.
            if let Ok(library) = unsafe { Library::new(path) } {
                // It starts threads, so it is never unloaded.
                match Self::attach(Box::leak(Box::new(library))) {
                    Ok(cupti) => return Ok(cupti),
                    Err(error) => reason = format!("{}: {}", path.display(), error.cause),
                }
            }
        }
        Err(Error::unavailable(format!("CUPTI cannot be used: {reason}")).next("run `cargo kernelgate setup`"))
    }

    fn attach(library: &'static Library) -> Result<Self> {
        let missing = |error: libloading::Error| Error::unavailable(error.to_string());
        // SAFETY: the types are those of cupti_activity.h and cupti_callbacks.h, and the callbacks do as they ask.
        let cupti = unsafe {
            let switch = |name: &str| library.get::<Switch>(name.as_bytes()).map(|symbol| *symbol).map_err(missing);
            let next = library.get::<NextRecord>(b"cuptiActivityGetNextRecord").map_err(missing)?;
            let register =
                library.get::<unsafe extern "C" fn(Requested, Completed) -> u32>(b"cuptiActivityRegisterCallbacks");
            let dropped = library.get::<Dropped>(b"cuptiActivityGetNumDroppedRecords").map_err(missing)?;
            let mut version = 0;
            checked(library.get::<Version>(b"cuptiGetVersion").map_err(missing)?(&mut version))?;
            let reader = Reader { next: *next, dropped: *dropped, version };
            inbox().reader = Some(reader);
            checked(register.map_err(missing)?(requested, completed))?;
            Self {
                reader,
                enable: switch("cuptiActivityEnable")?,
                disable: switch("cuptiActivityDisable")?,
                flush: switch("cuptiActivityFlushAll")?,
                timestamp: *library.get::<Timestamp>(b"cuptiGetTimestamp").map_err(missing)?,
                call_name: *library.get::<CallName>(b"cuptiGetCallbackName").map_err(missing)?,
            }
        };
        cupti.record(Detail::Gpu).map(|_| cupti)
    }

    pub(crate) fn record(self, detail: Detail) -> Result<Recorder> {
        let recorder = Recorder { cupti: self, detail };
        // SAFETY: the call takes a value only.
        detail.kinds().try_for_each(|kind| checked(unsafe { (self.enable)(kind) }))?;
        Ok(recorder)
    }
}

impl Recorder {
    /// The time on the records' clock.
    pub(crate) fn now_ns(&self) -> Result<u64> {
        let mut now = 0;
        // SAFETY: the pointer is to a live integer.
        checked(unsafe { (self.cupti.timestamp)(&mut now) }).map(|()| now)
    }

    /// What was recorded since the last call. The GPU must be idle.
    pub(crate) fn drain(&self) -> Result<Recording> {
        // SAFETY: the call takes a value only.
        checked(unsafe { (self.cupti.flush)(FLUSH_FORCED) })?;
        // SAFETY: the context is null.
        let unbuffered = unsafe { self.cupti.reader.take_dropped(ptr::null_mut(), 0) };
        let records = std::mem::take(&mut inbox().records);
        let dropped = std::mem::take(&mut inbox().dropped) + unbuffered;
        if dropped > 0 {
            let cause = format!("CUPTI dropped {}, so counts and times would be too low", count(dropped, "record"));
            return Err(Error::new(ErrorKind::Device, cause)
                .next("free some GPU and host memory, or use a shape that makes fewer launches"));
        }
        let mut recording = Recording::default();
        for record in records {
            match record {
                Record::Activity(activity) => recording.activities.push(activity),
                Record::Call { function, call } => recording.calls.push(Call { name: self.name(function), ..call }),
                Record::Memory(event) => recording.memory.push(event),
            }
        }
        recording.activities.sort_by_key(|activity| (activity.correlation, activity.span.start_ns));
        recording.memory.sort_by_key(|event| event.at_ns);
        records::keep_outermost(&mut recording.calls);
        Ok(recording)
    }

    /// Asked of CUPTI, since functions are numbered anew in each version.
    fn name(&self, (domain, number): (u32, u32)) -> String {
        let mut name = ptr::null();
        // SAFETY: CUPTI leaves `name` null, or points it at a static C string.
        let name = unsafe {
            (self.cupti.call_name)(domain, number, &mut name);
            if name.is_null() { c"unknown" } else { CStr::from_ptr(name) }
        };
        name.to_string_lossy().into_owned()
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        if !super::driver::is_lost() {
            // SAFETY: the call takes a value only.
            self.detail.kinds().for_each(|kind| _ = unsafe { (self.cupti.disable)(kind) });
            // What is left must not reach the next recorder.
            let _ = self.drain();
        }
    }
}

fn checked(status: u32) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(Error::unavailable(format!("CUPTI error {status}"))) }
}

unsafe extern "C" fn requested(buffer: *mut *mut u8, bytes: *mut usize, max_records: *mut usize) {
    // Words, since records must be aligned to eight bytes.
    let words = Box::into_raw(vec![0u64; BUFFER_WORDS].into_boxed_slice());
    // SAFETY: CUPTI passes three live places to write to.
    unsafe { (*buffer, *bytes, *max_records) = (words.cast(), BUFFER_WORDS * 8, 0) };
}

unsafe extern "C" fn completed(context: *mut c_void, stream: u32, buffer: *mut u8, _bytes: usize, valid: usize) {
    let (mut inbox, mut record) = (inbox(), ptr::null());
    // SAFETY: `buffer` is one that `requested` made, handed back once; `next` yields whole records inside it.
    unsafe {
        if let Some(reader) = inbox.reader {
            while (reader.next)(buffer, valid, &mut record) == 0 {
                let parsed = records::parse(record, reader.version, &mut inbox.names);
                inbox.records.extend(parsed);
            }
            inbox.dropped += reader.take_dropped(context, stream);
        }
        drop(Box::from_raw(ptr::slice_from_raw_parts_mut(buffer.cast::<u64>(), BUFFER_WORDS)));
    }
}
