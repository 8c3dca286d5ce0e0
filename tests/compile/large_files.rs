//! A file of very many kernels is compiled in parts, where that gives each kernel the code that it has in the whole.

use crate::*;

/// Enough kernels to fill a part. They count, and take no time to compile.
fn filler() -> String {
    format!("#if 0\n{}#endif\n", "__global__ void unused() {}\n".repeat(200))
}

/// A project whose `k.cu` has these texts, each in a part of its own.
fn in_parts(texts: [&str; 3]) -> Project {
    Project::with(&[("k.cu", &texts.map(|text| format!("{text}\n{}", filler())).concat())])
}

/// The same file. A mention of this macro keeps it whole.
fn whole([first, second, third]: [&str; 3]) -> Project {
    in_parts([&format!("/* __COUNTER__ */ {first}"), second, third])
}

const INDEPENDENT: [&str; 3] = [
    "__device__ float twice(float x) { return 2 * x; }\n__global__ void a(float* x) { *x = twice(sinf(*x)); }",
    "#define KERNEL(n) extern \"C\" __global__ void n(float* x) { printf(\"%f\", twice(*x)); }\nKERNEL(b)",
    "__global__ void c(float* x) {\n__shared__ float s[3]; s[threadIdx.x] = *x; __syncthreads(); *x = s[1]; }",
];

#[test]
fn a_kernel_is_in_its_part_what_it_is_in_the_whole() {
    let (parts, whole) = (in_parts(INDEPENDENT), whole(INDEPENDENT));
    for name in ["a", "b", "c"] {
        let [part, whole] = [&parts, &whole].map(|project| project.kernel("k.cu", name));
        assert_eq!((part.hash, part.inputs, part.resources), (whole.hash, whole.inputs, whole.resources));
        assert!(part.image.len() < whole.image.len());
    }
    assert_fails(parts.build(&source("k.cu"), "d"), &["its kernels: a, b and c"]);

    let lines = |project: &Project| {
        let Ptx { text, symbol, .. } = project.ptx("k.cu", "c").unwrap();
        let code = text.split_once(&format!(".entry {symbol}")).unwrap().1;
        Vec::from_iter(code.lines().filter(|line| line.contains(".loc\t")).map(str::to_owned))
    };
    assert!(!lines(&parts).is_empty() && lines(&parts) == lines(&whole));
}

#[test]
fn an_edit_within_a_line_compiles_one_part() {
    let project = in_parts(INDEPENDENT);
    let (before, compilations) = (project.kernel("k.cu", "c").hash, project.compilations());
    project.write("k.cu", std::fs::read_to_string(project.path("k.cu")).unwrap().replace("s[1]", "s[2] + 1"));
    assert_ne!(project.kernel("k.cu", "c").hash, before);
    assert_eq!(project.compilations(), compilations + 1);
}

#[test]
fn kernels_that_share_something_stay_in_one_module() {
    let (a, b) = ("__global__ void a(float* x) { *x = f(*x, 4); }", "__global__ void b(float* x) { *x = f(*x, 7); }");
    for shared in [
        "__device__ __noinline__ float f(float x, int n) { return x / n; }",
        "__device__ float f(float x, int n) { static float sum; return sum += x * n; }",
        "__device__ float total;\n#define f(x, n) (total += n)",
        "#define f(x, n) n\nnamespace { __global__ void hidden() {} }",
    ] {
        let project = in_parts([shared, a, b]);
        assert!(project.kernel("k.cu", "a").image == project.kernel("k.cu", "b").image, "{shared}");
    }
}

#[test]
fn errors_are_those_of_the_whole_file() {
    let (a, build) = ("__global__ void a() {}", |texts| in_parts(texts).build(&source("k.cu"), "a"));
    assert_fails(build([a, "", "__global__ void b() { oops(); }"]), &["k.cu(407)", "oops"]);
    assert_fails(build([a, "", a]), &["already been defined"]);
    assert_fails(build([a, "", "__global__ void a(int) {}"]), &["`a` is overloaded"]);
}

#[test]
fn one_build_serves_a_files_many_instances() {
    let instances: String = (0..40).map(|n| format!("template __global__ void k<{n}>(int*);\n")).collect();
    let project = Project::with(&[("k.cu", &format!("template <int N> __global__ void k(int* x) {{}}\n{instances}"))]);
    assert_eq!(
        ["k<3>", "k<39>"].map(|name| project.kernel("k.cu", name).symbol.clone()),
        ["_Z1kILi3EEvPi", "_Z1kILi39EEvPi"]
    );
    assert_eq!(project.compilations(), 1);
    assert_eq!(project.kernel("k.cu", "k<40 + 2>").symbol, "_Z1kILi42EEvPi");
}
