//! The declarations of cuda.h that we use. Each function is looked up in the driver when it is first called.
//!
//! They are written out because a crate of bindings picks one CUDA version for a whole build, which would be the
//! user's build too. All of these have kept their types since they were added, in CUDA 12.0 at the latest.

#![allow(non_camel_case_types, non_snake_case, clippy::too_many_arguments)]

use std::{
    ffi::{c_char, c_void},
    sync::OnceLock,
};

/// Not an enum, since a later driver may return codes that we do not know.
pub type CUresult = u32;
pub const CUDA_SUCCESS: CUresult = 0;
pub const CUDA_ERROR_NOT_SUPPORTED: CUresult = 801;

pub const CU_MEMHOSTALLOC_DEVICEMAP: u32 = 2;
pub const CU_MEM_ALLOC_GRANULARITY_MINIMUM: u32 = 0;
pub const CU_STREAM_CAPTURE_MODE_THREAD_LOCAL: u32 = 1;

pub type CUdevice = i32;
pub type CUdeviceptr = u64;
pub type CUmemGenericAllocationHandle = u64;

macro_rules! handles {
    ($($name:ident),*) => {$(
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, Default)]
        pub struct $name(pub *mut c_void);
    )*};
}

handles!(CUcontext, CUevent, CUfunction, CUgraph, CUgraphExec, CUmodule, CUstream);

#[repr(C)]
pub struct CUmemLocation {
    pub kind: u32,
    pub id: i32,
}

#[repr(C)]
pub struct CUmemAllocationProp {
    pub kind: u32,
    pub handle_types: u32,
    pub location: CUmemLocation,
    pub windows_metadata: usize,
    pub flags: [u8; 8],
}

#[repr(C)]
pub struct CUmemAccessDesc {
    pub location: CUmemLocation,
    pub flags: u32,
}

#[repr(C, align(8))]
pub struct CUlaunchAttribute {
    pub id: u32,
    pub padding: u32,
    pub value: [u32; 16],
}

#[repr(C)]
pub struct CUlaunchConfig {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
    pub stream: CUstream,
    pub attributes: *const CUlaunchAttribute,
    pub count: u32,
}

#[repr(C, align(128))]
pub struct CUtensorMap(pub [u8; crate::plan::tensor_map::BYTES]);

/// Declares an enum, and in our own tests holds its values to cudarc's, which are generated from cuda.h.
macro_rules! enumeration {
    ($name:ident { $($variant:ident = $value:literal,)* }) => {
        #[repr(u32)]
        #[derive(Clone, Copy, Debug)]
        pub enum $name {
            $($variant = $value,)*
        }
        #[cfg(test)]
        const _: () = { $(assert!($value == cudarc::driver::sys::$name::$variant as u32);)* };
    };
}

enumeration!(CUdevice_attribute {
    CU_DEVICE_ATTRIBUTE_CLOCK_RATE = 13,
    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
    CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE = 36,
    CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH = 37,
    CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE = 38,
    CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR = 39,
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97,
    CU_DEVICE_ATTRIBUTE_VIRTUAL_ADDRESS_MANAGEMENT_SUPPORTED = 102,
});

enumeration!(CUfunction_attribute {
    CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 0,
    CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES = 1,
    CU_FUNC_ATTRIBUTE_NUM_REGS = 4,
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
    CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT = 9,
    CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED = 14,
});

macro_rules! functions {
    ($(fn $name:ident($($parameter:ident: $type:ty),* $(,)?);)*) => {$(
        /// Returns `CUDA_ERROR_NOT_SUPPORTED` if there is no driver, or it lacks the function.
        ///
        /// # Safety
        /// The arguments must be as cuda.h demands.
        pub unsafe fn $name($($parameter: $type),*) -> CUresult {
            type Function = unsafe extern "C" fn($($type),*) -> CUresult;
            static FUNCTION: OnceLock<Option<Function>> = OnceLock::new();
            // SAFETY: the type is that of cuda.h, and the library is never unloaded.
            let find = || Some(*unsafe { super::library().ok()?.get::<Function>(stringify!($name)) }.ok()?);
            // SAFETY: the caller vouches for the arguments.
            FUNCTION.get_or_init(find).map_or(CUDA_ERROR_NOT_SUPPORTED, |call| unsafe { call($($parameter),*) })
        }
    )*};
}

functions! {
    fn cuInit(flags: u32);
    fn cuDriverGetVersion(version: *mut i32);
    fn cuGetErrorString(error: CUresult, text: *mut *const c_char);
    fn cuProfilerStart();
    fn cuProfilerStop();

    fn cuDeviceGetCount(count: *mut i32);
    fn cuDeviceGet(device: *mut CUdevice, ordinal: i32);
    fn cuDeviceGetName(name: *mut c_char, length: i32, device: CUdevice);
    fn cuDeviceGetUuid_v2(uuid: *mut [u8; 16], device: CUdevice);
    fn cuDeviceGetAttribute(value: *mut i32, attribute: CUdevice_attribute, device: CUdevice);
    fn cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    fn cuCtxSetCurrent(context: CUcontext);
    fn cuCtxSynchronize();

    fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    fn cuMemAlloc_v2(address: *mut CUdeviceptr, bytes: usize);
    fn cuMemFree_v2(address: CUdeviceptr);
    fn cuMemHostAlloc(host: *mut *mut c_void, bytes: usize, flags: u32);
    fn cuMemHostGetDevicePointer_v2(address: *mut CUdeviceptr, host: *mut c_void, flags: u32);
    fn cuMemFreeHost(host: *mut c_void);

    fn cuMemGetAllocationGranularity(bytes: *mut usize, properties: *const CUmemAllocationProp, option: u32);
    fn cuMemAddressReserve(start: *mut CUdeviceptr, bytes: usize, alignment: usize, wanted: CUdeviceptr, flags: u64);
    fn cuMemAddressFree(start: CUdeviceptr, bytes: usize);
    fn cuMemCreate(
        pages: *mut CUmemGenericAllocationHandle, bytes: usize, properties: *const CUmemAllocationProp, flags: u64,
    );
    fn cuMemRelease(pages: CUmemGenericAllocationHandle);
    fn cuMemMap(start: CUdeviceptr, bytes: usize, offset: usize, pages: CUmemGenericAllocationHandle, flags: u64);
    fn cuMemUnmap(start: CUdeviceptr, bytes: usize);
    fn cuMemSetAccess(start: CUdeviceptr, bytes: usize, access: *const CUmemAccessDesc, count: usize);

    fn cuMemsetD8Async(to: CUdeviceptr, byte: u8, bytes: usize, stream: CUstream);
    fn cuMemcpyDtoDAsync_v2(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
    fn cuMemcpyHtoDAsync_v2(to: CUdeviceptr, from: *const c_void, bytes: usize, stream: CUstream);
    fn cuMemcpyDtoHAsync_v2(to: *mut c_void, from: CUdeviceptr, bytes: usize, stream: CUstream);

    fn cuModuleLoadData(module: *mut CUmodule, image: *const c_void);
    fn cuModuleUnload(module: CUmodule);
    fn cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    fn cuModuleGetGlobal_v2(address: *mut CUdeviceptr, bytes: *mut usize, module: CUmodule, name: *const c_char);
    fn cuFuncGetAttribute(value: *mut i32, attribute: CUfunction_attribute, function: CUfunction);
    fn cuFuncSetAttribute(function: CUfunction, attribute: CUfunction_attribute, value: i32);

    fn cuLaunchKernel(
        function: CUfunction, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared: u32, stream: CUstream, parameters: *mut *mut c_void, extra: *mut *mut c_void,
    );
    fn cuLaunchCooperativeKernel(
        function: CUfunction, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared: u32, stream: CUstream, parameters: *mut *mut c_void,
    );
    fn cuLaunchKernelEx(
        config: *const CUlaunchConfig, function: CUfunction, parameters: *mut *mut c_void, extra: *mut *mut c_void,
    );
    fn cuTensorMapEncodeTiled(
        map: *mut CUtensorMap, element: u32, rank: u32, first: CUdeviceptr, dims: *const u64, strides: *const u64,
        tile: *const u32, steps: *const u32, interleave: u32, swizzle: u32, l2_promotion: u32, fill: u32,
    );

    fn cuStreamCreate(stream: *mut CUstream, flags: u32);
    fn cuStreamQuery(stream: CUstream);
    fn cuStreamSynchronize(stream: CUstream);
    fn cuEventCreate(event: *mut CUevent, flags: u32);
    fn cuEventDestroy_v2(event: CUevent);
    fn cuEventRecord(event: CUevent, stream: CUstream);
    fn cuEventElapsedTime(milliseconds: *mut f32, start: CUevent, end: CUevent);

    fn cuStreamBeginCapture_v2(stream: CUstream, mode: u32);
    fn cuStreamEndCapture(stream: CUstream, graph: *mut CUgraph);
    fn cuGraphInstantiateWithFlags(executable: *mut CUgraphExec, graph: CUgraph, flags: u64);
    fn cuGraphLaunch(executable: CUgraphExec, stream: CUstream);
    fn cuGraphDestroy(graph: CUgraph);
    fn cuGraphExecDestroy(executable: CUgraphExec);
}

#[cfg(test)]
mod tests {
    use super::*;
    use cudarc::driver::sys as generated;
    use std::mem::offset_of;

    #[test]
    fn structs_and_constants_are_those_of_cuda_h() {
        macro_rules! same_layout {
            ($name:ident: $($ours:ident = $theirs:ident),*) => {
                assert_eq!(size_of::<$name>(), size_of::<generated::$name>());
                $(assert_eq!(offset_of!($name, $ours), offset_of!(generated::$name, $theirs));)*
            };
        }
        same_layout!(CUmemAllocationProp: location = location, flags = allocFlags);
        same_layout!(CUmemAccessDesc: flags = flags);
        same_layout!(CUlaunchAttribute: value = value);
        same_layout!(CUlaunchConfig: shared = sharedMemBytes, stream = hStream, attributes = attrs, count = numAttrs);
        same_layout!(CUtensorMap:);
        assert_eq!(
            [CUDA_ERROR_NOT_SUPPORTED, CU_MEM_ALLOC_GRANULARITY_MINIMUM, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL],
            [
                generated::CUresult::CUDA_ERROR_NOT_SUPPORTED as u32,
                generated::CUmemAllocationGranularity_flags::CU_MEM_ALLOC_GRANULARITY_MINIMUM as u32,
                generated::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL as u32,
            ]
        );
        assert_eq!(CU_MEMHOSTALLOC_DEVICEMAP, generated::CU_MEMHOSTALLOC_DEVICEMAP);
    }
}
