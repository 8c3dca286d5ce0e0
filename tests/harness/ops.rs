//! The suite that the tests run: one op, changed as a user might change it.

use kernelgate::prelude::*;

/// Names the change. With it set, this binary is the suite.
pub const VARIANT: &str = "HARNESS_VARIANT";

pub fn suite(variant: &'static str) -> Suite {
    let budget = match variant {
        "absolute" => Budget::percent(2.0).min_gbps("X1", 0.01).max_micros("x1", 90.0).max_micros("X2", 1.0),
        "loosened" => Budget::percent(10.0),
        _ => Budget::percent(2.0),
    };
    let op = Op::new("twice", move |case| describe(case, variant))
        .dtype::<f32>()
        .check("n=4,7,64,99")
        .fuzz("n=4..=3000")
        .golden("n=5")
        .perf("n=1001", budget);
    let op = match variant {
        "nondeterministic" => op.nondeterministic(),
        "without-reference" => op.perf_without_reference(),
        "extra-axis" => Op::new("twice", |case| describe(case, "")).dtype::<f32>().check("n=4 m=1,2"),
        "bad-shapes" => op.check("n=1..x"),
        "two-budgets" => op.perf("n=1001", Budget::percent(3.0)),
        "gpu-only" => op.check(Shapes::gpu_only("n=1000000000")).golden(Shapes::gpu_only("n=6")),
        "endless-loop" => op.check("n=100..140"),
        "even-only" => op.constraint(|shape| shape.size("n") % 2 == 0),
        "needs-gpu" => op.needs_gpu(),
        "too-large" => op.check("n=1000000000"),
        "static-budget" => op.code(CodeBudget::new().registers(2).launches(0)).architectures(["sm_80", "sm_90"]),
        "many" => op.perf("n=2000..7000", Budget::percent(2.0)),
        "twins" => return Suite::new().op(op).op(Op::new("Twice", |_| ()).dtype::<f32>().check("")),
        "namesakes" => {
            let namesake = || Op::new("twice", |_| ()).check("");
            let too_far = std::iter::from_fn(|| {
                assert!(std::env::args().all(|argument| argument != "twice::f32::code"), "this test has its op");
                None
            });
            return Suite::new().ops([namesake(), namesake().dtype::<f64>(), op].into_iter().chain(too_far));
        }
        _ => op,
    };
    Suite::new().op(op)
}

fn describe(case: &Case, variant: &'static str) {
    if variant == "closure-exits" {
        std::process::exit(9);
    }
    let n = case.size(if variant == "unknown-axis" { "len" } else { "n" });
    let x = case.input::<f32>(
        "x",
        [n],
        match variant {
            "other-inputs" => Fill::uniform(1.0, 3.0),
            "zeros" => Fill::constant(0.0),
            _ => Fill::uniform(1.0, 2.0),
        },
    );
    let y = case.output::<f32>("y", [n]);
    let file = if variant == "missing-file" { "kernels/twine.cu" } else { "kernels/twice.cu" };
    let launch = case
        .launch(file, if variant == "missing-kernel" { "thrice" } else { "twice" })
        .grid(n.div_ceil(64))
        .block(if variant == "huge-block" { 2048 } else { 64 })
        .arg(x)
        .arg(y);
    let launch = if variant == "much-shared" { launch.shared(80 << 10) } else { launch };
    match variant {
        "wrong-argument" => launch.arg(n),
        _ => launch.arg(n as i32),
    };
    match variant {
        "wide-tolerance" => case.tolerance(y, Tolerance::absolute(10.0)),
        "diagnostic" => case.diagnostic(y),
        "forgotten-output" => _ = case.output::<f32>("z", [0]),
        _ => {}
    }
    if variant == "predicate" {
        // As people write it: a NaN is never found too far out.
        case.predicate(move |host| {
            let is_off = host.values(x).iter().zip(host.result(y)).any(|(x, y)| (2.0 * x - y).abs() > 1e-6);
            if is_off { Err("y is not twice x".to_owned()) } else { Ok(()) }
        });
    } else if variant == "per-value" {
        case.reference_at(y, move |host, index| 2.0 * host.value(x, index));
    } else if variant != "no-reference" {
        case.reference(move |host| {
            assert!(variant != "panics" || n != 7, "seven is unlucky");
            if variant == "reference-hangs" {
                std::fs::write("worker.pid", std::process::id().to_string()).unwrap();
                std::thread::sleep(std::time::Duration::MAX);
            }
            let factor = if variant == "thrice" { 3.0 } else { 2.0 };
            let kept = if variant == "short-reference" { n - 1 } else { n };
            host.expect(y, host.values(x).iter().take(kept).map(|x| factor * x).collect());
        });
    }
    case.bytes(8 * n);
}
