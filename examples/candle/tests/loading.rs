//! The emulator loads the kernels that the crate ships as PTX.

#[allow(dead_code, reason = "only the crate's folder is wanted here")]
#[path = "candle/sources.rs"]
mod sources;

use kernelgate::internal::Toolchain;
use kernelgate::internal::{Package, Settings};
use kernelgate_core::plan::Source;
use kernelgate_emulator::Module;

/// Each file, with one kernel in it by which to ask for its PTX.
const FILES: [(&str, &str); 11] = [
    ("affine", "affine_f32"),
    ("binary", "badd_f32"),
    ("cast", "cast_f32_f32"),
    ("conv", "conv1d_f32"),
    ("fill", "fill_f32"),
    ("indexing", "is_u32_f32"),
    ("quantized", "quantize_q8_1"),
    ("reduce", "softmax_f32"),
    ("sort", "asort_asc_f32"),
    ("ternary", "where_u8_f32"),
    ("unary", "uexp_f32"),
];

#[test]
fn at_least_98_percent_of_the_kernels_load() {
    let package = Package::current();
    let toolchain = Toolchain::new(&package, &Settings::load(&package).unwrap());
    let (mut kernels, mut refusals) = (0, Vec::new());
    for (file, kernel) in FILES {
        let file = sources::path(&format!("{file}.cu")).to_string_lossy().into_owned();
        let ptx = toolchain.ptx(&Source { file, ..Source::default() }, kernel, &"sm_90".parse().unwrap());
        let module = Module::parse(&ptx.unwrap_or_else(|error| panic!("{error}")).text).unwrap();
        kernels += module.kernel_names().count();
        refusals
            .extend(module.kernel_names().filter_map(|name| Some(format!("{name}: {}", module.kernel(name).err()?))));
    }
    println!("{} of {kernels} kernels load", kernels - refusals.len());
    assert!(refusals.len() * 50 <= kernels, "{}", refusals.join("\n"));
}
