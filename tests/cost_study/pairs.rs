//! The pairs of kernels, read from `pairs.txt`, and the op that each side stands for.

use kernelgate::{Launch, prelude::*};
use kernelgate_core::plan::Shape;
use std::path::PathBuf;

/// The half of the study that a pair belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Half {
    Tuning,
    HeldOut,
}

/// One edit to one op's kernel.
#[derive(Clone, Debug)]
pub struct Pair {
    pub half: Half,
    pub op: String,
    pub edit: String,
    /// The launches before the edit and after it.
    pub sides: [String; 2],
}

pub fn folder() -> PathBuf {
    let root = std::env::var_os("CARGO_MANIFEST_DIR").map_or_else(|| std::env::current_dir().unwrap(), PathBuf::from);
    root.join("tests/cost_study")
}

/// The cells of each line of one of the study's tables.
pub fn rows(file: &str) -> Vec<Vec<String>> {
    let text = std::fs::read_to_string(folder().join(file)).unwrap();
    let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| line.split('|').map(|cell| cell.trim().to_owned()).collect()).collect()
}

pub fn all() -> Vec<Pair> {
    let pair = |row: Vec<String>| {
        let [half, op, edit, before, after] = row.try_into().unwrap();
        Pair { half: if half == "tuning" { Half::Tuning } else { Half::HeldOut }, op, edit, sides: [before, after] }
    };
    rows("pairs.txt").into_iter().map(pair).collect()
}

impl Pair {
    pub fn name(&self) -> String {
        format!("{}-{}", self.op, self.edit)
    }

    /// The shape that is timed, and one that takes the emulator no time.
    pub fn shapes(&self) -> [Shape; 2] {
        let sizes = match &*self.op {
            "transpose" | "stencil" => [(4096, 4096), (256, 256)],
            "sgemm" | "hgemm" => [(2048, 2048), (256, 256)],
            "softmax" => [(16384, 1024), (64, 1024)],
            "rms_norm" | "permute" => [(4096, 4096), (16, 4096)],
            "gemv" => [(8192, 2048), (32, 2048)],
            "nbody" => [(1, 67584), (1, 512)],
            _ => [(1, 1 << 24), (1, 1 << 16)],
        };
        sizes.map(|(rows, cols)| format!("rows={rows} cols={cols}").parse().unwrap())
    }

    /// The op before the edit and after it, under one name, so that both get the same inputs.
    pub fn ops(&self) -> [Op; 2] {
        self.sides.clone().map(|launches| {
            let op = self.op.clone();
            Op::new(self.name(), move |case| describe(case, &op, &launches))
        })
    }
}

fn describe(case: &Case, op: &str, launches: &str) {
    let (rows, cols) = (case.size("rows"), case.size("cols"));
    let (weights, results) = match op {
        "axpy" | "nbody" | "sgemm" | "hgemm" => (rows * cols, rows * cols),
        "rms_norm" => (cols, rows * cols),
        "gemv" => (cols, rows),
        "reduce" => (1, 1),
        "histogram" => (1, 256),
        _ => (1, rows * cols),
    };
    let fill = || match op {
        "histogram" => Fill::indices(256),
        "lookup" => Fill::indices(1 << 20),
        "gelu" | "softmax" => Fill::uniform(-3.0, 3.0),
        _ => Fill::uniform(0.0, 0.9),
    };
    let y = case.output::<f32>("y", [results]);
    if matches!(op, "reduce" | "histogram") {
        case.memset(y, 0);
    }
    let launches = || launches.split('+').map(|text| launch(case, op, text, [cols, rows]));
    let finish = |launch: Launch| _ = launch.arg(y).arg(rows as i32).arg(cols as i32);
    if op == "hgemm" {
        let (x, w) = (case.input::<f16>("x", [rows * cols], fill()), case.input::<f16>("w", [weights], fill()));
        launches().for_each(|launch| finish(launch.arg(x).arg(w)));
    } else {
        let (x, w) = (case.input::<f32>("x", [rows * cols], fill()), case.input::<f32>("w", [weights], fill()));
        launches().for_each(|launch| finish(launch.arg(x).arg(w)));
    }
}

fn launch<'a>(case: &'a Case, op: &str, text: &str, extent: [usize; 2]) -> Launch<'a> {
    let words: Vec<&str> = text.split_whitespace().collect();
    let sizes = |word: &str| -> [usize; 2] {
        let (x, y) = word.split_once('x').unwrap_or((word, "1"));
        [x, y].map(|size| size.parse().unwrap())
    };
    let grid = match words[2].strip_prefix('=') {
        Some(blocks) => sizes(blocks),
        None => [0, 1].map(|axis| extent[axis] / sizes(words[2])[axis]),
    };
    let shared = words.get(3).map_or(0, |bytes| bytes.parse().unwrap());
    case.launch(folder().join(format!("kernels/{op}.cu")), words[0]).grid(grid).block(sizes(words[1])).shared(shared)
}
