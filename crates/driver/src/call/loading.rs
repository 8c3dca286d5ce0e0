//! Reads a module's code out of the program, and finds kernels and variables in it.

use std::sync::{Arc, OnceLock};

use kernelgate_emulator::{Kernel, LoadError, Module};

use super::{Call, require};
use crate::code::CompiledKernel;
use crate::problem::{Problem, ProblemKind};
use crate::record::MemoryKind;
use crate::state::allocations::Allocation;
use crate::state::modules::{LoadedKernel, LoadedModule};
use crate::status::{Outcome, Status};

/// How the struct that nvcc wraps a fatbin in starts, a fatbin itself, and a cubin.
const WRAPPER_MAGIC: [u8; 4] = 0x4662_43B1_u32.to_le_bytes();
const FATBIN_MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();
const ELF_MAGIC: [u8; 4] = *b"\x7fELF";
/// The version of a wrapper that also lists the fatbins from which its own was linked.
const LINKED_WRAPPER: u32 = 2;
const MAX_IMAGE_BYTES: u64 = 1 << 31;

impl Call<'_> {
    /// The fatbin, cubin or PTX at an address, whose size only its contents tell, and the fatbins that it was linked from.
    pub(crate) fn read_image(&mut self, address: u64) -> Outcome<(Vec<u8>, Vec<Vec<u8>>)> {
        require(address != 0)?;
        let start = self.program.read(address, 4);
        let bytes = if start == WRAPPER_MAGIC {
            let mut wrapper = self.fields(address, 24)?;
            let ([_, version], [fatbin, mut list]) = (wrapper.ints(), wrapper.words());
            let mut parts = Vec::new();
            while version == LINKED_WRAPPER
                && let [part @ (1..)] = self.list(list, 1)?[..]
            {
                parts.push(self.read_image(part)?.0);
                list += 8;
            }
            return Ok((self.read_image(fatbin)?.0, parts));
        } else if start == FATBIN_MAGIC {
            let [head, body] = self.fields(address, 16)?.words();
            body.saturating_add(head >> 48)
        } else if start == ELF_MAGIC {
            // The tables of segments and of sections come last.
            let [.., segments, sections, sizes, counts] = self.fields(address, 64)?.words::<8>();
            let segments_end = segments.saturating_add((sizes >> 48) * (counts & 0xFFFF));
            segments_end.max(sections.saturating_add((counts >> 16 & 0xFFFF) * (counts >> 32 & 0xFFFF)))
        } else {
            return Ok((self.program.read_text(address), Vec::new()));
        };
        if bytes > MAX_IMAGE_BYTES {
            Err(Status::InvalidImage)
        } else {
            Ok((self.program.read(address, bytes as usize), Vec::new()))
        }
    }

    /// Reads an image as a module with variables of its own.
    pub(crate) fn load_image(&mut self, image: Vec<u8>, parts: &[Vec<u8>]) -> Outcome<Arc<LoadedModule>> {
        let machine = self.driver.machine;
        let parts = self.driver.modules.compiled.get(&image).map_or(parts, std::slice::from_ref);
        let code = self.driver.reader.read(image, parts, &machine).map_err(|why| {
            self.refuse(ProblemKind::UnsupportedKernel, &format!("a module cannot be read: {why}"), "build it again");
            Status::InvalidImage
        })?;
        // The emulator gives equal texts the same variables, and each load must have its own.
        let parse = |ptx| Module::parse(&format!("{ptx}\n// {:#x}\n", self.driver.new_handle()));
        let emulated = match code.ptx.as_ref().map(parse) {
            Some(Ok(module)) => Some(module),
            None if self.driver.is_dry && code.cubin.is_some() => None,
            Some(Err(error)) => {
                self.refuse(
                    ProblemKind::UnsupportedKernel,
                    &format!("a module cannot be read: {error}"),
                    "check it with ptxas",
                );
                return Err(Status::InvalidPtx);
            }
            None => {
                let (name, capability) = (machine.name, machine.capability);
                let why = format!(
                    "a module holds no PTX for the profile {name}, and the emulator cannot run machine code: it has {}",
                    code.contents
                );
                let flag = format!("-gencode arch=compute_{capability},code=compute_{capability}");
                let next = match code.contents.contains("PTX") {
                    true => format!("set run.profile to a GPU that can run that PTX, or build it with {flag}"),
                    false => format!("build it under `cargo kernelgate exec`, or with {flag}"),
                };
                self.refuse(ProblemKind::NoPtx, &why, &next);
                return Err(Status::NoKernelImage);
            }
        };
        let can_signal_host = code.ptx.as_ref().is_some_and(|ptx| ptx.contains(".sys") || ptx.contains("st.volatile"));
        Ok(Arc::new(LoadedModule { code: Arc::new(code), emulated, can_signal_host }))
    }

    pub(crate) fn module(&mut self, handle: u64) -> Outcome<Arc<LoadedModule>> {
        let entry = self.driver.modules.by_handle.get(&handle).ok_or(Status::InvalidHandle)?;
        if let Some(loaded) = &entry.loaded {
            return Ok(loaded.clone());
        }
        let (image, parts) = self.read_image(entry.registered_at.unwrap_or(0))?;
        let loaded = self.load_image(image, &parts)?;
        self.driver.modules.by_handle.entry(handle).and_modify(|entry| entry.loaded = Some(loaded.clone()));
        Ok(loaded)
    }

    /// The kernel that a handle or a stub's address stands for.
    pub(crate) fn kernel(&mut self, key: u64) -> Outcome<Arc<LoadedKernel>> {
        let function = self.driver.modules.functions.get(&key).ok_or(Status::InvalidHandle)?;
        if let Some(loaded) = &function.loaded {
            return Ok(loaded.clone());
        }
        let symbol = function.symbol.clone();
        let module = self.module(function.module)?;
        let compiled = module.code.cubin.as_ref().and_then(|cubin| self.driver.reader.kernel(cubin, &symbol));
        let (name, is_compiled) = (self.driver.reader.source_name(&symbol).into(), compiled.is_some());
        let starts_dependents_early = module.code.ptx.as_ref().is_some_and(|ptx| starts_dependents_early(ptx, &symbol));
        let mut kernel = LoadedKernel {
            module,
            symbol,
            name,
            compiled: compiled.unwrap_or_default(),
            starts_dependents_early,
            emulated: OnceLock::new(),
            may_observe_atomics: OnceLock::new(),
        };
        if !is_compiled {
            let lowered = self.lowered(&kernel)?;
            kernel.compiled = CompiledKernel {
                parameter_sizes: lowered.parameter_sizes(),
                shared_bytes: lowered.static_shared_bytes() as u32,
                max_threads: lowered.max_threads(),
                ..CompiledKernel::default()
            };
        }
        let kernel = Arc::new(kernel);
        self.driver.modules.functions.entry(key).and_modify(|function| function.loaded = Some(kernel.clone()));
        Ok(kernel)
    }

    /// The kernel as the emulator runs it. One that it cannot run is refused.
    pub(crate) fn lowered(&mut self, kernel: &LoadedKernel) -> Outcome<Kernel> {
        let error = match kernel.emulated().ok_or(Status::NotFound)? {
            Ok(lowered) => return Ok(lowered.clone()),
            Err(error) => error,
        };
        let (origin, kind) = (self.origin(), ProblemKind::UnsupportedKernel);
        self.is_explained = true;
        self.driver.report(kind, [Some(origin), None], |driver| {
            let message = format!("{error}\n  in {}", driver.describe_launch(&kernel.name, origin));
            let next = match error {
                LoadError::NoSuchKernel { .. } => "build all of its files under `cargo kernelgate exec`",
                _ => "run this kernel on a GPU",
            };
            Problem { kernel: Some(kernel.name.to_string()), ..Problem::new(kind, message).next(next) }
        });
        Err(Status::NotSupported)
    }

    /// The address and size of a module's variable. `registered_bytes` is its size where there is no PTX to ask.
    pub(crate) fn variable(&mut self, module: u64, symbol: &str, registered_bytes: Option<u64>) -> Outcome<(u64, u64)> {
        let loaded = self.module(module)?;
        let (buffer, bytes) = match (&loaded.emulated, registered_bytes) {
            (Some(module), _) => {
                let buffer = self.driver.device.symbol(module, symbol).map_err(|_| Status::NotFound)?;
                (buffer, self.driver.device.read(buffer).len() as u64)
            }
            (None, Some(bytes)) => {
                (self.driver.device.alloc_untyped(symbol, 0).map_err(|_| Status::OutOfMemory)?, bytes)
            }
            (None, None) => return Err(Status::NotFound),
        };
        let listed = self.driver.allocations.get_mut(self.driver.device.address(buffer)).map(|it| it.start);
        Ok((listed.unwrap_or_else(|| self.driver.adopt(buffer, MemoryKind::Variable, bytes)), bytes))
    }

    /// Moves the variable at an address into memory that the host shares, and returns its address there.
    pub(crate) fn make_managed(&mut self, address: u64) -> Outcome<u64> {
        let variable = self.driver.allocations.near(address).cloned().ok_or(Status::InvalidSymbol)?;
        if variable.is_host_addressed() {
            return Ok(variable.start);
        }
        let initial = self.driver.device.read(variable.buffer).to_vec();
        let start = self.share_with_host(variable.buffer, variable.bytes)?;
        self.program.write(start, &initial);
        self.driver.allocations.add(Allocation { start, ..variable });
        Ok(start)
    }
}

/// Compilers close a function's body at the start of a line.
fn starts_dependents_early(ptx: &str, symbol: &str) -> bool {
    const TRIGGER: &str = "griddepcontrol.launch_dependents";
    let body = || Some(ptx.rsplit_once(&format!(".entry {symbol}("))?.1.split_once("\n}")?.0);
    ptx.contains(TRIGGER) && body().is_none_or(|body| body.contains(TRIGGER) || body.contains("call.uni"))
}
