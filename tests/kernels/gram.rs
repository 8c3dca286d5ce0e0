//! A Gram matrix, benchmarked at named shapes against cuBLAS and a tuned CPU function.

use crate::vendor::cublas::Cublas;
use kernelgate::prelude::*;
use rayon::prelude::*;

/// Enough blocks to fill a large GPU several times over.
const BLOCKS: usize = 2048;

pub fn gram() -> Op {
    Op::new("gram", |case| {
        let (rows, cols) = (case.size("rows"), case.size("cols"));
        let tiles = cols.div_ceil(32);
        let slab = rows.div_ceil(BLOCKS.div_ceil(tiles * tiles)).next_multiple_of(64);
        let slabs = rows.div_ceil(slab);
        let x = case.input::<f64>("x", [rows, cols], Fill::uniform(-1.0, 1.0));
        let partials = case.scratch::<f64>("partials", [slabs, cols, cols]);
        let g = case.output::<f64>("g", [cols, cols]);
        let launch = case.launch("kernels/gram.cu", "gram_slabs").grid([tiles, tiles, slabs]).block([16, 16]);
        launch.arg(x).arg(partials).arg(rows as i32).arg(cols as i32).arg(slab as i32);
        let launch = case.launch("kernels/gram.cu", "gram_finish").grid([cols.div_ceil(8), cols]).block([32, 8]);
        launch.arg(partials).arg(g).arg(cols as i32).arg(slabs as i32);

        case.reference(move |host| {
            let mut want = vec![0.0; cols * cols];
            for row in host.values(x).chunks(cols) {
                for (sums, left) in want.chunks_mut(cols).zip(row) {
                    sums.iter_mut().zip(row).for_each(|(sum, right)| *sum += left * right);
                }
            }
            host.expect(g, want);
        });
        case.tolerance(g, Tolerance::sum_of(rows));
        case.vendor("cublas", move |case| {
            case.host_with("cublasDgemm", Cublas::new, move |blas, gpu| {
                blas.gram(gpu.pointer(x), gpu.pointer(g), [rows, cols])
            });
        });
        case.cpu(move |cpu| tuned(cpu.read(x), &mut cpu.write(g), cols));
        // That of the full product, as a BLAS counts it, so that every arm has one scale.
        case.flops(2 * rows * cols * cols);
        case.bytes((rows + cols) * cols * size_of::<f64>());
        case.items(rows);
    })
    .check("rows=1,17,64,65 cols=1,32,33")
    // More slabs than a warp has lanes.
    .check("rows=2200 cols=3")
    .fuzz("rows=1..=150 cols=1..=40")
    .golden("rows=70 cols=5")
    .perf("rows=100000 cols=90", Budget::percent(2.0))
    .bench("rows=1024,8192,65536 cols=16,64,128")
    .bench_case("small", "rows=4096 cols=16")
    .bench_case("medium", "rows=100000 cols=90")
    .bench_case("wide", "rows=16384 cols=256")
    .bench_case("tall", "rows=1000000 cols=32")
}

/// Every core takes a share of the rows, and sums only the upper triangle.
fn tuned(x: &[f64], g: &mut [f64], cols: usize) {
    let share = (x.len() / cols).div_ceil(rayon::current_num_threads()).max(256).next_multiple_of(4);
    let parts: Vec<_> = x.par_chunks(share * cols).map(|rows| upper_triangle(rows, cols)).collect();
    for (i, j) in (0..cols).flat_map(|i| (i..cols).map(move |j| (i, j))) {
        g[i * cols + j] = parts.iter().map(|part| part[i * cols + j]).sum();
        g[j * cols + i] = g[i * cols + j];
    }
}

/// Four rows at a time, so that each sum is loaded and stored a quarter as often.
fn upper_triangle(rows: &[f64], cols: usize) -> Vec<f64> {
    let (mut sums, zeros) = (vec![0.0; cols * cols], vec![0.0; cols]);
    for four in rows.chunks(4 * cols) {
        let four = [0, 1, 2, 3].map(|row| four.get(row * cols..(row + 1) * cols).unwrap_or(&zeros));
        for (i, sums) in sums.chunks_mut(cols).enumerate() {
            let ([p, q, r, s], [a, b, c, d]) = (four.map(|row| row[i]), four.map(|row| &row[i..]));
            for (sum, (((a, b), c), d)) in sums[i..].iter_mut().zip(a.iter().zip(b).zip(c).zip(d)) {
                *sum += (p * a + q * b) + (r * c + s * d);
            }
        }
    }
    sums
}
