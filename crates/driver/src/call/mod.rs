//! One call of the program while it is being answered, and what calls are made of: queuing work, running it, and
//! checking it.

mod arguments;
mod copies;
mod host_access;
mod kernels;
mod library_waivers;
mod loading;
mod memory;
mod queue;

pub(crate) use arguments::{Argument, Dim3, Fields, Out, Stored, StreamHandle};
pub(crate) use copies::Sides;
pub(crate) use kernels::{FunctionAttribute, LaunchRequest};

use crate::problem::{Problem, ProblemKind};
use crate::program::{Program, RawCall};
use crate::state::{Driver, FailedCall, Origin, Thread, is_runtime, modules::LoadedKernel};
use crate::status::{Outcome, Status};

/// The most items of an array that a call reads from the program.
const MAX_LIST_LENGTH: u64 = 1 << 20;

/// A call that is being answered.
pub(crate) struct Call<'a> {
    pub driver: &'a mut Driver,
    pub program: Program<'a>,
    pub raw: &'a RawCall,
    /// Its name, without the ending that asks for per-thread default streams.
    pub name: &'static str,
    /// What it returns, if that is not a status.
    pub returned: Option<u64>,
    /// Whether the user will be told why it fails.
    pub is_explained: bool,
    origin: Option<Origin>,
}

impl<'a> Call<'a> {
    pub(crate) fn new(driver: &'a mut Driver, program: Program<'a>, raw: &'a RawCall, name: &'static str) -> Self {
        Self { driver, program, raw, name, returned: None, is_explained: false, origin: None }
    }

    pub(crate) fn thread(&mut self) -> &mut Thread {
        self.driver.threads.entry(self.raw.thread).or_default()
    }

    /// This call, for naming it later.
    pub(crate) fn origin(&mut self) -> Origin {
        *self.origin.get_or_insert_with(|| Origin { call: self.name, site: self.driver.sites.take(&mut self.program) })
    }

    pub(crate) fn is_runtime(&self) -> bool {
        is_runtime(self.name)
    }

    /// Stores a result through a pointer that may not be null.
    pub(crate) fn put<T: Stored>(&mut self, out: Out<T>, value: T) -> Outcome {
        require(out.0 != 0)?;
        self.put_if_asked(out, value);
        Ok(())
    }

    pub(crate) fn put_if_asked<T: Stored>(&mut self, out: Out<T>, value: T) {
        if out.0 != 0 {
            self.program.write(out.0, &value.bytes());
        }
    }

    /// Stores a new handle, and returns it.
    pub(crate) fn put_handle(&mut self, out: Out<u64>) -> Outcome<u64> {
        let handle = self.driver.new_handle();
        self.put(out, handle).map(|()| handle)
    }

    /// The struct of this size that a pointer points to.
    pub(crate) fn fields(&mut self, address: u64, bytes: usize) -> Outcome<Fields> {
        require(address != 0)?;
        Ok(Fields::of(self.program.read(address, bytes)))
    }

    /// An array of pointers, handles or sizes.
    pub(crate) fn list(&mut self, address: u64, length: u64) -> Outcome<Vec<u64>> {
        require(length <= MAX_LIST_LENGTH && (address != 0 || length == 0))?;
        Ok(self.program.read_words(address, length as usize))
    }

    pub(crate) fn text(&mut self, address: u64) -> Outcome<String> {
        require(address != 0)?;
        Ok(String::from_utf8_lossy(&self.program.read_text(address)).into_owned())
    }

    /// The address of a C string in the program that lasts as long as it does.
    pub(crate) fn lasting_text(&mut self, text: &str) -> u64 {
        *self.driver.texts.entry(text.into()).or_insert_with(|| self.program.keep(text))
    }

    /// Reports a problem with this call. `message` is given the call in words.
    pub(crate) fn report(&mut self, kind: ProblemKind, message: impl FnOnce(&mut Driver, &str) -> String) {
        let origin = self.origin();
        self.report_at(origin, kind, message);
    }

    /// The same, for the call that queued some work.
    fn report_at(&mut self, origin: Origin, kind: ProblemKind, message: impl FnOnce(&mut Driver, &str) -> String) {
        self.is_explained = true;
        self.driver.report(kind, [Some(origin), None], |driver| {
            let call = driver.describe(origin);
            Problem::new(kind, message(driver, &call))
        });
    }

    /// Refuses this call, for `why` and with a next step. Returns the error to give the program.
    pub(crate) fn refuse(&mut self, kind: ProblemKind, why: &str, next: &str) -> Status {
        let origin = self.origin();
        self.is_explained = true;
        self.driver.report(kind, [Some(origin), None], |driver| {
            let place = driver.sites.describe(origin.site, None);
            Problem::new(kind, format!("{why}\n  called{place}")).next(next)
        });
        Status::NotSupported
    }

    /// Notes work that CUDA would not queue, which is a fault unless the program asks for the error. Returns `status`.
    pub(crate) fn fail(&mut self, kernel: Option<&LoadedKernel>, status: Status, why: String) -> Status {
        let (origin, thread, kernel) = (self.origin(), self.raw.thread, kernel.map(|it| it.name.clone()));
        let failed = &mut self.driver.findings.failed_calls;
        failed.retain(|earlier| (earlier.origin, earlier.thread) != (origin, thread));
        failed.push(FailedCall { origin, thread, kernel, status, why, is_read: false });
        self.is_explained = true;
        status
    }

    /// Refuses a feature of a call that is otherwise served.
    pub(crate) fn not_served(&mut self, what: &str) -> Status {
        let why = format!("the stand-in for CUDA does not serve {what}");
        self.refuse(ProblemKind::NotServed, &why, "run this on a GPU, or leave that call out where there is none")
    }

    /// What the driver API demands before it makes anything: `cuInit`, and a current context.
    pub(crate) fn require_context(&mut self) -> Outcome {
        match self.is_runtime() || self.driver.in_process.is_some() {
            true => Ok(()),
            false if !self.driver.context.is_initialised => Err(Status::NotInitialised),
            false if self.thread().contexts.is_empty() => Err(Status::InvalidContext),
            false => Ok(()),
        }
    }
}

/// An invalid value, unless the condition holds.
pub(crate) fn require(condition: bool) -> Outcome {
    if condition { Ok(()) } else { Err(Status::InvalidValue) }
}
