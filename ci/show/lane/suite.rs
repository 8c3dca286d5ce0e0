//! The suite that the scripts beside it time. It uses only the first release's API, so that both releases build it.

use kernelgate::prelude::*;

fn main() -> std::process::ExitCode {
    let number = |name: &str| std::env::var(name).map_or(0, |text| text.parse::<usize>().expect("a number"));
    let (kernels, in_one_op) = (number("KERNELS"), number("LAUNCHES").max(1));
    let small = |at: usize| scale(format!("op{at}"), at % kernels, in_one_op).check("n=1,255,1000").fuzz("n=1..=5000");
    let timed = |at: usize| scale(format!("timed{at}"), 0, 1).perf("n=4194304", Budget::percent(2.0));
    let ops = (0..number("OPS")).map(small);
    let suite = if number("ONE_BY_ONE") == 1 { ops.fold(Suite::new(), Suite::op) } else { Suite::new().ops(ops) };
    suite.ops((0..number("TIMED")).map(timed)).run()
}

/// Launches `count` kernels, starting with `first`. Kernel `k` writes `x` times `k + 2`.
fn scale(name: String, first: usize, count: usize) -> Op {
    Op::new(name, move |case| {
        let n = case.size("n");
        let x = case.input::<f32>("x", [n], Fill::uniform(1.0, 2.0));
        let y = case.output::<f32>("y", [n]);
        for kernel in first..first + count {
            let launch = case.launch("kernels/scale.cu", format!("scale{kernel}"));
            launch.grid(n.div_ceil(256)).block(256).arg(x).arg(y).arg(n as i32);
        }
        let factor = (first + count + 1) as f64;
        if std::env::var_os("BY_ELEMENT").is_some() {
            case.reference_at(y, move |host, i| factor * host.value(x, i));
        } else {
            case.reference(move |host| host.expect(y, host.values(x).iter().map(|x| factor * x).collect()));
        }
    })
}
