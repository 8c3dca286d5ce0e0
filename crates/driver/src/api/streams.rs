//! Streams, and functions of the host that run in their order.

use super::Table;
use crate::call::{Call, Out, StreamHandle, require};
use crate::problem::ProblemKind;
use crate::state::PRIMARY_CONTEXT;
use crate::state::streams::{NON_BLOCKING, StreamName};
use crate::state::work::Work;
use crate::status::{Outcome, Status};

/// Lower numbers are higher priorities, and the lowest priority is zero.
pub(super) const HIGHEST_PRIORITY: i32 = -5;

pub(super) fn serve(table: &mut Table) {
    table.add("cudaStreamCreate", |call: &mut Call, out: Out<u64>| create(call, out, 0, 0));
    table.add("cudaStreamCreateWithFlags cuStreamCreate", |call: &mut Call, out: Out<u64>, flags: u32| {
        create(call, out, flags, 0)
    });
    table.add("cudaStreamCreateWithPriority cuStreamCreateWithPriority", create);
    table.add("cudaStreamDestroy cuStreamDestroy_v2", destroy);
    table.add("cudaStreamSynchronize cuStreamSynchronize", |call: &mut Call, stream: StreamHandle| {
        call.stream(stream).and_then(|stream| call.wait_for_stream(stream))
    });
    table.add("cudaStreamQuery cuStreamQuery", |call: &mut Call, stream: StreamHandle| {
        let stream = call.stream(stream)?;
        call.require_not_capturing(stream)?;
        call.query(&call.driver.streams.before_next(stream))
    });
    table.add("cudaStreamGetFlags cuStreamGetFlags", |call: &mut Call, stream: StreamHandle, out: Out<u32>| {
        let flags = call.stream(stream).map(|stream| call.driver.streams.get(stream).flags)?;
        call.put(out, flags)
    });
    table.add("cudaStreamGetPriority cuStreamGetPriority", |call: &mut Call, stream: StreamHandle, out: Out<i32>| {
        let priority = call.stream(stream).map(|stream| call.driver.streams.get(stream).priority)?;
        call.put(out, priority)
    });
    table.add("cudaStreamGetId cuStreamGetId", |call: &mut Call, stream: StreamHandle, out: Out<u64>| {
        call.stream(stream).and_then(|stream| call.put(out, stream))
    });
    table.add("cudaStreamGetDevice cuStreamGetDevice", |call: &mut Call, stream: StreamHandle, out: Out<u32>| {
        call.stream(stream).and_then(|_| call.put(out, 0))
    });
    table.add("cuStreamGetCtx", |call: &mut Call, stream: StreamHandle, out: Out<u64>| {
        call.stream(stream).and_then(|_| call.put(out, PRIMARY_CONTEXT))
    });
    table.add("cuStreamGetCtx_v2", |call: &mut Call, stream: StreamHandle, out: Out<u64>, green: Out<u64>| {
        call.stream(stream)?;
        call.put_if_asked(out, PRIMARY_CONTEXT);
        call.put_if_asked(green, 0);
        Ok(())
    });
    table.accept("cudaStreamSetAttribute cuStreamSetAttribute cudaStreamCopyAttributes cuStreamCopyAttributes");
    table.add(
        "cudaLaunchHostFunc cuLaunchHostFunc",
        |call: &mut Call, stream: StreamHandle, function: u64, data: u64| {
            host_function(call, stream, function, [data, 0, 0])
        },
    );
    table.add(
        "cudaStreamAddCallback cuStreamAddCallback",
        |call: &mut Call, stream: StreamHandle, function: u64, data: u64| {
            call.stream(stream).and_then(|stream| call.require_not_capturing(stream))?;
            host_function(call, stream, function, [stream.0, 0, data])
        },
    );
}

fn create(call: &mut Call, out: Out<u64>, flags: u32, priority: i32) -> Outcome {
    call.require_context()?;
    require(flags <= NON_BLOCKING)?;
    let (handle, origin) = (call.put_handle(out)?, call.origin());
    let name = StreamName::Created { origin, is_blocking: flags == 0 };
    call.driver.streams.add(handle, name, flags, &mut call.driver.order).priority = priority.clamp(HIGHEST_PRIORITY, 0);
    Ok(())
}

fn destroy(call: &mut Call, stream: StreamHandle) -> Outcome {
    let (handle, origin) = (call.stream(stream)?, call.origin());
    let name = call.driver.streams.get(handle).name;
    if matches!(name, StreamName::Callers) {
        call.report(ProblemKind::Misuse, |_, call| format!("{call} destroys the caller's stream"));
    }
    if !matches!(name, StreamName::Created { .. }) {
        return Err(Status::InvalidHandle);
    }
    call.driver.streams.by_handle.remove(&handle);
    call.driver.destroyed.insert(handle, origin);
    Ok(())
}

fn host_function(call: &mut Call, stream: StreamHandle, function: u64, arguments: [u64; 3]) -> Outcome {
    require(function != 0)?;
    call.stream(stream).and_then(|stream| call.queue(stream, Work::HostFunction { function, arguments }))
}
