//! The calls that came with Hopper: launches in clusters, and tensor maps. The structs are those of cuda.h.

use super::{Address, Launch, Result, Status, Stream, function};
use crate::plan::{
    BufferSpec, ElementType,
    tensor_map::{self, TensorMapSpec},
};
use cudarc_driver::driver::sys;
use std::{ffi::c_void, ptr};

const COOPERATIVE: u32 = 2;
const CLUSTER_DIMENSION: u32 = 4;

/// `CUlaunchAttribute`.
#[repr(C, align(8))]
struct Attribute {
    id: u32,
    padding: u32,
    value: [u32; 16],
}

/// `CUlaunchConfig`.
#[repr(C)]
struct Config {
    grid: [u32; 3],
    block: [u32; 3],
    shared: u32,
    stream: sys::CUstream,
    attributes: *const Attribute,
    count: u32,
}

/// `CUtensorMap`.
#[repr(C, align(128))]
struct Encoded([u8; tensor_map::BYTES]);

fn checked(call: &'static str, code: sys::CUresult) -> Result<()> {
    if code == sys::CUresult::CUDA_SUCCESS { Ok(()) } else { Err(Status { call, code }) }
}

/// # Safety
/// `parameters` must hold a pointer for each of the kernel's parameters, to as many bytes as it takes.
pub(crate) unsafe fn launch_in_clusters(
    stream: Stream,
    launch: &Launch,
    cluster: [usize; 3],
    parameters: *mut *mut c_void,
) -> Result<()> {
    type LaunchEx =
        unsafe extern "C" fn(*const Config, sys::CUfunction, *mut *mut c_void, *mut *mut c_void) -> sys::CUresult;
    const CALL: &str = "cuLaunchKernelEx";
    let attribute = |id, words: [usize; 3]| Attribute {
        id,
        padding: 0,
        value: std::array::from_fn(|at| words.get(at).map_or(0, |word| *word as u32)),
    };
    let attributes = [attribute(CLUSTER_DIMENSION, cluster), attribute(COOPERATIVE, [1, 0, 0])];
    let config = Config {
        grid: launch.grid.map(|n| n as u32),
        block: launch.block.map(|n| n as u32),
        shared: launch.shared as u32,
        stream: stream.0,
        attributes: attributes.as_ptr(),
        count: 1 + u32::from(launch.cooperative),
    };
    // SAFETY: that is the function's type, the attributes outlive the call, and the caller vouches for the parameters.
    checked(CALL, unsafe { function::<LaunchEx>(CALL)?(&config, launch.function.0, parameters, ptr::null_mut()) })
}

/// The bytes of a validated map over a buffer whose first element is at `first`.
pub(crate) fn encode_tensor_map(map: &TensorMapSpec, spec: &BufferSpec, first: Address) -> Result<Vec<u8>> {
    type Wide = *const u64;
    type Narrow = *const u32;
    type Encode = unsafe extern "C" fn(
        *mut Encoded,
        u32,
        u32,
        u64,
        Wide,
        Wide,
        Narrow,
        Narrow,
        u32,
        u32,
        u32,
        u32,
    ) -> sys::CUresult;
    const CALL: &str = "cuTensorMapEncodeTiled";
    // `CUtensorMapDataType`. A copy needs only the size, but a reduction needs the type.
    let element = match (spec.element, spec.element.size()) {
        (ElementType::I32, _) => 3,
        (ElementType::I64, _) => 5,
        (ElementType::F16, _) => 6,
        (ElementType::F32, _) => 7,
        (ElementType::F64, _) => 8,
        (ElementType::Bf16, _) => 9,
        (_, 1) => 0,
        (_, 2) => 1,
        (_, 4) => 2,
        _ => 4,
    };
    // The driver lists the innermost dimension first, and leaves out its stride. Room for five is always there.
    let padded = |values: &[usize], skip: usize| -> [u64; 5] {
        std::array::from_fn(|axis| values.iter().rev().nth(axis + skip).map_or(0, |value| *value as u64))
    };
    let (dims, strides) = (padded(spec.dims(), 0), padded(&tensor_map::byte_strides(spec), 1));
    let (tile, every_element) = (padded(&map.tile, 0).map(|side| side as u32), [1u32; 5]);
    let (rank, swizzle) = (map.tile.len().min(5) as u32, (map.swizzle / 16).checked_ilog2().unwrap_or(0));
    let mut encoded = Encoded([0; tensor_map::BYTES]);
    let (dims, strides, tile, steps) = (dims.as_ptr(), strides.as_ptr(), tile.as_ptr(), every_element.as_ptr());
    // SAFETY: that is the function's type, and each array has five entries, which is the most that it reads.
    checked(CALL, unsafe {
        function::<Encode>(CALL)?(&mut encoded, element, rank, first, dims, strides, tile, steps, 0, swizzle, 0, 0)
    })?;
    Ok(encoded.0.to_vec())
}
