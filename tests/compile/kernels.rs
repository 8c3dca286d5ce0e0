//! Finding kernels and variables by name, and what is told of them.

use crate::*;
use kernelgate::internal::for_tests::find_variable;

const NAMES: &str = "
extern \"C\" __global__ void plain_c(float* x) { *x = 1; }
__global__ void plain_cpp(float* x) { *x = 2; }
namespace ns { __global__ void inner(float* x) { *x = 3; } }
namespace { __global__ void hidden(float* x) { *x = 4; } }
__global__ void twin(float* x) { *x = 5; }
__global__ void twin(int* x) { *x = 6; }
template <class T, int N = 2> __global__ void fill(T* x) { *x = N; }
";

#[test]
fn one_compilation_serves_every_plain_kernel() {
    let project = Project::with(&[("k.cu", NAMES)]);
    let symbols =
        ["plain_c", "plain_cpp", "ns::inner", "_Z4twinPi"].map(|name| project.kernel("k.cu", name).symbol.clone());
    assert_eq!(symbols, ["plain_c", "_Z9plain_cppPf", "_ZN2ns5innerEPf", "_Z4twinPi"]);
    assert!(project.kernel("k.cu", "hidden").symbol.contains("6hidden"));
    assert_eq!(project.compilations(), 1);
}

#[test]
fn a_template_is_instantiated_with_types_that_its_file_never_includes() {
    let project = Project::with(&[("k.cu", NAMES)]);
    assert_eq!(project.kernel("k.cu", "fill<__half>").symbol, "_Z4fillI6__halfLi2EEvPT_");
    assert_eq!(project.ptx("k.cu", "fill<uint8_t, 3>").unwrap().symbol, "_Z4fillIhLi3EEvPT_");
}

#[test]
fn a_wrong_name_is_answered_with_the_right_ones() {
    let project = Project::with(&[("k.cu", NAMES)]);
    let build = |name| project.build(&source("k.cu"), name);
    for name in ["plain", "fill", "fil<float>", "", "a;b"] {
        assert_fails(build(name), &["k.cu has no kernel", "plain_c", "ns::inner", "fill<…>"]);
    }
    assert_fails(build("twin"), &["overloaded", "_Z4twinPf", "_Z4twinPi"]);
    assert_fails(build("fill<real>"), &["as fill<real>", "\"real\" is undefined"]);
    assert_fails(project.build(&source("K.cu"), "a"), &["my café/K.cu", "write its name as k.cu"]);
    assert_fails(project.build(&source("k.txt"), "a"), &[".cubin"]);
}

#[test]
fn resources_are_the_kernels_own() {
    let lean = "__constant__ float taps[8], other[64]; __global__ void lean(float* x, int i) { *x = taps[i]; }";
    let project = Project::with(&[("k.cu", &format!("{SPILLING}\n{lean}"))]);
    let spill = project.kernel("k.cu", "spill").resources;
    assert_eq!((spill.shared_bytes, spill.constant_bytes, spill.max_threads), (400, 0, Some(1024)));
    assert!(spill.spill_store_bytes > 0 && spill.spill_load_bytes > 0 && spill.stack_bytes > 0, "{spill:?}");
    let lean = project.kernel("k.cu", "lean").resources;
    assert_eq!((lean.spill_store_bytes, lean.shared_bytes, lean.constant_bytes, lean.max_threads), (0, 0, 32, None));
    assert!((1..spill.registers).contains(&lean.registers) && spill.registers <= 64);
}

#[test]
fn the_widest_global_access_is_found() {
    let text = "#include <mma.h>
        using namespace nvcuda::wmma;
        __global__ void bytes(char* x) { __shared__ float4 s[9]; s[*x] = s[x[1]]; __syncthreads(); *x = s[0].x; }
        __global__ void vectors(float4* x) { x[0] = x[1]; }
        __global__ void copies(float* x) { asm(\"cp.async.ca.shared.global [%0], [%1], 8;\" :: \"r\"(0), \"l\"(x)); }
        __global__ void tiles(float* x) {
            fragment<accumulator, 16, 16, 16, float> c;
            fill_fragment(c, 1);
            store_matrix_sync(x, c, 16, mem_row_major);
        }";
    let project = Project::with(&[("k.cu", text)]);
    let widths = ["bytes", "copies", "vectors", "tiles"].map(|name| project.kernel("k.cu", name).widest_access);
    assert_eq!(widths, [1, 8, 16, 32]);
}

#[test]
fn variables_are_found_by_their_source_names() {
    let text = "__constant__ float taps[5]; namespace ns { __device__ int count; static __constant__ double scale; }
        __global__ void k(float* x) { *x = taps[0] * ns::count * ns::scale; printf(\"done\"); }";
    let project = Project::with(&[("k.cu", text)]);
    let (image, ptx) = (project.kernel("k.cu", "k").image.clone(), project.ptx("k.cu", "k").unwrap().text);
    for (name, size) in [("taps", 20), ("ns::count", 4), ("ns::scale", 8)] {
        let found = find_variable(&image, name).unwrap();
        assert!(found.size == size && ptx.contains(&found.symbol), "{found:?}");
    }
    assert_fails(find_variable(&image, "count"), &["`count`", "has: taps, ns::count and ns::scale"]);
}

#[test]
fn a_source_may_insist_on_its_own_target() {
    let project = Project::with(&[("k.cu", "__global__ void k() { asm(\"wgmma.fence.sync.aligned;\"); }")]);
    assert_fails(project.build(&source("k.cu"), "k"), &["does not compile for sm_90", "wgmma"]);
    let hopper = Source { target: "sm_90a".parse().ok(), ..source("k.cu") };
    assert_eq!(project.build(&hopper, "k").unwrap().target.to_string(), "sm_90a");
    assert_fails(project.toolchain().kernel(&hopper, "k", &Target::sm(100)), &["wrong architecture", "sm_90a"]);
}

#[test]
fn a_missing_compiler_names_the_ones_found_and_the_next_step() {
    let mut project = Project::with(&[("k.cu", NAMES)]);
    let installed = std::mem::replace(&mut project.settings.compiler.version, "13.99.1".to_owned());
    assert_fails(project.build(&source("k.cu"), "plain_c"), &["NVRTC 13.99.1", &installed, "cargo kernelgate setup"]);
}
