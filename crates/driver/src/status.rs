//! CUDA's error codes. The runtime and the driver give most of them the same number.

/// What a call gives: success, or one of CUDA's errors.
pub(crate) type Outcome<T = ()> = Result<T, Status>;

/// An error that the stand-in returns, with the runtime's number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Status {
    InvalidValue = 1,
    OutOfMemory = 2,
    NotInitialised = 3,
    InvalidPitch = 12,
    InvalidSymbol = 13,
    InvalidChannelDescriptor = 20,
    InvalidCopyDirection = 21,
    InvalidFilterSetting = 26,
    InvalidNormSetting = 27,
    InvalidDevice = 101,
    InvalidImage = 200,
    InvalidContext = 201,
    NoKernelImage = 209,
    UnsupportedLimit = 215,
    InvalidPtx = 218,
    FileNotFound = 301,
    InvalidHandle = 400,
    IllegalState = 401,
    NotFound = 500,
    NotReady = 600,
    IllegalAddress = 700,
    LaunchOutOfResources = 701,
    LaunchTimeout = 702,
    Assert = 710,
    AlreadyRegistered = 712,
    NotRegistered = 713,
    MisalignedAddress = 716,
    LaunchFailure = 719,
    CooperativeLaunchTooLarge = 720,
    NotSupported = 801,
    CaptureUnsupported = 900,
    CaptureInvalidated = 901,
    CaptureMerge = 902,
    CaptureUnmatched = 903,
    CaptureUnjoined = 904,
    CaptureIsolation = 905,
    CaptureImplicit = 906,
    CapturedEvent = 907,
    GraphUpdateFailure = 910,
    InvalidClusterSize = 912,
}

impl Status {
    /// The number that the driver gives it.
    pub(crate) fn driver_code(self) -> u32 {
        if (10..100).contains(&(self as u32)) { Self::InvalidValue as u32 } else { self as u32 }
    }
}

/// A code, the ends of its names in the runtime and in the driver, and CUDA's words for it, which programs print.
#[rustfmt::skip]
const CODES: &[(u32, &str, &str, &str)] = &[
    (1, "InvalidValue", "INVALID_VALUE", "invalid argument"),
    (2, "MemoryAllocation", "OUT_OF_MEMORY", "out of memory"),
    (3, "InitializationError", "NOT_INITIALIZED", "initialization error"),
    (9, "InvalidConfiguration", "", "invalid configuration argument"),
    (12, "InvalidPitchValue", "", "invalid pitch argument"),
    (13, "InvalidSymbol", "", "invalid device symbol"),
    (20, "InvalidChannelDescriptor", "", "invalid channel descriptor"),
    (21, "InvalidMemcpyDirection", "", "invalid copy direction for memcpy"),
    (26, "InvalidFilterSetting", "", "linear filtering not supported for non-float type"),
    (27, "InvalidNormSetting", "", "read as normalized float not supported for data type"),
    (98, "InvalidDeviceFunction", "", "invalid device function"),
    (100, "NoDevice", "NO_DEVICE", "no CUDA-capable device is detected"),
    (101, "InvalidDevice", "INVALID_DEVICE", "invalid device ordinal"),
    (200, "InvalidKernelImage", "INVALID_IMAGE", "device kernel image is invalid"),
    (201, "DeviceUninitialized", "INVALID_CONTEXT", "invalid device context"),
    (209, "NoKernelImageForDevice", "NO_BINARY_FOR_GPU", "no kernel image is available for execution on the device"),
    (215, "UnsupportedLimit", "UNSUPPORTED_LIMIT", "limit is not supported on this architecture"),
    (218, "InvalidPtx", "INVALID_PTX", "a PTX JIT compilation failed"),
    (301, "FileNotFound", "FILE_NOT_FOUND", "file not found"),
    (400, "InvalidResourceHandle", "INVALID_HANDLE", "invalid resource handle"),
    (401, "IllegalState", "ILLEGAL_STATE", "the operation cannot be performed in the present state"),
    (500, "SymbolNotFound", "NOT_FOUND", "named symbol not found"),
    (600, "NotReady", "NOT_READY", "device not ready"),
    (700, "IllegalAddress", "ILLEGAL_ADDRESS", "an illegal memory access was encountered"),
    (701, "LaunchOutOfResources", "LAUNCH_OUT_OF_RESOURCES", "too many resources requested for launch"),
    (702, "LaunchTimeout", "LAUNCH_TIMEOUT", "the launch timed out and was terminated"),
    (710, "Assert", "ASSERT", "device-side assert triggered"),
    (712, "HostMemoryAlreadyRegistered", "HOST_MEMORY_ALREADY_REGISTERED", "part or all of the requested memory range is already mapped"),
    (713, "HostMemoryNotRegistered", "HOST_MEMORY_NOT_REGISTERED", "pointer does not correspond to a registered memory region"),
    (715, "IllegalInstruction", "ILLEGAL_INSTRUCTION", "an illegal instruction was encountered"),
    (716, "MisalignedAddress", "MISALIGNED_ADDRESS", "misaligned address"),
    (719, "LaunchFailure", "LAUNCH_FAILED", "unspecified launch failure"),
    (720, "CooperativeLaunchTooLarge", "COOPERATIVE_LAUNCH_TOO_LARGE", "too many blocks in cooperative launch"),
    (800, "NotPermitted", "NOT_PERMITTED", "operation not permitted"),
    (801, "NotSupported", "NOT_SUPPORTED", "operation not supported"),
    (900, "StreamCaptureUnsupported", "STREAM_CAPTURE_UNSUPPORTED", "operation not permitted when stream is capturing"),
    (901, "StreamCaptureInvalidated", "STREAM_CAPTURE_INVALIDATED", "operation failed due to a previous error during capture"),
    (902, "StreamCaptureMerge", "STREAM_CAPTURE_MERGE", "operation would result in a merge of separate capture sequences"),
    (903, "StreamCaptureUnmatched", "STREAM_CAPTURE_UNMATCHED", "capture was not ended in the same stream as it began"),
    (904, "StreamCaptureUnjoined", "STREAM_CAPTURE_UNJOINED", "capturing stream has unjoined work"),
    (905, "StreamCaptureIsolation", "STREAM_CAPTURE_ISOLATION", "dependency created on uncaptured work in another stream"),
    (906, "StreamCaptureImplicit", "STREAM_CAPTURE_IMPLICIT", "operation would make the legacy stream depend on a capturing blocking stream"),
    (907, "CapturedEvent", "CAPTURED_EVENT", "operation not permitted on an event last recorded in a capturing stream"),
    (908, "StreamCaptureWrongThread", "STREAM_CAPTURE_WRONG_THREAD", "attempt to terminate a thread-local capture sequence from another thread"),
    (910, "GraphExecUpdateFailure", "GRAPH_EXEC_UPDATE_FAILURE", "the graph update was not performed because it included changes which violated constraints specific to instantiated graph update"),
    (912, "InvalidClusterSize", "INVALID_CLUSTER_SIZE", "a kernel launch error has occurred due to cluster misconfiguration"),
    (999, "Unknown", "UNKNOWN", "unknown error"),
];

fn find(code: u32) -> Option<(u32, &'static str, &'static str, &'static str)> {
    CODES.iter().copied().find(|row| row.0 == code)
}

pub(crate) fn runtime_name(code: u32) -> Option<String> {
    if code == 0 { Some("cudaSuccess".into()) } else { find(code).map(|row| format!("cudaError{}", row.1)) }
}

pub(crate) fn driver_name(code: u32) -> Option<String> {
    let name = find(code).map(|row| row.2).filter(|name| !name.is_empty());
    if code == 0 { Some("CUDA_SUCCESS".into()) } else { name.map(|name| format!("CUDA_ERROR_{name}")) }
}

pub(crate) fn description(code: u32) -> Option<&'static str> {
    if code == 0 { Some("no error") } else { find(code).map(|row| row.3) }
}
