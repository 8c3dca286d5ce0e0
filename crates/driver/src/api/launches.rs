//! Each form of launch.

use super::{Table, events};
use crate::call::{Call, Dim3, LaunchRequest, StreamHandle};
use crate::state::work::Work;
use crate::status::{Outcome, Status};

/// The size of a launch attribute: its kind, and a union of 64 bytes.
const ATTRIBUTE_BYTES: u64 = 72;
const MAX_ATTRIBUTES: u32 = 64;

/// What a `cudaLaunchConfig_t` or a `CUlaunchConfig` asks for.
pub(super) struct Configuration {
    pub request: LaunchRequest,
    stream: StreamHandle,
    /// Events that the launch itself records: when its blocks have begun, and for its dependents.
    start_event: Option<u64>,
    end_event: Option<u64>,
}

pub(super) fn serve(table: &mut Table) {
    table.add(
        "__cudaLaunchKernel cudaLaunchKernel cudaLaunchCooperativeKernel",
        |call: &mut Call,
         function: u64,
         grid: Dim3,
         block: Dim3,
         [arguments, shared_bytes]: [u64; 2],
         stream: StreamHandle| {
            launch(call, LaunchRequest::new(function, grid.0, block.0, shared_bytes, arguments), stream)
        },
    );
    table.add(
        "cuLaunchKernel cuLaunchCooperativeKernel",
        |call: &mut Call,
         function: u64,
         [grid, block]: [[u32; 3]; 2],
         shared_bytes: u32,
         stream: StreamHandle,
         [arguments, extra]: [u64; 2]| {
            let request = LaunchRequest::new(function, grid, block, shared_bytes.into(), arguments);
            launch(call, LaunchRequest { extra: if is_cooperative(call) { 0 } else { extra }, ..request }, stream)
        },
    );
    table.add(
        "cudaLaunchKernelExC cuLaunchKernelEx",
        |call: &mut Call, [address, function, arguments, extra]: [u64; 4]| {
            let Configuration { request, stream, start_event, end_event } = configuration(call, address, function)?;
            start_event.into_iter().try_for_each(|event| events::record(call, event, stream, 0))?;
            launch(
                call,
                LaunchRequest { arguments, extra: if call.is_runtime() { 0 } else { extra }, ..request },
                stream,
            )?;
            end_event.into_iter().try_for_each(|event| events::record(call, event, stream, 0))
        },
    );
}

fn is_cooperative(call: &Call) -> bool {
    call.name.contains("Cooperative")
}

fn launch(call: &mut Call, mut request: LaunchRequest, stream: StreamHandle) -> Outcome {
    request.launch.cooperative |= is_cooperative(call);
    let stream = match call.stream(stream).and_then(|stream| call.is_capturing(stream).map(|_| stream)) {
        Ok(stream) => stream,
        Err(Status::InvalidHandle) => {
            return Err(call.fail(None, Status::InvalidHandle, "its stream does not exist".into()));
        }
        Err(status @ (Status::CaptureInvalidated | Status::CaptureImplicit)) => {
            return Err(call.fail(None, status, "a capture has failed, or forbids its stream".into()));
        }
        Err(status) => return Err(status),
    };
    let launch = call.prepare_launch(request)?;
    call.queue(stream, Work::Kernel(launch))
}

/// Reads a launch's configuration. Attributes that are hints about speed are passed over.
pub(super) fn configuration(call: &mut Call, address: u64, function: u64) -> Outcome<Configuration> {
    const COOPERATIVE: u32 = 2;
    const CLUSTER: u32 = 4;
    const DEPENDENT: u32 = 6;
    const PROGRAMMATIC_EVENT: u32 = 7;
    const COMPLETION_EVENT: u32 = 12;
    const CARVE_OUT: u32 = 14;
    let mut fields = call.fields(address, 52)?;
    let (grid, block) = (fields.ints(), fields.ints());
    let shared_bytes = if call.is_runtime() { fields.word() } else { fields.int().into() };
    let ([stream, attributes], count) = (fields.words(), fields.int());
    let mut request = LaunchRequest::new(function, grid, block, shared_bytes, 0);
    let (mut start_event, mut end_event) = (None, None);
    for index in 0..count.min(MAX_ATTRIBUTES) {
        let mut attribute = call.fields(attributes + u64::from(index) * ATTRIBUTE_BYTES, 24)?;
        let [kind, _padding] = attribute.ints();
        match kind {
            COOPERATIVE => request.launch.cooperative = attribute.int() != 0,
            CLUSTER => request.launch.cluster = Some(attribute.ints()).filter(|cluster| *cluster != [0; 3]),
            DEPENDENT => request.launch.dependent = attribute.int() != 0,
            PROGRAMMATIC_EVENT => end_event = Some(attribute.word()),
            COMPLETION_EVENT => start_event = Some(attribute.word()),
            CARVE_OUT => request.carve_out = Some(attribute.int()),
            _ => {}
        }
    }
    Ok(Configuration { request, stream: StreamHandle(stream), start_event, end_event })
}
