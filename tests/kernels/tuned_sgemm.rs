//! A matrix product with three families of kernels, for `cargo kernelgate tune` to choose among.

use crate::sgemm::expect_product;
use kernelgate::{Launch, prelude::*};

const TILED: &str = "kernels/tuned_sgemm/tiled.cu";

pub fn tuned_sgemm() -> Op {
    Op::new("tuned_sgemm", |case| {
        let (m, n, k) = (case.size("m"), case.size("n"), case.size("k"));
        let a = case.input::<f32>("a", [m, k], Fill::uniform(-1.0, 1.0));
        let b = case.input::<f32>("b", [k, n], Fill::uniform(-1.0, 1.0));
        let c = case.output::<f32>("c", [m, n]);
        let multiply = |launch: Launch, into: Buffer<f32>| {
            launch.arg(a).arg(b).arg(into).arg(m as i32).arg(n as i32).arg(k as i32);
        };
        match case.choice("family") {
            "tiled" => {
                let [rows, cols, depth, each] = ["rows", "cols", "depth", "each"].map(|knob| case.size(knob));
                multiply(Tile { rows, cols, depth, each }.launch(case, [m, n], 1), c);
            }
            // Cuts k into parts, to fill the GPU when the result is small.
            "split" => {
                let (tile, parts) = (Tile { rows: 64, cols: 64, depth: 16, each: 4 }, case.size("parts"));
                let layers = case.scratch::<f32>("layers", [parts, m, n]);
                multiply(tile.launch(case, [m, n], parts), layers);
                let add = tile.define(case.launch(TILED, "add_layers")).grid((m * n).div_ceil(256)).block(256);
                add.arg(layers).arg(c).arg(m * n).arg(parts as i32);
            }
            _ => {
                let (launch, rows) = (case.launch("kernels/tuned_sgemm/direct.cu", "direct"), case.size("rows"));
                multiply(launch.grid([n.div_ceil(32), m.div_ceil(rows)]).block([32, rows]), c);
            }
        }
        expect_product(case, [a, b, c], [m, n, k]);
    })
    .candidates("family=tiled rows=64,32,128 cols=64,32,128 depth=16,8 each=4,8")
    .candidates("family=split parts=2,4,8")
    .candidates("family=direct rows=4,8,16")
    // A tiled block has at least two warps.
    .constraint(|it| it.choice("family") != "tiled" || it.size("rows") * it.size("cols") >= 64 * it.size("each").pow(2))
    .tune("m=128:4096 n=128:4096 k=1024")
    .check("m=1 n=1 k=1")
    .check("m=129 n=33 k=35")
    .check("m=33 n=129 k=130")
    .fuzz("m=1..=130 n=1..=130 k=1..=70")
    // The gate runs the pick of this GPU's table.
    .perf("m=1024 n=1024 k=1024", Budget::percent(2.0))
}

#[derive(Clone, Copy)]
struct Tile {
    rows: usize,
    cols: usize,
    depth: usize,
    each: usize,
}

impl Tile {
    fn define(self, launch: Launch<'_>) -> Launch<'_> {
        launch.define("ROWS", self.rows).define("COLS", self.cols).define("DEPTH", self.depth).define("EACH", self.each)
    }

    fn launch(self, case: &Case, [m, n]: [usize; 2], layers: usize) -> Launch<'_> {
        let Self { rows, cols, each, .. } = self;
        let grid = [n.div_ceil(cols), m.div_ceil(rows), layers];
        self.define(case.launch(TILED, "tiled")).grid(grid).block(rows * cols / (each * each))
    }
}
