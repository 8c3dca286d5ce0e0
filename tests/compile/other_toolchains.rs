//! nvcc, and code that a build script made.

use crate::*;
use kernelgate::internal::{Toolkit, for_tests::find_variable};
use kernelgate_core::plan::step::Compiler;
use std::{fs, process::Command};

const WITH_HOST_CODE: &str = "#include <cstdio>\n#include \"value.h\"
static __constant__ float scale;
template <class T> __global__ void fill(T* x) { *x = VALUE * scale; }
void launch(float* x) { fill<<<1, 1>>>(x); fprintf(stderr, \"done\"); }";

const READY: &str = "__device__ float table[2] = {1, 2};
namespace ns { __global__ void k(float* x, int i, double2 d) { __shared__ float s[9]; s[i] = *x; __syncthreads(); *x = s[1] + table[i]; } }";

#[test]
fn nvcc_compiles_a_file_with_host_code_under_the_users_flags() {
    let project = Project::with(&[("k.cu", WITH_HOST_CODE), ("inc/value.h", "#define VALUE (N + 1)")]);
    let flags = ["-O3", "-std=c++17", "--expt-relaxed-constexpr", "-Xcompiler", "-fPIC", "-Iinc", "-DN=2"];
    let nvrtc = Source { flags: flags.map(String::from).into(), ..source("k.cu") };
    assert_fails(project.build(&nvrtc, "fill<int>"), &["k.cu(5)", ".nvcc()"]);

    let nvcc = Source { compiler: Compiler::Nvcc, ..nvrtc };
    let kernel = project.build(&nvcc, "fill<int>").unwrap();
    assert_eq!((&*kernel.symbol, kernel.resources.constant_bytes), ("_Z4fillIiEvPT_", 4));
    assert_eq!(kernel.compiler, format!("nvcc {}", project.settings.compiler.version));
    let ptx = project.toolchain().ptx(&nvcc, "fill<int>", &SM_90).unwrap().text;
    assert!(ptx.contains("\"k.cu\"") && ptx.contains(&find_variable(&kernel.image, "scale").unwrap().symbol), "{ptx}");

    project.write("inc/value.h", "\n#error edited");
    assert_fails(project.build(&nvcc, "fill<int>"), &["inc/value.h:2", "edited"]);
}

#[test]
fn ptx_is_assembled_for_its_own_and_later_architectures() {
    let project = Project::with(&[("k.cu", READY)]);
    let text = project.ptx("k.cu", "ns::k").unwrap().text;
    project.write("k.PTX", format!("\u{feff}// é\n{text}").replace('\n', "\r\n"));
    let (ready, compiled) = (project.kernel("k.PTX", "ns::k"), project.kernel("k.cu", "ns::k"));
    assert_eq!((&ready.parameters, ready.resources), (&compiled.parameters, compiled.resources));
    assert_eq!(project.ptx("k.PTX", "ns::k").unwrap().symbol, ready.symbol);

    let build = |capability| project.toolchain().kernel(&source("k.PTX"), "ns::k", &Target::sm(capability));
    assert_eq!(build(120).unwrap().target, Target::sm(120));
    assert_fails(build(80), &["wrong architecture", "sm_90", "sm_80"]);
    project.write("k.PTX", text.replace("ret;", "return;"));
    assert_fails(build(90), &["k.PTX, line"]);
    project.write("k.PTX", "hello");
    assert_fails(build(90), &["is not PTX"]);
}

#[test]
fn a_cubin_is_described_without_its_source() {
    let project = Project::with(&[("k.cu", READY)]);
    for target in ["sm_80", "sm_90a", "sm_120"].map(|name| name.parse().unwrap()) {
        let compiled = project.toolchain().kernel(&source("k.cu"), "ns::k", &target).unwrap();
        project.write("k.cubin", &compiled.image);
        let ready = project.toolchain().kernel(&source("k.cubin"), "ns::k", &target).unwrap();
        assert_eq!((&ready.target, ready.resources), (&target, compiled.resources));
        assert_eq!(ready.parameters.iter().map(|parameter| parameter.size).collect::<Vec<_>>(), [8, 4, 16]);
    }
    assert_fails(project.build(&source("k.cubin"), "ns::k"), &["wrong architecture", "sm_120"]);
    assert_fails(project.ptx("k.cubin", "ns::k"), &["holds no PTX"]);

    let hash = |text: &str| {
        project.write("k.cu", text);
        project.write("k.cubin", &project.kernel("k.cu", "ns::k").image);
        project.kernel("k.cubin", "ns::k").hash
    };
    assert_eq!(hash(READY), hash(&format!("{READY} __global__ void other(int* x) {{ *x = 1; }}")));
    assert_ne!(hash(READY), hash(&READY.replace("{1, 2}", "{1, 3}")));
}

#[test]
fn a_fatbin_gives_its_best_entry_and_damage_is_an_error() {
    let project = Project::with(&[("k.cu", READY)]);
    let nvcc = Toolkit::with_nvcc(&project.settings).unwrap().nvcc.unwrap();
    project.write("k.ptx", &*project.toolchain().ptx(&source("k.cu"), "ns::k", &Target::sm(80)).unwrap().text);
    let build = |file: &str, capability| project.toolchain().kernel(&source(file), "ns::k", &Target::sm(capability));
    for mode in ["none", "speed", "size"] {
        let flags = format!("-fatbin -arch=sm_80 -Xfatbin -compress-all --compress-mode={mode} -o k.fatbin k.ptx");
        assert!(Command::new(&nvcc).args(flags.split(' ')).current_dir(project.path("")).status().unwrap().success());
        let targets = [86, 90].map(|capability| build("k.fatbin", capability).unwrap().target.clone());
        assert_eq!(targets, [Target::sm(80), SM_90]);
        assert!(project.ptx("k.fatbin", "ns::k").unwrap().text.contains(".target sm_80"));
    }
    assert_fails(build("k.fatbin", 75), &["wrong architecture", "sm_80"]);

    project.write("lfs.cubin", "version https://git-lfs.github.com/spec/v1\n");
    assert_fails(build("lfs.cubin", 80), &["lfs.cubin is a Git LFS pointer"]);

    let whole = [fs::read(project.path("k.fatbin")).unwrap(), build("k.fatbin", 80).unwrap().image.to_vec()];
    for bytes in whole {
        project.write("bad.cubin", &bytes[..bytes.len() / 2]);
        assert_fails(build("bad.cubin", 80), &["bad.cubin", "damaged"]);
        // Some of these changes are harmless. None may panic.
        for at in (0..bytes.len()).step_by(13) {
            let mut damaged = bytes.clone();
            damaged[at] ^= 0xff;
            fs::write(project.path("bad.cubin"), damaged).unwrap();
            let _ = build("bad.cubin", 80);
        }
    }
}
