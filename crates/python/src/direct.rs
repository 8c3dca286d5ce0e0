//! The emulator under `--kernelgate-emulate`, for tensors in the host's memory.

use crate::{error::runtime_error, jit::GpuModel};
use kernelgate::internal::{
    Package,
    direct::{self, HostStorage, Launched},
};
use kernelgate_core::base::poison::{self, POISON};
use kernelgate_emulator::{BufferRole, Launch, TensorElement, TensorMap};
use pyo3::{exceptions::PyValueError, prelude::*};
use std::{collections::BTreeSet, path::PathBuf};

/// An emulated GPU with a project's settings.
#[pyclass(module = "kernelgate._native")]
struct DirectGpu(direct::DirectGpu);

/// A kernel that it has loaded.
#[pyclass(frozen, module = "kernelgate._native")]
struct DirectKernel(direct::DirectKernel);

/// A storage to place, as `_triton.direct.Storage` has it.
#[derive(FromPyObject)]
struct Storage {
    name: String,
    address: usize,
    size: usize,
    element_size: usize,
    /// That of an array of bools, with one for each byte.
    flags_address: Option<usize>,
    is_written: bool,
    is_scratch: bool,
    is_mapped: bool,
}

/// A launch, as `_triton.gpu.Launch` has it.
#[derive(FromPyObject)]
struct Geometry {
    grid: [u32; 3],
    threads: u32,
    shared_bytes: u32,
    cluster_blocks: u32,
    cooperative: bool,
}

/// A tiled tensor map, as `_triton.gpu.TensorMap` has it.
#[derive(FromPyObject)]
struct TiledMap {
    element: u32,
    dims: Vec<u64>,
    strides: Vec<u64>,
    tile: Vec<u32>,
    swizzle: u32,
    fills_nan: bool,
}

#[pymethods]
impl DirectGpu {
    #[new]
    fn new(folder: PathBuf) -> PyResult<Self> {
        direct::DirectGpu::open(&Package::around(&folder)).map(Self).map_err(runtime_error)
    }

    #[getter]
    fn model(&self) -> GpuModel {
        self.0.machine.into()
    }

    fn load(&self, ptx: &str, cubin: &[u8], name: &str) -> PyResult<DirectKernel> {
        self.0.load(ptx, cubin, name).map(DirectKernel).map_err(runtime_error)
    }

    fn place(&mut self, storage: Storage) -> PyResult<u64> {
        let Storage { name, address, size, element_size, flags_address, is_written, is_scratch, is_mapped } = storage;
        // SAFETY: the caller gives the address and size of a storage that is not empty, and holds it meanwhile.
        let bytes = unsafe { std::slice::from_raw_parts(address as *const u8, size) };
        // SAFETY: the same holds for its flags.
        let unwritten = flags_address.map(|flags| unsafe { std::slice::from_raw_parts(flags as *const bool, size) });
        let role = match (is_scratch, is_written) {
            (true, _) => BufferRole::Scratch,
            (false, true) => BufferRole::Result,
            (false, false) => BufferRole::Input,
        };
        self.0
            .place(&HostStorage { name: &name, element_size, bytes, unwritten, role, is_mapped })
            .map_err(runtime_error)
    }

    /// Gives what the kernel printed, or the name of a storage that it wrote and that was not placed as written.
    fn launch(
        &mut self,
        python: Python<'_>,
        kernel: &DirectKernel,
        geometry: Geometry,
        parameters: Vec<Vec<u8>>,
    ) -> PyResult<(String, Option<String>)> {
        let launch = Launch {
            dynamic_shared_bytes: geometry.shared_bytes,
            cooperative: geometry.cooperative,
            cluster: (geometry.cluster_blocks > 1).then_some([geometry.cluster_blocks, 1, 1]),
            parameters,
            ..Launch::new(geometry.grid, [geometry.threads, 1, 1])
        };
        Ok(match python.detach(|| self.0.launch(&kernel.0, launch)).map_err(runtime_error)? {
            Launched::Finished(printed) => (printed, None),
            Launched::WroteInput(name) => (String::new(), Some(name)),
        })
    }

    fn fetch(&self, position: usize, storage: Storage) -> Option<Vec<u8>> {
        // SAFETY: as for `place`. A kernel may write any tensor that it is given.
        self.0.fetch(position, unsafe { std::slice::from_raw_parts_mut(storage.address as *mut u8, storage.size) })
    }

    fn clear(&mut self) {
        self.0.clear();
    }

    fn waived(&self) -> BTreeSet<String> {
        self.0.waived()
    }
}

#[pymethods]
impl DirectKernel {
    /// Its registers, its stack in bytes, and the most threads that a block of it may have.
    #[getter]
    fn resources(&self) -> (u32, u32, u32) {
        (self.0.registers, self.0.stack_bytes, self.0.max_threads)
    }
}

/// Clears the flags of a storage's bytes that have lost their poison. Gives whether any is left.
#[pyfunction]
fn clear_overwritten(address: usize, flags_address: usize, size: usize) -> bool {
    // SAFETY: the caller gives a storage that is not empty and an array of as many bools, and holds both meanwhile.
    let (bytes, flags) = unsafe {
        let flags = std::slice::from_raw_parts_mut(flags_address as *mut bool, size);
        (std::slice::from_raw_parts(address as *const u8, size), flags)
    };
    poison::clear_overwritten(bytes, flags)
}

/// The emulator's bytes of a tensor map over the memory at `address`.
#[pyfunction]
fn encode_tensor_map(map: TiledMap, address: u64) -> PyResult<Vec<u8>> {
    let TiledMap { element, dims, strides, tile, swizzle, fills_nan } = map;
    let element = TensorElement::from_driver(element)
        .ok_or_else(|| PyValueError::new_err("the emulator has no tensor maps of packed elements"))?;
    let element_strides = vec![1; tile.len()];
    let map = TensorMap { element, address, dims, strides, tile, element_strides, interleave: 0, swizzle, fills_nan };
    map.encode().map(Vec::from).map_err(|why| PyValueError::new_err(format!("invalid tensor descriptor: {why}")))
}

pub(crate) fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<DirectGpu>()?;
    module.add_class::<DirectKernel>()?;
    module.add("POISON", &POISON[..])?;
    module.add_function(wrap_pyfunction!(clear_overwritten, module)?)?;
    module.add_function(wrap_pyfunction!(encode_tensor_map, module)?)
}
