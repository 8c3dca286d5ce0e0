//! The one device and its contexts: choosing them, waiting for them, their limits, and the driver's entry points.

use kernelgate_emulator::Machine;

use super::Table;
use crate::call::{Call, Fields, Out, require};
use crate::problem::ProblemKind;
use crate::program::file_name;
use crate::state::{PRIMARY_CONTEXT, is_runtime, streams::StreamName};
use crate::status::{Outcome, Status};

/// The version of CUDA that is served, as 1000 × major + 10 × minor.
const VERSION: u32 = 13_000;

/// The calls whose arguments have changed since CUDA 11, each with the version from which its name means that form.
const LATER_FORMS: [(&str, u32); 14] = [
    ("cuCtxCreate_v3", 11_040),
    ("cuCtxCreate_v4", 12_050),
    ("cuCtxGetDevice_v2", 13_000),
    ("cuCtxSynchronize_v2", 13_000),
    ("cuGetProcAddress_v2", 12_000),
    ("cuGraphAddDependencies_v2", 12_030),
    ("cuGraphAddKernelNode_v2", 12_000),
    ("cuGraphExecUpdate_v2", 12_000),
    ("cuMemAdvise_v2", 12_020),
    ("cuMemPrefetchAsync_v2", 12_020),
    ("cuMemcpyBatchAsync_v2", 13_000),
    ("cuStreamGetCaptureInfo_v2", 11_030),
    ("cuStreamGetCaptureInfo_v3", 12_030),
    ("cuStreamGetCtx_v2", 12_050),
];

/// By `cudaLimit`, what each is until it is set.
const DEFAULT_LIMITS: [u64; 7] = [Machine::DEFAULT_STACK_BYTES as u64, 8_650_752, 8 << 20, 2, 2048, 64, 0];
const STACK_LIMIT: u32 = 0;
const HEAP_LIMIT: u32 = 2;

pub(super) fn serve(table: &mut Table) {
    table.add_query("cuInit", |call: &mut Call, flags: u32| {
        require(flags == 0).map(|()| call.driver.context.is_initialised = true)
    });
    table.add_query(
        "cudaDriverGetVersion cudaRuntimeGetVersion cuDriverGetVersion",
        |call: &mut Call, out: Out<u32>| call.put(out, VERSION),
    );
    table.add_query("cudaGetDeviceCount cuDeviceGetCount", |call: &mut Call, out: Out<u32>| call.put(out, 1));
    table.add_query("cudaGetDevice cudaChooseDevice", zero);
    table.add_query("cuCtxGetDevice cuCtxGetDevice_v2", |call: &mut Call, out: Out<u32>| {
        call.require_context().and_then(|()| zero(call, out))
    });
    table.add_query("cuDeviceGet", |call: &mut Call, out: Out<u32>, device: i32| {
        require_device(device).and_then(|()| zero(call, out))
    });
    table.add("cudaSetDevice cudaInitDevice", |_: &mut Call, device: i32| require_device(device));
    table.add_query(
        "cudaDeviceCanAccessPeer cuDeviceCanAccessPeer",
        |call: &mut Call, out: Out<u32>, devices: [i32; 2]| {
            devices.into_iter().try_for_each(require_device).and_then(|()| zero(call, out))
        },
    );
    table.add("cudaDeviceEnablePeerAccess cudaDeviceDisablePeerAccess", |_: &mut Call| Err(Status::InvalidDevice));
    table.add("cudaSetDeviceFlags cuCtxSetFlags", set_flags);
    table.add("cuDevicePrimaryCtxSetFlags_v2", |call: &mut Call, _device: i32, flags: u32| set_flags(call, flags));
    table.add("cudaGetDeviceFlags cuCtxGetFlags", |call: &mut Call, out: Out<u32>| {
        call.put(out, call.driver.context.flags)
    });
    table.add("cudaDeviceSynchronize cuCtxSynchronize cuCtxSynchronize_v2", synchronise);
    table.add_query("cudaDeviceReset cuDevicePrimaryCtxReset_v2", reset);
    table.add("cudaDeviceSetLimit cuCtxSetLimit", set_limit);
    table.add("cudaDeviceGetLimit cuCtxGetLimit", get_limit);
    table.add(
        "cudaDeviceGetStreamPriorityRange cuCtxGetStreamPriorityRange",
        |call: &mut Call, least: Out<i32>, greatest: Out<i32>| {
            call.put_if_asked(least, 0);
            call.put_if_asked(greatest, super::streams::HIGHEST_PRIORITY);
            Ok(())
        },
    );
    table.add("cudaDeviceGetCacheConfig cuCtxGetCacheConfig", zero);
    table.accept(
        "cudaDeviceSetCacheConfig cuCtxSetCacheConfig cudaDeviceSetSharedMemConfig cuCtxSetSharedMemConfig
         cudaCtxResetPersistingL2Cache cuCtxResetPersistingL2Cache cudaSetValidDevices
         cudaProfilerStart cudaProfilerStop cuProfilerStart cuProfilerStop",
    );
    serve_contexts(table);
    table.add_query("cuGetProcAddress_v2 cudaGetDriverEntryPointByVersion", entry_point);
    table.add_query("cuGetProcAddress", |call: &mut Call, name: u64, out: Out<u64>, version: u32, flags: u64| {
        entry_point(call, name, out, version, flags, Out::at(0))
    });
    table.add_query(
        "cudaGetDriverEntryPoint",
        |call: &mut Call, name: u64, out: Out<u64>, flags: u64, found: Out<u32>| {
            entry_point(call, name, out, VERSION, flags, found)
        },
    );
    table.add_query("cuGetExportTable cudaGetExportTable", |call: &mut Call| Err(refuse_nvidia_runtime(call)));
}

/// Every context stands for the one device, and shares its memory.
fn serve_contexts(table: &mut Table) {
    table.add_query("cuDevicePrimaryCtxRetain", |call: &mut Call, out: Out<u64>, device: i32| {
        require_device(device).and_then(|()| call.put(out, PRIMARY_CONTEXT))
    });
    table.add_query("cuDevicePrimaryCtxRelease cuDevicePrimaryCtxRelease_v2", |_: &mut Call, device: i32| {
        require_device(device)
    });
    table.add_query(
        "cuDevicePrimaryCtxGetState",
        |call: &mut Call, _device: i32, flags: Out<u32>, is_active: Out<u32>| {
            call.put(flags, call.driver.context.flags).and_then(|()| call.put(is_active, 1))
        },
    );
    table.add_query("cuCtxCreate_v2 cuCtxCreate_v3 cuCtxCreate_v4", |call: &mut Call, out: Out<u64>| {
        call.put_handle(out).map(|context| call.thread().contexts.push(context))
    });
    table.add_query("cuCtxDestroy_v2", |call: &mut Call, context: u64| {
        call.thread().contexts.retain(|other| *other != context);
        call.wait_for_device().or(Ok(()))
    });
    table.add_query("cuCtxGetCurrent", |call: &mut Call, out: Out<u64>| {
        let current = call.thread().contexts.last().copied();
        call.put(out, current.unwrap_or(0))
    });
    table.add_query("cuCtxSetCurrent", |call: &mut Call, context: u64| {
        call.thread().contexts.pop();
        call.thread().contexts.extend((context != 0).then_some(context));
        Ok(())
    });
    table.add_query("cuCtxPushCurrent_v2", |call: &mut Call, context: u64| {
        require(context != 0).map(|()| call.thread().contexts.push(context))
    });
    table.add_query("cuCtxPopCurrent_v2", |call: &mut Call, out: Out<u64>| {
        call.thread().contexts.pop().map(|context| call.put_if_asked(out, context)).ok_or(Status::InvalidContext)
    });
    table.add_query("cuCtxGetApiVersion", |call: &mut Call, _context: u64, out: Out<u32>| call.put(out, 3020));
    table.add_query("cuCtxGetId", |call: &mut Call, _context: u64, out: Out<u64>| call.put(out, 1));
    table.add_query("cudaDeviceGetPCIBusId cuDeviceGetPCIBusId", |call: &mut Call, out: Out<Fields>, length: i32| {
        put_text(call, out, "0000:00:00.0", length)
    });
}

pub(super) fn require_device(device: i32) -> Outcome {
    if device == 0 { Ok(()) } else { Err(Status::InvalidDevice) }
}

/// Fills an array of `char` of this length.
pub(super) fn put_text(call: &mut Call, out: Out<Fields>, text: &str, length: i32) -> Outcome {
    require(length > 0)?;
    call.put(out, Fields::default().with_array(text.as_bytes(), text.len().min(length as usize - 1)).with_array(&[], 1))
}

fn zero(call: &mut Call, out: Out<u32>) -> Outcome {
    call.put(out, 0)
}

fn set_flags(call: &mut Call, flags: u32) -> Outcome {
    call.driver.context.flags = flags;
    Ok(())
}

fn synchronise(call: &mut Call) -> Outcome {
    match call.driver.captures.keys().next() {
        Some(&graph) => Err(call.invalidate_capture(graph, Status::CaptureUnsupported)),
        None => call.wait_for_device(),
    }
}

/// Frees the program's memory and streams, and forgets a fault. Variables start afresh, unless some are managed.
fn reset(call: &mut Call) -> Outcome {
    if call.driver.in_process.is_some() {
        call.report(ProblemKind::Misuse, |_, call| format!("{call} frees the caller's memory and streams"));
    }
    let _ = call.wait_for_device();
    let origin = call.origin();
    // The driver's own streams may belong to another context.
    let is_runtimes = |name| matches!(name, StreamName::Created { origin, .. } if is_runtime(origin.call));
    call.driver.streams.by_handle.retain(|_, stream| !is_runtimes(stream.name));
    let live: Vec<_> = call.driver.allocations.live().filter(|it| it.made.is_some()).cloned().collect();
    live.iter().for_each(|allocation| call.release(allocation, origin));
    if !call.driver.modules.variables.values().any(|variable| variable.is_managed) {
        call.driver.modules = call.driver.modules.registered();
    }
    (call.driver.context.failure, call.driver.context.is_failure_known) = (None, false);
    call.driver.context.limits.clear();
    Ok(())
}

fn set_limit(call: &mut Call, limit: u32, value: u64) -> Outcome {
    match limit {
        STACK_LIMIT => require(value <= Machine::MAX_STACK_BYTES.into())?,
        HEAP_LIMIT => call.driver.device.set_heap_limit(value as usize).map_err(|_| Status::InvalidValue)?,
        _ => drop(DEFAULT_LIMITS.get(limit as usize).ok_or(Status::UnsupportedLimit)?),
    }
    call.driver.context.limits.insert(limit, value);
    Ok(())
}

fn get_limit(call: &mut Call, out: Out<u64>, limit: u32) -> Outcome {
    let value = call.driver.context.limits.get(&limit).or(DEFAULT_LIMITS.get(limit as usize));
    call.put(out, *value.ok_or(Status::UnsupportedLimit)?)
}

/// Finds the form that a driver call had in some version of CUDA.
fn entry_point(call: &mut Call, name: u64, out: Out<u64>, version: u32, flags: u64, found: Out<u32>) -> Outcome {
    const PER_THREAD_FLAG: u64 = 2;
    let name = call.text(name)?;
    if name == "cuGetExportTable" {
        refuse_nvidia_runtime(call);
    }
    let is_per_thread = flags & PER_THREAD_FLAG != 0 || flags == 0 && call.raw.name != call.name;
    let endings: &[&str] = if is_per_thread { &["_ptsz", "_ptds", ""] } else { &[""] };
    let is_too_new = |form: &String| LATER_FORMS.iter().any(|(later, since)| later == form && version < *since);
    let forms =
        ["_v4", "_v3", "_v2", ""].map(|form| format!("{name}{form}")).into_iter().filter(|form| !is_too_new(form));
    let mut names = forms.flat_map(|form| endings.iter().map(move |ending| format!("{form}{ending}")));
    let address = names.find_map(|name| call.program.find(&name));
    call.put_if_asked(found, address.is_none().into());
    call.put(out, address.unwrap_or(0))
}

/// Only NVIDIA's runtime, and the libraries that have it linked in, ask for the driver's private tables.
fn refuse_nvidia_runtime(call: &mut Call) -> Status {
    const VENDOR_LIBRARIES: [&str; 9] = [
        "libcublas",
        "libcudnn",
        "libcufft",
        "libcurand",
        "libcusolver",
        "libcusparse",
        "libnccl",
        "libnpp",
        "libcupti",
    ];
    let site = call.origin().site;
    let caller = call.driver.sites.caller(site).map_or("the program", file_name).to_owned();
    // NVRTC and nvJitLink ask too, for the driver's cache of compiled code, and work without it.
    if ["libnvrtc", "libnvJitLink"].iter().any(|library| caller.starts_with(library)) {
        return Status::NotSupported;
    }
    let (why, next) = if VENDOR_LIBRARIES.iter().any(|library| caller.starts_with(library)) {
        (format!("{caller} is one of NVIDIA's libraries, which need a GPU"), "run this on a GPU")
    } else if caller.starts_with("libcudart") {
        let why = format!("the program loaded NVIDIA's own {caller} in place of the stand-in for CUDA 13's runtime");
        (why, "build it with CUDA 13, and with no RPATH to a toolkit")
    } else {
        let why = format!("{caller} has CUDA's static runtime linked in, which works only with NVIDIA's driver");
        (why, "build it under `cargo kernelgate exec`, or link it with `-cudart shared`")
    };
    let kind = ProblemKind::NvidiaRuntime;
    call.driver.report(kind, [None, None], |_| crate::problem::Problem::new(kind, why).next(next));
    Status::NotSupported
}
