//! Capturing the work of streams into a graph.

use std::collections::HashSet;

use super::Table;
use crate::call::{Call, Fields, Out, StreamHandle};
use crate::state::streams::{Capture, CaptureMode, CapturePoint, LEGACY_STREAM};
use crate::state::work::Graph;
use crate::status::{Outcome, Status};

const MODES: [CaptureMode; 3] = [CaptureMode::Global, CaptureMode::ThreadLocal, CaptureMode::Relaxed];

pub(super) fn serve(table: &mut Table) {
    table.add("cudaStreamBeginCapture cuStreamBeginCapture_v2", begin);
    table.add("cudaStreamEndCapture cuStreamEndCapture", end);
    table
        .add("cudaStreamIsCapturing cuStreamIsCapturing", |call: &mut Call, stream: StreamHandle, status: Out<u32>| {
            describe(call, stream, status, [0; 3], 0)
        });
    table.add(
        "cudaStreamGetCaptureInfo cuStreamGetCaptureInfo_v3",
        |call: &mut Call, stream: StreamHandle, status: Out<u32>, outs: [u64; 3], edges: Out<u64>, count: u64| {
            call.put_if_asked(edges, 0);
            describe(call, stream, status, outs, count)
        },
    );
    table.add("cuStreamGetCaptureInfo_v2", describe);
    table.add("cudaStreamUpdateCaptureDependencies cuStreamUpdateCaptureDependencies_v2", update_dependencies);
    table.add_query(
        "cudaThreadExchangeStreamCaptureMode cuThreadExchangeStreamCaptureMode",
        |call: &mut Call, both: u64| {
            let new = mode_of(call.fields(both, 4)?.int())?;
            let old = std::mem::replace(&mut call.thread().capture_mode, new);
            call.put(Out::at(both), old as u32)
        },
    );
}

fn mode_of(number: u32) -> Outcome<CaptureMode> {
    MODES.get(number as usize).copied().ok_or(Status::InvalidValue)
}

fn begin(call: &mut Call, stream: StreamHandle, mode: u32) -> Outcome {
    let (stream, mode, graph) = (call.stream(stream)?, mode_of(mode)?, call.driver.new_handle());
    match &mut call.driver.streams.get(stream).capture {
        _ if stream == LEGACY_STREAM => return Err(Status::CaptureUnsupported),
        Some(_) => return Err(Status::IllegalState),
        none => *none = Some(CapturePoint { graph, after: Vec::new() }),
    }
    call.driver.graphs.insert(graph, Graph::default());
    let capture = Capture { stream, thread: call.raw.thread, mode, begun_by: call.origin(), invalidated_by: None };
    call.driver.captures.insert(graph, capture);
    Ok(())
}

fn end(call: &mut Call, stream: StreamHandle, out: Out<u64>) -> Outcome {
    let stream = call.stream(stream)?;
    let CapturePoint { graph, after } = call.driver.streams.get(stream).capture.clone().ok_or(Status::IllegalState)?;
    if call.driver.captures[&graph].stream != stream {
        return Err(call.invalidate_capture(graph, Status::CaptureUnmatched));
    }
    let invalidated_by = call.driver.captures.remove(&graph).and_then(|capture| capture.invalidated_by);
    // The other streams must have been joined: their last nodes must come before the end of this one.
    let mut joined: HashSet<u64> = after.into_iter().collect();
    for node in call.driver.graphs.get(&graph).iter().flat_map(|graph| graph.nodes.iter().rev()) {
        if joined.contains(&node.handle) {
            joined.extend(&node.after);
        }
    }
    let points =
        call.driver.streams.by_handle.values_mut().filter_map(|it| it.capture.take_if(|point| point.graph == graph));
    let unjoined = points.filter(|point| point.after.iter().any(|node| !joined.contains(node))).count();
    let outcome = match (invalidated_by, unjoined) {
        (Some(cause), _) => {
            let why = format!("{} is not allowed during it", call.driver.describe(cause));
            Err(call.fail(None, Status::CaptureInvalidated, why))
        }
        (None, 1..) => Err(Status::CaptureUnjoined),
        (None, 0) => Ok(()),
    };
    if outcome.is_err() {
        call.driver.graphs.remove(&graph);
    }
    call.put_if_asked(out, if outcome.is_ok() { graph } else { 0 });
    outcome
}

/// The pointers are for the capture's number, its graph, and the list and number of the nodes that come last.
fn describe(
    call: &mut Call,
    stream: StreamHandle,
    status: Out<u32>,
    [number, graph, list]: [u64; 3],
    count: u64,
) -> Outcome {
    let stream = call.stream(stream)?;
    let Some(point) = call.driver.streams.get(stream).capture.clone() else { return call.put(status, 0) };
    call.put_if_asked(Out::at(number), point.graph);
    call.put_if_asked(Out::at(graph), point.graph);
    call.put_if_asked(Out::at(count), point.after.len() as u64);
    if list != 0 {
        let kept = call.program.keep(&" ".repeat(8 * point.after.len()));
        call.put(Out::at(kept), point.after.iter().copied().fold(Fields::default(), Fields::with))?;
        call.put(Out::at(list), kept)?;
    }
    call.put(status, 1 + u32::from(call.driver.captures[&point.graph].invalidated_by.is_some()))
}

fn update_dependencies(
    call: &mut Call,
    stream: StreamHandle,
    [nodes, _edges, count]: [u64; 3],
    replaces: u32,
) -> Outcome {
    let (stream, nodes) = (call.stream(stream)?, call.list(nodes, count)?);
    let point = call.driver.streams.get(stream).capture.as_mut().ok_or(Status::IllegalState)?;
    point.after.retain(|node| replaces == 0 && !nodes.contains(node));
    point.after.extend(nodes);
    Ok(())
}
