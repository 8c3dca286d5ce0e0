//! The nvcc that `exec` puts on `PATH`: the pinned one, with the flags that the stand-in needs.
//!
//! It links the shared runtime, embeds PTX, and keeps line numbers. Of the architectures that a build asks for, it
//! compiles only the one that the profile's GPU would run.

use super::toolkit::{CAPABILITY_VARIABLE, StandInToolkit, TOOLKIT_VARIABLE};
use crate::install::setup::{self, Components};
use kernelgate::internal::{Settings, Toolkit, VendorLibrary};
use kernelgate_core::base::{Error, Result, Target};
use std::{
    ffi::OsString,
    io::Write,
    os::unix::process::CommandExt,
    process::{Command, Stdio},
};

/// The options that are replaced, which all take a value, in both spellings.
const ARCHITECTURE: [&str; 4] = ["-arch", "--gpu-architecture", "-gencode", "--generate-code"];
const CODE: [&str; 2] = ["-code", "--gpu-code"];
const RUNTIME: [&str; 2] = ["-cudart", "--cudart"];
/// Link-time optimisation leaves no PTX.
const LINK_TIME_OPTIMISATION: [&str; 3] = ["-dlto", "--dlink-time-opt", "-lto"];
/// With these the output is one kind of device code, for the architecture that the build names.
const SINGLE_OUTPUTS: [&str; 8] =
    ["-ptx", "--ptx", "-cubin", "--cubin", "-ltoir", "--ltoir", "-optix-ir", "--optix-ir"];
/// How nvlink says that device code needs CUDA's device runtime, for which the stand-in has an empty library.
const DEVICE_RUNTIME: &str = "Undefined reference to '__cudaCDP";

/// Runs nvcc, and returns its exit status. A vendor library's header that it misses is fetched, and it runs again.
pub fn run(arguments: &[OsString]) -> Result<u8> {
    let (Some::<Toolkit>(mut real), Some(capability)) = (from_exec(TOOLKIT_VARIABLE), from_exec(CAPABILITY_VARIABLE))
    else {
        return Err(Error::usage("this nvcc builds for the stand-in for CUDA, and works only under `exec`")
            .next("run the build as `cargo kernelgate exec -- COMMAND`, or configure another build folder"));
    };
    let mut settings = Settings::parse("")?;
    settings.compiler.version.clone_from(&real.version);
    if real.nvcc.is_none() {
        real.nvcc = setup::ensure(&settings, Components { nvcc: true })?.nvcc;
    }
    let (program, arguments) = (real.nvcc.clone().unwrap_or_default(), for_stand_in(arguments, capability));
    let mut fetched = Vec::new();
    loop {
        // nvcc finds its headers and libraries from the name by which it is called.
        let mut command = Command::new(&program);
        command.arg0(StandInToolkit::over(real.clone())?.nvcc()).args(&arguments);
        let output = command.stdin(Stdio::inherit()).stdout(Stdio::inherit()).output();
        let output = output.map_err(|error| Error::io("run", &program, error))?;
        let log = String::from_utf8_lossy(&output.stderr);
        match missing_library(&log).filter(|library| !fetched.contains(library)) {
            Some(library) => fetched.push(setup::ensure_headers(&settings, library).map(|_| library)?),
            None => {
                let _ = std::io::stderr().write_all(&output.stderr);
                if log.contains(DEVICE_RUNTIME) {
                    return Err(Error::unavailable(
                        "a kernel launches kernels or calls CUDA, which the emulator cannot run",
                    )
                    .next("test code with dynamic parallelism on a GPU, and leave it out of this build"));
                }
                return Ok(output.status.code().map_or(1, |code| code as u8));
            }
        }
    }
}

fn from_exec<T: serde::de::DeserializeOwned>(variable: &str) -> Option<T> {
    serde_json::from_str(&std::env::var(variable).ok()?).ok()
}

/// The library whose header the host's preprocessor did not find, as GCC or Clang says it.
fn missing_library(log: &str) -> Option<VendorLibrary> {
    let mut headers =
        log.split("fatal error: ").skip(1).filter_map(|rest| rest.split([':', '\'']).find(|it| !it.is_empty()));
    headers.find_map(VendorLibrary::of_header)
}

/// A build's arguments, changed for the stand-in on a GPU of this capability.
fn for_stand_in(arguments: &[OsString], capability: u32) -> Vec<OsString> {
    let has = |flags: &[&str]| arguments.iter().any(|argument| flags.iter().any(|flag| argument == flag));
    let (mut kept, mut asked, mut runtime) = (vec![OsString::from("-Xcompiler=-g1")], Vec::new(), "shared");
    if !has(&["-G", "--device-debug"]) {
        kept.push("-lineinfo".into());
    }
    let mut rest = arguments.iter();
    while let Some(argument) = rest.next() {
        let text = argument.to_str().unwrap_or_default();
        let (option, joined) = text.split_once('=').map_or((text, None), |(option, value)| (option, Some(value)));
        let mut value = || joined.or_else(|| rest.next()?.to_str()).unwrap_or_default();
        if RUNTIME.contains(&option) {
            runtime = if value() == "none" { "none" } else { "shared" };
        } else if ARCHITECTURE.contains(&option) {
            let (value, count) = (value(), asked.len());
            asked.extend(architecture(value, capability));
            // What is not understood is left for nvcc to complain of.
            if has(&SINGLE_OUTPUTS) || asked.len() == count {
                kept.push(format!("{option}={}", value.replace("native", &format!("sm_{capability}"))).into());
            }
        } else if has(&SINGLE_OUTPUTS) || !CODE.contains(&option) && !LINK_TIME_OPTIMISATION.contains(&option) {
            kept.push(argument.clone());
            // The value of an option such as `-Xcompiler` is another program's.
            let is_passing_on = joined.is_none() && (option.starts_with("-X") || option.ends_with("-options"));
            kept.extend(if is_passing_on { rest.next().cloned() } else { None });
        } else if CODE.contains(&option) {
            value();
        }
    }
    let can_run = |target: &&Target| match target {
        Target::Sm { capability: own, suffix: Some('a') } => *own == capability,
        other => other.capability() <= Some(capability),
    };
    if let Some(target) = asked.iter().filter(can_run).max().or(asked.iter().min()).filter(|_| !has(&SINGLE_OUTPUTS)) {
        let virtual_name = target.to_string().replace("sm_", "compute_");
        kept.push(format!("-gencode=arch={virtual_name},code=[{target},{virtual_name}]").into());
    }
    kept.push(format!("--cudart={runtime}").into());
    kept
}

/// The architecture that the source is compiled for, from the value of `-arch` or of `-gencode`.
fn architecture(value: &str, capability: u32) -> Option<Target> {
    let name = value.split_once("arch=").map_or(value, |(_, rest)| rest).split(',').next()?.trim_matches(['"', '\\']);
    match name {
        "native" | "all" | "all-major" => Some(Target::sm(capability)),
        _ => name.replace("compute_", "sm_").replace("lto_", "sm_").parse().ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changed(line: &str) -> String {
        let arguments: Vec<_> = line.split(' ').map(OsString::from).collect();
        for_stand_in(&arguments, 90).join(" ".as_ref()).into_string().unwrap().replace("-Xcompiler=-g1 -lineinfo ", "")
    }

    #[test]
    fn one_architecture_is_built_with_its_ptx_and_the_shared_runtime() {
        let built =
            |name: &str| format!("a.cu -gencode=arch=compute_{name},code=[sm_{name},compute_{name}] --cudart=shared");
        for (line, name) in [
            ("a.cu -gencode arch=compute_80,code=sm_80 --generate-code=arch=compute_100,code=[sm_100]", "80"),
            ("-arch sm_90 -arch=sm_90a a.cu -cudart static", "90a"),
            ("-arch=native -dlto a.cu", "90"),
            ("--gpu-architecture=compute_86 -code sm_86 a.cu", "86"),
            ("-arch=sm_120 a.cu", "120"),
        ] {
            assert_eq!(changed(line), built(name), "{line}");
        }
    }

    #[test]
    fn what_is_not_ours_to_change_is_kept() {
        assert_eq!(changed("-ptx -arch=native a.cu"), "-ptx -arch=sm_90 a.cu --cudart=shared");
        assert_eq!(changed("-Xcompiler -arch a.cu -cudart=none"), "-Xcompiler -arch a.cu --cudart=none");
        assert_eq!(changed("-arch=hopper a.cu"), "-arch=hopper a.cu --cudart=shared");
        assert_eq!(changed("-G a.cu"), "-Xcompiler=-g1 -G a.cu --cudart=shared");
    }
}
