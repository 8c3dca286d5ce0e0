//! Kernels that NVRTC does not build from CUDA.

use kernelgate::prelude::*;

/// The file also holds its host code, so it needs nvcc.
pub fn nvcc() -> Op {
    Op::new("nvcc_clamp", |case| {
        let n = case.size("n");
        let x = case.inout::<f32>("x", [n], Fill::normal(0.0, 2.0));
        let launch = case.launch("kernels/with_host_code.cu", "clamp_all<float>").nvcc().flag("-O3");
        launch.grid(n.div_ceil(256)).block(256).arg(x).arg(1.5f32).arg(n);
        case.reference(move |host| host.expect(x, host.values(x).iter().map(|x| x.clamp(-1.5, 1.5)).collect()));
        case.bytes(2 * n * size_of::<f32>());
    })
    .check("n=100,257")
    .perf("n=4194304", Budget::percent(2.0))
}

/// `kernels/triton_add.py` makes the cubin, and prints its block, its shared memory and its parameters.
pub fn triton() -> Op {
    Op::new("triton_add", |case| {
        let n = case.size("n");
        let [x, y] = ["x", "y"].map(|name| case.input::<f32>(name, [n], Fill::normal(0.0, 1.0)));
        let sum = case.output::<f32>("sum", [n]);
        let launch = case.launch("kernels/triton_add.cubin", "add").target("sm_90a").grid(n.div_ceil(1024)).block(128);
        // Triton adds two pointers to scratch memory, which this kernel does not use.
        launch.arg(x).arg(y).arg(sum).arg(n as i32).arg(Null).arg(Null);
        case.reference_at(sum, move |host, index| host.value(x, index) + host.value(y, index));
        case.bytes(3 * n * size_of::<f32>());
    })
    .needs_gpu()
    .check("n=1,1024,5001")
    .perf("n=4194304", Budget::percent(2.0))
}

/// It runs on NVIDIA GPUs and on the emulator. With hipRTC, `.architectures(["sm_90", "gfx942"])` builds it for AMD.
pub fn hip() -> Op {
    Op::new("hip_row_max", |case| {
        let (rows, cols) = (case.size("rows"), case.size("cols"));
        let x = case.input::<f32>("x", [rows, cols], Fill::normal(0.0, 1.0));
        let most = case.output::<f32>("most", [rows]);
        case.launch("kernels/row_max.hip", "row_max").grid(rows).block(256).arg(x).arg(most).arg(cols as i32);
        case.reference(move |host| {
            let row_max = |row: &[f64]| row.iter().copied().fold(f64::MIN, f64::max);
            host.expect(most, host.values(x).chunks(cols).map(row_max).collect());
        });
        case.bytes(rows * cols * size_of::<f32>());
    })
    .check("rows=1,5 cols=1,63,1000")
    .perf("rows=2048 cols=2048", Budget::percent(2.0))
}
