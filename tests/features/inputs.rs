//! The kinds of data that an input can hold, and the ways it can lie in memory.

use kernelgate::prelude::*;

const FILE: &str = "tests/features/kernels/inputs.cu";

pub fn ops() -> Vec<Op> {
    vec![
        divide("special_values", Fill::normal(0.0, 1.0).with_special_values(0.5)),
        divide("wide_data", Fill::wide(-60..=60)),
        computed_input(),
        raw_bytes(),
        array_files(),
        indices(),
        permutation(),
        sorted_keys(),
        csr_spmv(),
        views(),
    ]
}

/// Division is correctly rounded, so it is exact at every size, and for zeros, infinities and NaN.
fn divide(name: &str, fill: Fill) -> Op {
    Op::new(name, move |case| {
        let [x, by] = ["x", "by"].map(|name| case.input::<f32>(name, [1000], fill.clone()));
        let y = case.output::<f32>("y", [1000]);
        case.launch(FILE, "divide").block(1000).arg(x).arg(by).arg(y);
        case.reference(move |host| {
            host.expect(y, host.values(x).iter().zip(host.values(by)).map(|(x, by)| x / by).collect());
        });
        case.tolerance(y, Tolerance::exact());
    })
    .check("")
}

/// The reference never looks at the inputs: it holds only if one was computed from the other.
fn computed_input() -> Op {
    Op::new("computed_input", |case| {
        let by = case.input::<f32>("by", [40], Fill::uniform(1.0, 2.0));
        let multiples = move |host: &Host| host.values(by).iter().zip(0..).map(|(by, i)| by * f64::from(i)).collect();
        let x = case.input::<f32>("x", [40], Fill::computed(multiples));
        let y = case.output::<f32>("y", [40]);
        case.launch(FILE, "divide").block(40).arg(x).arg(by).arg(y);
        case.reference(move |host| host.expect(y, (0..40).map(f64::from).collect()));
    })
    .check("")
}

fn raw_bytes() -> Op {
    Op::new("raw_bytes", |case| {
        let bytes = [0.5f32.to_le_bytes(), [0x10, 0x32, 0x54, 0x76], (-2f32).to_le_bytes(), [0x98, 0xba, 0xdc, 0xfe]];
        let groups = case.input::<u32>("groups", [2, 2], Fill::bytes(bytes.concat()));
        let y = case.output::<f32>("y", [16]);
        case.launch(FILE, "dequantise").block(16).arg(groups).arg(y);
        case.reference(move |host| {
            host.expect(y, (0..16).map(|i| f64::from(i) * if i < 8 { 0.5 } else { -2.0 }).collect());
        });
    })
    .check("")
}

/// NumPy is the reference. `x.npy` is big-endian `f64` in Fortran order, and so is converted on the way in.
fn array_files() -> Op {
    Op::new("array_files", |case| {
        let [x, by, want] = ["x", "by", "y"].map(|name| match case.choice("format") {
            "npy" => ArrayFile::from(format!("tests/features/arrays/{name}.npy")),
            format => ArrayFile::entry(format!("tests/features/arrays/divide.{format}"), name),
        });
        let x = case.input::<f32>("x", [3, 5], Fill::file(x));
        let by = case.input::<f32>("by", [3, 5], Fill::file(by));
        let y = case.output::<f32>("y", [3, 5]);
        case.launch(FILE, "divide").block(15).arg(x).arg(by).arg(y);
        case.reference(move |host| host.expect_file(y, want.clone()));
    })
    .check("format=npy,npz,safetensors")
}

fn indices() -> Op {
    Op::new("indices", |case| {
        let n = case.size("n");
        let x = case.input::<f32>("x", [n], Fill::with(|i| 1.0 + i as f64 / 4.0));
        let indices = case.input::<i32>("indices", [100], Fill::indices(n));
        let y = case.output::<f32>("y", [100]);
        case.launch(FILE, "gather").block(100).arg(x).arg(indices).arg(y);
        case.reference(move |host| host.expect(y, host.values(indices).iter().map(|i| 1.0 + i / 4.0).collect()));
    })
    .check("n=1,3,1000")
}

/// An index that came twice would leave an element of `y` unwritten.
fn permutation() -> Op {
    Op::new("permutation", |case| {
        let n = case.size("n");
        let x = case.input::<f32>("x", [n], Fill::uniform(1.0, 2.0));
        let indices = case.input::<i32>("indices", [n], Fill::permutation());
        let y = case.output::<f32>("y", [n]);
        case.launch(FILE, "scatter").block(n).arg(x).arg(indices).arg(y);
        case.reference(move |host| {
            let mut want = vec![0.0; n];
            for (index, value) in host.elements(indices).into_iter().zip(host.values(x)) {
                want[index as usize] = value;
            }
            host.expect(y, want);
        });
    })
    .check("n=1,2,333")
}

/// The kernel bisects and the reference counts, which agree only on sorted keys.
fn sorted_keys() -> Op {
    Op::new("sorted_keys", |case| {
        let keys = case.input::<i32>("keys", [300], Fill::indices(100).sorted());
        let queries = case.input::<i32>("queries", [64], Fill::uniform(-5.0, 105.0));
        let places = case.output::<i32>("places", [64]);
        case.launch(FILE, "lower_bound").block(64).arg(keys).arg(300i32).arg(queries).arg(places);
        case.reference(move |host| {
            let keys = host.elements(keys);
            let below = |query| keys.iter().filter(|key| **key < query).count() as i32;
            host.expect_elements(places, host.elements(queries).into_iter().map(below).collect());
        });
    })
    .check("")
}

fn csr_spmv() -> Op {
    Op::new("csr_spmv", |case| {
        let (rows, cols) = (case.size("rows"), case.size("cols"));
        let a = case.csr("a", [rows, cols], 0.1);
        let entries = case.input::<f32>("a.entries", [a.nonzeros], Fill::uniform(0.5, 1.5));
        let x = case.input::<f32>("x", [cols], Fill::uniform(0.5, 1.5));
        let y = case.output::<f32>("y", [rows]);
        case.launch(FILE, "spmv").block(rows).arg(a.offsets).arg(a.columns).arg(entries).arg(x).arg(y);
        case.reference(move |host| {
            let (columns, entries, x) = (host.elements(a.columns), host.values(entries), host.values(x));
            let term = |at: i32| entries[at as usize] * x[columns[at as usize] as usize];
            host.expect(y, host.elements(a.offsets).windows(2).map(|row| (row[0]..row[1]).map(term).sum()).collect());
        });
    })
    .check("rows=1,50 cols=1,200")
    .fuzz("rows=1..=100 cols=1..=300")
    // Here one seed gives an empty matrix, and the next does not.
    .fuzz("rows=1 cols=1..=12")
}

fn views() -> Op {
    Op::new("views", |case| {
        let (rows, cols) = (5, 7);
        let [x_strides, y_strides] = ["x", "y"].map(|axis| match case.choice(axis) {
            "padded" => [cols + 3, 1],
            "transposed" => [1, rows],
            _ => [2 * cols, 2],
        });
        let layout = |strides| Layout::from([rows, cols]).strides(strides).offset(case.size("offset"));
        let x = case.input::<f32>("x", layout(x_strides), Fill::uniform(1.0, 2.0));
        let y = case.output::<f32>("y", layout(y_strides));
        let launch = case.launch(FILE, "copy_view").grid(rows).block(cols);
        launch.arg(x).arg(x_strides[0] as i32).arg(x_strides[1] as i32);
        launch.arg(y).arg(y_strides[0] as i32).arg(y_strides[1] as i32);
        case.reference(move |host| host.expect(y, host.values(x)));
    })
    .check("x=padded,transposed,spaced y=padded,transposed,spaced offset=0,3")
}
