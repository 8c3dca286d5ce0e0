//! NVRTC: CUDA's compiler as a library, which needs no host compiler.

use super::{Backend, Failure, Input, Job, Product, rtc, stand_ins};
use crate::{
    base::Error,
    code::ptx,
    compile::{
        Toolkit,
        cache::{Output, Stamp},
        toolkit::children,
    },
};

/// The NVRTC of one toolkit.
pub(crate) struct Nvrtc(pub Toolkit);

/// Flags of nvcc's that concern host code, or that ask for what NVRTC always does.
const NVCC_ONLY: &[&str] = &[
    "-O0",
    "-O1",
    "-O2",
    "-O3",
    "-g",
    "--compiler-",
    "--expt-",
    "-expt-",
    "--extended-lambda",
    "-extended-lambda",
    "--default-stream",
    "-default-stream",
];

impl Toolkit {
    /// Loads its NVRTC for the rest of the process's life.
    pub(crate) fn load_nvrtc(&self) -> Result<(), Error> {
        // NVRTC asks the loader for this library by name, which finds it only once it is loaded.
        let builtins = children(self.nvrtc.parent().unwrap_or(&self.nvrtc), "libnvrtc-builtins.so.");
        builtins.first().into_iter().chain([&self.nvrtc]).try_for_each(|library| rtc::load(library).map(drop))
    }
}

impl Backend for Nvrtc {
    fn input<'a>(&self, job: &Job<'a>) -> Input<'a> {
        let toolkit = &self.0;
        let mut flags = vec![format!("-arch={}", job.target), "--ptxas-options=-v".to_owned()];
        flags.extend((job.product == Product::Ptx).then(|| "-lineinfo".to_owned()));
        flags.push("-default-device".to_owned());
        // From 12.9 on, NVRTC would start the driver for a cache of its own, whose hits come without ptxas's log.
        if toolkit.version.split('.').map(|part| part.parse().unwrap_or(0)).ge([12u32, 9]) {
            flags.push("--no-cache".to_owned());
        }
        flags.extend(toolkit.includes.iter().map(|folder| format!("-I{}", folder.display())));
        flags.extend(job.vendor_flag());
        for flag in job.options.macros.iter().chain(&job.options.flags) {
            if !NVCC_ONLY.iter().any(|start| flag.starts_with(start)) && (flag != "-lineinfo" || !flags.contains(flag))
            {
                flags.push(flag.clone());
            }
        }
        let files = toolkit.landmarks().into_iter().filter_map(|(_, path)| path).chain([toolkit.nvrtc.clone()]);
        Input {
            main: job.main(&format!("{}{}", stand_ins::PRELUDE, stand_ins::hip_prelude(job.language))),
            headers: job.headers(stand_ins::host().chain(stand_ins::HIP).chain(job.vendor_stand_ins())),
            flags,
            stamps: files.map(|path| Stamp::of(&path)).collect(),
        }
    }

    fn takes_parts(&self) -> bool {
        true
    }

    fn run(&self, job: &Job, input: &Input) -> Result<Output, Failure> {
        let Toolkit { nvrtc, version, .. } = &self.0;
        self.0.load_nvrtc()?;
        let program = rtc::Rtc::new(nvrtc, "nvrtc")?.compile(input, job.instance)?;
        let text = program.text("PTX")?;
        if let Some(real) = ptx::compiler_version(&text).filter(|real| real != version) {
            let cause = format!("{} is NVRTC {real}, not the pinned {version}", nvrtc.display());
            return Err(Error::unavailable(cause).next("run `cargo kernelgate setup --force`").into());
        }
        Ok(Output {
            image: program.bytes("CUBIN")?,
            ptx: job.relabel(&text, &std::env::current_dir().unwrap_or_default()),
            log: program.text("ProgramLog")?,
            compiler: format!("NVRTC {version}"),
            instance: job.instance.map(|instance| program.symbol(instance)).transpose()?,
            ..Output::default()
        })
    }
}
