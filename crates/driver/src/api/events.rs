//! Events, which order streams against each other and against the host, and join streams to a capture.

use super::Table;
use crate::call::{Call, Out, StreamHandle, require};
use crate::state::order::Clock;
use crate::state::streams::{CapturePoint, CudaEvent, LEGACY_STREAM};
use crate::state::work::Work;
use crate::status::{Outcome, Status};

const DISABLE_TIMING: u32 = 2;
/// The flag by which a record or a wait becomes a node of the graph that is being captured.
const EXTERNAL: u32 = 1;

pub(super) fn serve(table: &mut Table) {
    table.add("cudaEventCreate", |call: &mut Call, out: Out<u64>| create(call, out, 0));
    table.add("cudaEventCreateWithFlags cuEventCreate", create);
    table.add("cudaEventDestroy cuEventDestroy_v2", |call: &mut Call, handle: u64| {
        event(call, handle)?;
        let origin = call.origin();
        call.driver.events.remove(&handle);
        call.driver.destroyed.insert(handle, origin);
        Ok(())
    });
    table.add("cudaEventRecord cuEventRecord", |call: &mut Call, handle: u64, stream: StreamHandle| {
        record(call, handle, stream, 0)
    });
    table.add("cudaEventRecordWithFlags cuEventRecordWithFlags", record);
    table.add("cudaStreamWaitEvent cuStreamWaitEvent", make_stream_wait);
    table.add("cudaEventSynchronize cuEventSynchronize", |call: &mut Call, handle: u64| {
        clock_for_host(call, handle).and_then(|clock| call.wait_for(&clock))
    });
    table.add("cudaEventQuery cuEventQuery", |call: &mut Call, handle: u64| {
        clock_for_host(call, handle).and_then(|clock| call.query(&clock))
    });
    table.add("cudaEventElapsedTime cuEventElapsedTime cuEventElapsedTime_v2", elapsed);
}

fn event<'a>(call: &'a mut Call, handle: u64) -> Outcome<&'a mut CudaEvent> {
    if !call.driver.events.contains_key(&handle) {
        return Err(call.invalid_handle(handle, "an event"));
    }
    call.driver.events.get_mut(&handle).ok_or(Status::InvalidHandle)
}

/// Where the event was recorded in a capture that has not ended.
fn captured_at(call: &mut Call, handle: u64) -> Outcome<Option<CapturePoint>> {
    Ok(event(call, handle)?.capture.clone().filter(|point| call.driver.captures.contains_key(&point.graph)))
}

fn create(call: &mut Call, out: Out<u64>, flags: u32) -> Outcome {
    call.require_context()?;
    require(flags < 8)?;
    let handle = call.put_handle(out)?;
    call.driver.events.insert(handle, CudaEvent { flags, ..CudaEvent::default() });
    Ok(())
}

pub(super) fn record(call: &mut Call, handle: u64, stream: StreamHandle, flags: u32) -> Outcome {
    let stream = call.stream(stream)?;
    event(call, handle)?;
    if call.is_capturing(stream)? && flags & EXTERNAL == 0 {
        event(call, handle)?.capture = call.driver.streams.get(stream).capture.clone();
        return Ok(());
    }
    call.queue(stream, Work::Record { event: handle })
}

fn make_stream_wait(call: &mut Call, stream: StreamHandle, handle: u64, flags: u32) -> Outcome {
    let stream = call.stream(stream)?;
    call.is_capturing(stream)?;
    let (captured, was_recorded) = (captured_at(call, handle)?, event(call, handle)?.recorded_at.is_some());
    match (captured, &mut call.driver.streams.get(stream).capture) {
        (Some(point), None) if stream == LEGACY_STREAM => {
            Err(call.invalidate_capture(point.graph, Status::CaptureImplicit))
        }
        (Some(point), own @ None) => {
            *own = Some(point);
            Ok(())
        }
        (Some(point), Some(own)) if own.graph == point.graph => {
            own.after.retain(|node| !point.after.contains(node));
            own.after.extend(point.after);
            Ok(())
        }
        (Some(point), Some(_)) => Err(call.invalidate_capture(point.graph, Status::CaptureMerge)),
        (None, &mut Some(CapturePoint { graph, .. })) if flags & EXTERNAL == 0 => match was_recorded {
            true => Err(call.invalidate_capture(graph, Status::CaptureIsolation)),
            false => Ok(()),
        },
        (None, _) => call.queue(stream, Work::Wait { event: handle }),
    }
}

/// What has ended when the event has. The host cannot ask that of one in a capture.
fn clock_for_host(call: &mut Call, handle: u64) -> Outcome<Clock> {
    if let Some(point) = captured_at(call, handle)? {
        return Err(call.invalidate_capture(point.graph, Status::CapturedEvent));
    }
    Ok(event(call, handle)?.clock.clone())
}

/// The time is the emulator's own, which says nothing of a GPU's.
fn elapsed(call: &mut Call, out: Out<f32>, handles: [u64; 2]) -> Outcome {
    let [start, end] = handles.map(|handle| {
        let event = event(call, handle)?;
        let time = event.recorded_at.filter(|_| event.flags & DISABLE_TIMING == 0).ok_or(Status::InvalidHandle)?;
        clock_for_host(call, handle).map(|clock| (time, clock))
    });
    let ((start, mut both), (end, clock)) = (start?, end?);
    both.join(&clock);
    call.query(&both)?;
    call.put(out, 1e3 * ((end - start).as_secs_f32() - (start - end).as_secs_f32()))
}
