//! The calls that are served, by group, and the answering of one.
//!
//! A call is a function of the [`Call`] and of its C arguments, in order. One that ignores its last arguments leaves
//! them out. Where the runtime and the driver take the same arguments, one function serves both.

mod arrays;
mod attributes;
mod capture;
mod context;
mod copies;
mod errors;
mod events;
mod functions;
mod graphs;
mod launches;
mod linking;
mod memory;
mod modules;
mod streams;
mod tensor_maps;
mod textures;
mod vendor;

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use crate::call::{Argument, Call};
use crate::problem::{Problem, ProblemKind};
use crate::program::{Channel, Program, RawCall};
use crate::record::Event;
use crate::state::{Driver, FailedCall, PRIMARY_CONTEXT, is_runtime, public_name};
use crate::status::{self, Outcome, Status};

/// The call that the library in the program makes when a protected page is touched.
const HOST_ACCESS: &str = "kernelgateHostAccess";
/// The call that it makes after the one instruction for which that page was opened.
const STEPPED: &str = "kernelgateStepped";

/// How the calls start of those of NVIDIA's libraries that get a stand-in too, so that programs link without them.
const VENDOR_PREFIXES: [&str; 6] = ["cublasLt", "cublas", "cufft", "curand", "cusolver", "cusparse"];

/// The library that a call belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Api {
    Driver,
    Runtime,
    /// One of [`VENDOR_PREFIXES`].
    Vendor(&'static str),
}

impl Api {
    pub(crate) fn of(name: &str) -> Self {
        match VENDOR_PREFIXES.into_iter().find(|prefix| name.starts_with(prefix)) {
            Some(prefix) => Self::Vendor(prefix),
            None if is_runtime(name) => Self::Runtime,
            None => Self::Driver,
        }
    }
}

/// A function that serves a call whose arguments are the tuple `A`.
trait Handler<A>: Copy + Send + Sync + 'static {
    fn handle(self, call: &mut Call) -> Outcome;
}

macro_rules! handlers {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<Function, $($rest: Argument),*> Handler<($($rest,)*)> for Function
        where
            Function: Fn(&mut Call, $($rest),*) -> Outcome + Copy + Send + Sync + 'static,
        {
            fn handle(self, call: &mut Call) -> Outcome {
                let _words = &mut call.raw.arguments.into_iter();
                self(call, $($rest::take(_words)),*)
            }
        }
        handlers!($($rest)*);
    };
}
handlers!(A B C D E F G H I J);

struct Entry {
    handler: Box<dyn Fn(&mut Call) -> Outcome + Send + Sync>,
    /// Whether it fails once a kernel has faulted, as most calls do.
    needs_device: bool,
}

/// The served calls, by name.
#[derive(Default)]
struct Table(HashMap<&'static str, Entry>);

impl Table {
    /// Serves calls that use the device. `names` are parted by spaces.
    fn add<A>(&mut self, names: &'static str, handler: impl Handler<A>) {
        self.insert(names, true, handler);
    }

    /// Serves calls that still work after a kernel has faulted.
    fn add_query<A>(&mut self, names: &'static str, handler: impl Handler<A>) {
        self.insert(names, false, handler);
    }

    /// Serves calls that are hints about speed, and change no result.
    fn accept(&mut self, names: &'static str) {
        self.add(names, |_: &mut Call| Ok(()));
    }

    fn insert<A>(&mut self, names: &'static str, needs_device: bool, handler: impl Handler<A>) {
        for name in names.split_whitespace() {
            self.0.insert(name, Entry { handler: Box::new(move |call| handler.handle(call)), needs_device });
        }
    }
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let mut table = Table::default();
    let groups = [
        arrays::serve,
        attributes::serve,
        capture::serve,
        context::serve,
        copies::serve,
        errors::serve,
        events::serve,
        functions::serve,
        graphs::serve,
        launches::serve,
        linking::serve,
        memory::serve,
        modules::serve,
        streams::serve,
        tensor_maps::serve,
        textures::serve,
        vendor::serve,
    ];
    groups.iter().for_each(|serve| serve(&mut table));
    table
});

/// A call's name without the ending that asks for per-thread default streams.
fn base_name(name: &str) -> &str {
    name.strip_suffix("_ptsz").or(name.strip_suffix("_ptds")).unwrap_or(name)
}

pub(crate) fn is_served(name: &str) -> bool {
    TABLE.0.contains_key(base_name(name))
}

/// In order. The headers declare the per-thread names, but for one.
pub(crate) fn served_names() -> Vec<&'static str> {
    let mut names: Vec<_> = TABLE.0.keys().copied().chain(["__cudaLaunchKernel_ptsz"]).collect();
    names.sort_unstable();
    names
}

/// Answers one call of the program. A panic is a refusal, so that it can neither pass nor unwind into C.
pub(crate) fn answer(driver: &mut Driver, raw: &RawCall, channel: &mut dyn Channel) -> u64 {
    let problems = driver.findings.problems.len();
    let result = catch_unwind(AssertUnwindSafe(|| dispatch(driver, raw, Program(channel)))).unwrap_or_else(|_| {
        let problem = Problem::new(ProblemKind::NotServed, format!("the stand-in for CUDA failed in {}", raw.name));
        driver.findings.problems.push(problem.next("report this as a bug of kernelgate"));
        Status::NotSupported as u64
    });
    if channel.is_closed() {
        // The program ended during the call, so what was read of its memory is wrong. A kernel's own fault stands.
        let late = driver.findings.problems.split_off(problems);
        driver.findings.problems.extend(late.into_iter().filter(|problem| problem.fault.is_some()));
    }
    result
}

fn dispatch<'a>(driver: &'a mut Driver, raw: &'a RawCall, mut program: Program<'a>) -> u64 {
    if raw.name == STEPPED {
        driver.watch.update(&mut driver.order, &mut program);
        return 0;
    }
    if raw.name == HOST_ACCESS {
        let [address, is_write, ..] = raw.arguments;
        return Call::new(driver, program, raw, HOST_ACCESS).judge_host_access(address, is_write != 0) as u64;
    }
    let (name, entry) = match TABLE.0.get_key_value(base_name(&raw.name)) {
        Some((name, entry)) => (*name, Some(entry)),
        None => ("a call that is not served", None),
    };
    let (mut call, api) = (Call::new(driver, program, raw, name), Api::of(&raw.name));
    if !name.starts_with("__") || name == "__cudaLaunchKernel" {
        call.driver.record(|| Event::Call { name });
    }
    // The runtime initialises the driver and makes the primary context current, as the harness does for host code.
    let starts_runtime = api == Api::Runtime && entry.is_some_and(|entry| entry.needs_device);
    if (starts_runtime || call.driver.in_process.is_some()) && call.thread().contexts.is_empty() {
        call.driver.context.is_initialised = true;
        call.thread().contexts.push(PRIMARY_CONTEXT);
    }
    let context = &call.driver.context;
    let outcome = match (entry, context.failure) {
        (Some(entry), Some(failure)) if entry.needs_device && context.is_failure_known => Err(failure),
        (Some(entry), _) => (entry.handler)(&mut call),
        (None, _) if matches!(api, Api::Vendor(_)) => Err(vendor::refuse(&mut call)),
        (None, _) => Err(call.not_served(public_name(base_name(&raw.name)))),
    };
    // Some work did not happen, and nothing has said so yet.
    if let Err(status) = outcome
        && !call.is_explained
        && call.driver.context.failure != Some(status)
        && FailedCall::work_of(name).is_some()
    {
        let why = match status {
            Status::InvalidHandle => "its stream or another of its handles does not exist",
            _ => status::description(status as u32).unwrap_or_default(),
        };
        call.fail(None, status, why.into());
    }
    call.driver.watch.update(&mut call.driver.order, &mut call.program);
    match outcome {
        Ok(()) => call.returned.unwrap_or(0),
        Err(status) if api == Api::Runtime && status != Status::NotReady => {
            *call.thread().last_error.insert(status) as u64
        }
        Err(status) => status.driver_code().into(),
    }
}
