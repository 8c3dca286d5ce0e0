//! Kernels from the real compiler.

use kernelgate::internal::Toolchain;
use kernelgate::internal::{Package, Settings};
use kernelgate_core::plan::Source;
use kernelgate_emulator::Module;

/// The module that holds a kernel, and the kernel's name in it.
pub fn compile(file: &str, kernel: &str, defines: &[(&str, &str)], target: &str) -> (Module, String) {
    let package = Package::current();
    let toolchain = Toolchain::new(&package, &Settings::load(&package).unwrap());
    let defines = defines.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    let source = Source { file: file.into(), defines, ..Source::default() };
    let ptx = toolchain.ptx(&source, kernel, &target.parse().unwrap()).unwrap_or_else(|error| panic!("{error}"));
    (Module::parse(&ptx.text).unwrap(), ptx.symbol)
}
