//! A kernel's hash follows all that it depends on, and nothing else.

use crate::*;

const FILE: &str = "
/*neighbour*/
__constant__ float taps[2] = {1, 2};
__device__ float table[2] = {3, 4};
static __device__ __noinline__ float helper(float x) { return x * 5; }
__global__ void plain(float* x) { *x = helper(*x) + 6; }
__global__ void __launch_bounds__(256) reads(float* x, int i) { *x = taps[i] + table[i] + sinf(*x); printf(\"seven\"); }
";

fn hashes(text: &str) -> [kernelgate_core::base::digest::Digest; 2] {
    let project = Project::with(&[("k.cu", text)]);
    ["plain", "reads"].map(|name| project.kernel("k.cu", name).hash)
}

#[test]
fn comments_folders_and_neighbours_leave_it_alone() {
    let neighbour = "__constant__ int first[9] = {1}; __device__ int more[9] = {2};
        __global__ void other(int* x) { if (*x) printf(\"%d %f\", first[*x] + more[*x], cos((double)*x)); }";
    for edit in ["// a comment\n\n", neighbour] {
        assert_eq!(hashes(&FILE.replace("/*neighbour*/", edit)), hashes(FILE), "{edit}");
    }
    let asserting = "__global__ void k(int n) { assert(n); }";
    let [here, there] = [(); 2].map(|()| {
        let project = Project::with(&[("../outside/k.cu", asserting)]);
        project.kernel(project.path("../outside/k.cu").to_str().unwrap(), "k")
    });
    assert_eq!((here.hash, here.source_digest), (there.hash, there.source_digest));
}

/// Baselines store these hashes. If this fails, every user's unchanged kernel reads as changed.
#[test]
fn it_is_that_of_the_first_release() {
    let saxpy = "template <typename T>
        __global__ void saxpy(float a, const T* __restrict__ x, T* __restrict__ y, size_t n) {
            const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
            if (i < n) y[i] = T(a * float(x[i]) + float(y[i]));
        }";
    let hash = Project::with(&[("k.cu", saxpy)]).kernel("k.cu", "saxpy<float>").hash;
    assert_eq!(hash.to_string(), "03b7e9a2421048095d3f7c9f491d06320e47e4d8593c27f2e094cbe23fff70a3");
    // The second reaches variables, so its hash is made from the PTX.
    assert_eq!(
        hashes(FILE).map(|hash| hash.to_string()),
        [
            "443d94a72dee01cb4d132d078c006066f271eafe566263fe665c72399fa33abc",
            "b3fdd9c2b55c749a14fa50101b1c8b2204d9ed5213cc877b474a997a042d7503"
        ]
    );
}

#[test]
fn every_dependency_moves_it() {
    let before = hashes(FILE);
    for (old, new, moved) in [
        ("{1, 2}", "{1, 9}", [false, true]),
        ("{3, 4}", "{3, 9}", [false, true]),
        ("x * 5", "x * 9", [true, false]),
        ("+ 6", "+ 9", [true, false]),
        ("seven", "eight", [false, true]),
        ("(256)", "(128)", [false, true]),
        ("void plain", "void __launch_bounds__(64) plain", [true, false]),
        ("taps[i] + table[i]", "taps[i] - table[i]", [false, true]),
    ] {
        let after = hashes(&FILE.replace(old, new));
        assert_eq!([0, 1].map(|kernel| after[kernel] != before[kernel]), moved, "{old} to {new}");
    }
    let reading =
        |name| hashes(&format!("namespace n {{ __device__ float a[2], b[2]; }} {}", FILE.replace("table[i]", name)));
    assert_ne!(reading("n::a[i]")[1], reading("n::b[i]")[1]);
    let project = Project::with(&[("k.cu", FILE)]);
    let unoptimised = Source { flags: vec!["-Xptxas".into(), "-O0".into()], ..source("k.cu") };
    assert_ne!(project.build(&unoptimised, "plain").unwrap().hash, before[0]);
    assert_ne!(project.build(&unoptimised, "reads").unwrap().hash, before[1]);
}

/// Baselines store these too.
#[test]
fn that_of_a_ready_cubin_stays_as_it_was() {
    let project = Project::with(&[("k.cu", FILE)]);
    project.write("k.cubin", &project.kernel("k.cu", "plain").image);
    assert_eq!(
        ["plain", "reads"].map(|name| project.kernel("k.cubin", name).hash.to_string()),
        [
            "7e8d869b846a1f30caaf8fa3164be51ba60b1dac396b3ded35fb357e56446465",
            "d6f0131734b6f551465f6bb1cf1aaa33a03b202966ab207996ac859419bdfd3d"
        ]
    );
}
