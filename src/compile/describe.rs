//! Picks one kernel out of a compiler's output, and works out its hash, parameters and resources.

use super::{
    Kernel, Parameter, ParameterKind, Resources,
    cache::Output,
    compile_error,
    formats::{
        cubin::{Cubin, SharedCode},
        hsaco::CodeObject,
        ptxas_log,
    },
    inputs::CompilerInputs,
    signature,
};
use crate::{
    base::{Digest, Result, Target},
    code::ptx::Outline,
};
use kernelgate_emulator::KernelResources;
use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

/// Without PTX to read, every access is taken to be a full vector.
const WIDEST_VECTOR: usize = 16;

/// A compiled file, or one part of it. It is indexed once, so that describing all its kernels takes linear time.
pub(crate) struct Module {
    pub target: Target,
    /// Empty for ready PTX that is only emulated.
    pub image: Arc<[u8]>,
    /// Empty for ready machine code.
    pub ptx: Arc<str>,
    /// Empty unless the file was built for a call.
    pub library: Arc<[u8]>,
    log: ptxas_log::Reports,
    pub compiler: String,
    pub instance: Option<String>,
    pub source_digest: Digest,
    /// The flags that may change how PTX becomes machine code.
    pub flags: Vec<String>,
    /// `None` for ready code.
    pub inputs: Option<Arc<CompilerInputs>>,
    machine_code: ByKernel<MachineCode>,
    /// For the kernels of a cubin that have no PTX.
    shared_code: OnceLock<Result<SharedCode>>,
    amd_facts: ByKernel<KernelFacts>,
}

/// Something about each kernel, which is read for all when it is first needed.
type ByKernel<T> = OnceLock<Result<HashMap<String, T>>>;

/// What a cubin says of one kernel.
struct MachineCode {
    resources: Resources,
    own_digest: Digest,
    bytes: usize,
    parameter_sizes: Vec<usize>,
}

/// What a compiled file says of one kernel, in the same form for NVIDIA's and AMD's formats.
#[derive(Clone)]
struct KernelFacts {
    code: Digest,
    parameters: Vec<Parameter>,
    resources: Resources,
    widest_access: usize,
}

impl Module {
    pub(crate) fn new(output: Output, target: Target, source_digest: Digest, flags: Vec<String>) -> Self {
        let Output { image, ptx, library, log, compiler, instance, .. } = output;
        let (image, ptx, library) = (image.into(), ptx.into(), library.into());
        Self {
            target,
            image,
            ptx,
            library,
            log: ptxas_log::Reports::new(&log),
            compiler,
            instance,
            source_digest,
            flags,
            inputs: None,
            machine_code: OnceLock::new(),
            shared_code: OnceLock::new(),
            amd_facts: OnceLock::new(),
        }
    }

    /// The symbols of its kernels.
    pub(crate) fn kernels(&self) -> Result<Vec<&str>> {
        Ok(match self.target {
            _ if self.image.is_empty() => Outline::shared(&self.ptx).kernels(),
            Target::Sm { .. } => Cubin::parse(&self.image)?.kernels(),
            Target::Gfx(_) => CodeObject::parse(&self.image)?.kernels(),
        })
    }

    fn machine_code(&self, symbol: &str) -> Result<&MachineCode> {
        let read = || {
            let cubin = Cubin::parse(&self.image)?;
            let describe = |(symbol, resources): (&str, _)| {
                let (own_digest, bytes) = (cubin.own_digest(symbol), cubin.code_bytes(symbol));
                let parameter_sizes = cubin.parameter_sizes(symbol);
                (symbol.to_owned(), MachineCode { resources, own_digest, bytes, parameter_sizes })
            };
            Ok(cubin.all_resources().map(describe).collect())
        };
        of_kernel(self.machine_code.get_or_init(read), symbol)
    }

    pub(crate) fn ptx_parameters(&self, symbol: &str) -> Vec<Parameter> {
        let mut parameters = Outline::shared(&self.ptx).parameters(symbol);
        signature::refine(&mut parameters, symbol);
        parameters
    }

    pub(crate) fn kernel(&self, symbol: &str) -> Result<Kernel> {
        let KernelFacts { code, mut parameters, resources, widest_access } = match self.target {
            Target::Sm { .. } => self.nvidia_facts(symbol)?,
            Target::Gfx(_) => self.amd_facts(symbol)?,
        };
        signature::refine(&mut parameters, symbol);
        Ok(Kernel {
            symbol: symbol.to_owned(),
            target: self.target.clone(),
            image: self.image.clone(),
            hash: hash(code, &self.target, &resources),
            inputs: None,
            parameters,
            resources,
            ptxas: KernelResources {
                registers: resources.registers as u32,
                stack_bytes: resources.stack_bytes as u32,
                ..KernelResources::from_ptxas_log(&self.log.of(symbol), symbol).unwrap_or_default()
            },
            compiler: self.compiler.clone(),
            source_digest: self.source_digest,
            widest_access,
        })
    }

    fn amd_facts(&self, symbol: &str) -> Result<KernelFacts> {
        let read = || {
            let object = CodeObject::parse(&self.image)?;
            let describe = |(symbol, code): (&str, _)| {
                let (parameters, resources) = (object.parameters(symbol), object.resources(symbol));
                (symbol.to_owned(), KernelFacts { code, parameters, resources, widest_access: WIDEST_VECTOR })
            };
            Ok(object.digests().into_iter().map(describe).collect())
        };
        of_kernel(self.amd_facts.get_or_init(read), symbol).cloned()
    }

    fn nvidia_facts(&self, symbol: &str) -> Result<KernelFacts> {
        let MachineCode { mut resources, own_digest, bytes, ref parameter_sizes } = *self.machine_code(symbol)?;
        ptxas_log::apply(&self.log.of(symbol), symbol, &mut resources);
        let outline = Outline::shared(&self.ptx);
        let closure = outline.has_kernel(symbol).then(|| outline.closure(symbol));
        let mut parameters = outline.parameters(symbol);
        match &closure {
            Some(closure) => resources.constant_bytes = closure.constant_bytes(),
            None => {
                let unknown = |size| Parameter { size, kind: ParameterKind::Unknown, declared: None };
                parameters = parameter_sizes.iter().copied().map(unknown).collect();
            }
        }
        let code = match &closure {
            // A neighbour's variable or string moves the addresses in this kernel's instructions. What decides
            // those instructions stands in for them: the PTX that it reaches, the compiler and its flags.
            Some(closure) if closure.depends_on_layout() => {
                Digest::of_json(&(closure.digest(signature::source_name), &self.compiler, &self.flags, bytes))
            }
            Some(_) => own_digest,
            None => {
                let shared = self.shared_code.get_or_init(|| Ok(Cubin::parse(&self.image)?.shared_code()));
                Digest::of_parts([own_digest, shared.as_ref().map_err(Clone::clone)?.digest(symbol)])
            }
        };
        let widest_access = closure.map_or(WIDEST_VECTOR, |closure| closure.widest_access());
        Ok(KernelFacts { code, parameters, resources, widest_access })
    }
}

fn of_kernel<'a, T>(all: &'a Result<HashMap<String, T>>, symbol: &str) -> Result<&'a T> {
    let found = all.as_ref().map_err(Clone::clone)?.get(symbol);
    found.ok_or_else(|| compile_error(format!("the machine code has no kernel `{symbol}`")))
}

fn hash(code: Digest, target: &Target, resources: &Resources) -> Digest {
    Digest::of_json(&(code, target, (resources.registers, resources.stack_bytes, resources.shared_bytes)))
}

impl Kernel {
    /// Whether another cubin, whose other kernels may differ, holds this one.
    pub fn is_in(&self, image: &[u8]) -> bool {
        let (Ok(own), Ok(other), symbol) = (Cubin::parse(&self.image), Cubin::parse(image), &self.symbol) else {
            return false;
        };
        // Where neighbours move the addresses in its instructions, only their number can be compared.
        let moves = self.hash != hash(own.own_digest(symbol), &self.target, &self.resources);
        other.kernels().contains(&symbol.as_str())
            && (own.own_digest(symbol) == other.own_digest(symbol)
                || (moves && own.code_bytes(symbol) == other.code_bytes(symbol)))
    }
}
