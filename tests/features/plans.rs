//! Steps, and the ways that data reaches a kernel.

use kernelgate::prelude::*;

const FILE: &str = "tests/features/kernels/plans.cu";

pub fn ops() -> Vec<Op> {
    vec![steps_in_order(), large_shared_memory(), struct_by_value(), null_and_offset_pointers(), symbols(), printf()]
}

fn steps_in_order() -> Op {
    Op::new("steps_in_order", |case| {
        let x = case.input::<i32>("x", [8], Fill::indices(1000));
        let work = case.scratch::<i32>("work", [8]);
        let y = case.output::<i32>("y", [12]);
        case.memset(y, 0xff);
        case.copy(x, work);
        case.launch(FILE, "increment").block(8).arg(work);
        case.memset(work.offset(2).first(3), 0);
        case.copy(work.offset(1), y.offset(4).first(7));
        case.launch(FILE, "increment").block(6).arg(y);
        case.reference(move |host| {
            let x = host.elements(x);
            host.expect_elements(y, vec![0, 0, 0, 0, x[1] + 2, 1, 0, 0, x[5] + 1, x[6] + 1, x[7] + 1, -1]);
        });
    })
    .check("")
}

/// The sizes lie on both sides of 48 KiB, and within the 64 KiB that every supported GPU has.
fn large_shared_memory() -> Op {
    Op::new("large_shared_memory", |case| {
        let n = case.size("n");
        let x = case.input::<i32>("x", [n], Fill::permutation());
        let y = case.output::<i32>("y", [n]);
        case.launch(FILE, "reverse_in_shared").block(256).shared(n * size_of::<i32>()).arg(x).arg(y).arg(n as i32);
        case.reference(move |host| host.expect(y, host.values(x).into_iter().rev().collect()));
    })
    .check("n=12288,12289,16384,100")
}

fn struct_by_value() -> Op {
    Op::new("struct_by_value", |case| {
        let x = case.input::<f32>("x", [20], Fill::uniform(0.0, 1.0));
        let y = case.output::<f32>("y", [16]);
        let polynomial = Struct::new().field([1.0f32, 2.0, 3.0]).field(0.5f64);
        let job = Struct::new().field(true).field(x.offset(4)).field(2i16).field(polynomial);
        case.launch(FILE, "run_job").block(16).arg(3i8).arg(job).arg(y);
        case.reference(move |host| {
            let shifted = host.values(x).into_iter().skip(4).map(|x| x + 2.0);
            host.expect(y, shifted.map(|x| 3.0 - 0.5 * (1.0 + 2.0 * x + 3.0 * x * x)).collect());
        });
    })
    .check("")
}

/// One launch makes each half of `y`: the first with no bias, the second with the first half of `x` as its bias.
fn null_and_offset_pointers() -> Op {
    Op::new("null_and_offset_pointers", |case| {
        let x = case.input::<f32>("x", [14], Fill::uniform(1.0, 2.0));
        let y = case.output::<f32>("y", [14]);
        case.launch(FILE, "add_optional").block(7).arg(x).arg(Null).arg(y);
        case.launch(FILE, "add_optional").block(7).arg(x.offset(7)).arg(x).arg(y.offset(7));
        case.reference(move |host| {
            let x = host.values(x);
            host.expect(y, (0..14).map(|i| x[i] + if i < 7 { 10.0 } else { x[i - 7] }).collect());
        });
    })
    .check("")
}

/// The values differ from shape to shape, so one that lingers from the case before is noticed.
fn symbols() -> Op {
    Op::new("symbols", |case| {
        let extra = case.size("extra");
        let table: Vec<f32> = (0..8).map(|i| (i * i + extra) as f32).collect();
        let y = case.output::<f32>("y", [8]);
        case.launch(FILE, "read_symbols")
            .constant_slice("table", &table)
            .constant("affine", Struct::new().field(-3i32).field(0.25f64))
            .constant("extra", extra as i32)
            .block(8)
            .arg(y);
        case.reference(move |host| {
            let want = (0..8).map(|i| f64::from(table[i]) * 0.25 - 3.0 + ([2, 3, 5, 7][i % 4] * extra) as f64);
            host.expect(y, want.collect());
        });
    })
    .check("extra=1,10")
}

/// On a device, `printf` returns the number of arguments that it took.
fn printf() -> Op {
    Op::new("printf", |case| {
        let x = case.input::<i32>("x", [2], Fill::indices(100));
        let y = case.output::<i32>("y", [2]);
        case.launch(FILE, "talk").block(2).arg(x).arg(y);
        case.reference(move |host| host.expect_elements(y, vec![4, 4]));
    })
    .check("")
}
