//! The emulator under a project's own tests, whose tensors lie in the host's memory.
//!
//! Each launch gets a copy of the tensors that it is given, as buffers with bounds and names of their own, and what it
//! wrote is copied back. The host keeps the flags of the bytes that nothing has written, and those bytes hold [`poison`].

use super::last_printed;
use crate::{
    base::{Error, ErrorKind, Result, poison, text::indent},
    code::ptx::map_files,
    compile::EmbeddedCode,
    device::{stand_in, waivers::Waivers},
    plan::{Waiver, machine_of_profile},
    project::{
        paths::Package,
        settings::{SETTINGS_FILE, Settings},
    },
};
use kernelgate_driver::CodeReader;
use kernelgate_emulator::{self as ptx, BufferId, BufferRole, Machine};
use std::collections::BTreeSet;

/// An emulated GPU with the profile and the waivers of a project's settings.
pub struct DirectGpu {
    pub machine: Machine,
    device: ptx::Device,
    options: ptx::Options,
    waivers: Waivers,
    /// With a slash at its end.
    root: String,
    /// The buffers of the next launch.
    placed: Vec<Placed>,
}

/// A tensor's storage, as the launch's buffer.
struct Placed {
    buffer: BufferId,
    host_address: u64,
    role: BufferRole,
}

/// A tensor's storage in the host's memory.
pub struct HostStorage<'a> {
    /// That of the kernel's parameter.
    pub name: &'a str,
    pub element_size: usize,
    pub bytes: &'a [u8],
    /// A flag for each byte, if any is unwritten.
    pub unwritten: Option<&'a [bool]>,
    pub role: BufferRole,
    /// Whether kernels may reach it by its address on the host, as through a table of pointers.
    pub is_mapped: bool,
}

/// A kernel that is ready to be launched.
pub struct DirectKernel {
    kernel: ptx::Kernel,
    pub registers: u32,
    pub stack_bytes: u32,
    pub max_threads: u32,
}

/// How a launch ended.
pub enum Launched {
    /// It printed this.
    Finished(String),
    /// It changed a storage that was placed as an input. Place them all again, with that one as a result.
    WroteInput(String),
}

impl DirectGpu {
    pub fn open(package: &Package) -> Result<Self> {
        let settings = Settings::load(package)?;
        let machine = machine_of_profile(&settings.run.profile)?;
        Ok(Self {
            machine,
            device: ptx::Device::new(machine),
            options: stand_in::options(&settings)?,
            waivers: Waivers::new(settings.run.waivers),
            root: format!("{}/", package.root().display()),
            placed: Vec::new(),
        })
    }

    /// Loads a kernel from its PTX. The cubin that was made of that says what it uses of the GPU.
    pub fn load(&self, text: &str, cubin: &[u8], name: &str) -> Result<DirectKernel> {
        let text = map_files(text, &|path| path.strip_prefix(&self.root).unwrap_or(&path).to_owned());
        let kernel = ptx::Module::parse(&text).and_then(|module| module.kernel(name)).map_err(|error| {
            Error::unavailable(format!("`{name}` cannot run on the emulator: {error}")).next("run this test on a GPU")
        })?;
        let resources = EmbeddedCode.kernel(cubin, name).unwrap_or_default().resources;
        let (registers, stack_bytes) = (resources.registers, resources.stack_bytes);
        let max_threads = Machine::max_block_threads(registers);
        Ok(DirectKernel { kernel: kernel.with_resources(resources), registers, stack_bytes, max_threads })
    }

    /// Copies a storage in for the next launch, and returns its address on the device.
    pub fn place(&mut self, storage: &HostStorage) -> Result<u64> {
        let HostStorage { name, element_size, bytes, unwritten, role, is_mapped } = *storage;
        let failed = |error: ptx::MemoryError| Error::unavailable(error.to_string());
        let (buffer, host_address) =
            (self.device.alloc(name, element_size, bytes.len()).map_err(failed)?, bytes.as_ptr() as u64);
        self.placed.push(Placed { buffer, host_address, role });
        match unwritten {
            Some(flags) => poison::written_runs(flags)
                .into_iter()
                .try_for_each(|run| self.device.write(buffer, run.start, &bytes[run])),
            None => self.device.write(buffer, 0, bytes),
        }
        .map_err(failed)?;
        if is_mapped {
            self.device.map(buffer, host_address);
        }
        Ok(self.device.address(buffer))
    }

    /// Runs a kernel on the storages that have been placed. A fault is an error of the kind [`Host`](ErrorKind::Host).
    pub fn launch(&mut self, kernel: &DirectKernel, mut launch: ptx::Launch) -> Result<Launched> {
        launch.roles = self.placed.iter().map(|placed| (placed.buffer, placed.role)).collect();
        // The storages of two launches are different buffers, so no overlap between them could be seen.
        (launch.dependent, launch.has_dependent) = (false, Some(false));
        let fault = match self.device.launch(&kernel.kernel, &launch, &self.options) {
            Ok(stats) => {
                self.waivers.note(&stats.waived);
                return Ok(Launched::Finished(stats.printed));
            }
            Err(fault) => fault,
        };
        match &fault.kind {
            ptx::FaultKind::InputOverwritten { place } => Ok(Launched::WroteInput(place.name.clone())),
            ptx::FaultKind::TooLarge { .. } => {
                Err(Error::unavailable(fault.to_string()).next("give the test a smaller size, or run it on a GPU"))
            }
            _ => {
                let offer = Waiver::silencing(&fault).map_or(String::new(), |waiver| {
                    format!("\n  if it is meant, add to {SETTINGS_FILE}:\n{}", indent(&waiver.as_setting(), 4))
                });
                Err(Error::new(ErrorKind::Host, format!("{fault}{offer}{}", last_printed(&fault.printed))))
            }
        }
    }

    /// Copies what the launch left in the storage that was placed at `position` back to the host, where bytes that are
    /// still unwritten keep their poison. Returns their flags, if there are any.
    pub fn fetch(&self, position: usize, host: &mut [u8]) -> Option<Vec<u8>> {
        let buffer = self.placed[position].buffer;
        let data = self.device.read(buffer);
        if self.device.first_undefined(buffer, 0..data.len()).is_none() {
            // A tensor that is only read may lie in memory that cannot be written.
            if host != data {
                host.copy_from_slice(data);
            }
            return None;
        }
        Some(poison::copy_defined(host, data, &self.device.defined(buffer)))
    }

    /// Frees the buffers of the last launch.
    pub fn clear(&mut self) {
        for Placed { buffer, host_address, .. } in self.placed.drain(..) {
            self.device.unmap(host_address);
            _ = self.device.free(buffer);
        }
    }

    /// The waivers that some launch has needed.
    pub fn waived(&self) -> BTreeSet<String> {
        self.waivers.matched()
    }
}
