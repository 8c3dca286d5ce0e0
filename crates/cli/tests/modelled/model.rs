//! What each step would do on the modelled GPU, and how long it would take.
//!
//! A step has traits. A launch takes them from its defines, as in `.define("EFFICIENCY", 50)`, and from a line such as
//! `@model slower=1.1@` in its machine code. Host code is never called, and takes them from its name, as in
//! `gemm kernel=cublas_gemm syncs=1`.

use crate::knob;
use kernelgate::internal::{
    Activity, ActivityKind, Direction, Span, Trace,
    for_tests::{Call, Image, InputSource, Program, TracedLaunch},
};
use kernelgate_core::plan::{Role, Step};
use std::collections::BTreeMap;

pub const PEAK_GBPS: f64 = 2000.0;
const BUS_GBPS: f64 = 25.0;

pub struct Modelled {
    name: String,
    pub kind: ActivityKind,
    pub micros: f64,
    pub traits: BTreeMap<String, String>,
}

pub struct Model {
    pub steps: Vec<Modelled>,
    /// Of the inputs and the results.
    bytes: usize,
    held_bytes: usize,
}

impl Model {
    pub fn of(program: &Program) -> Self {
        let moved = program.plan.buffers.iter().filter(|spec| spec.role != Role::Scratch);
        let bytes = moved.map(|spec| spec.storage_bytes()).sum();
        let steps = program.steps().map(|(step, code)| Modelled::of(program, step, code, bytes)).collect();
        Self { steps, bytes, held_bytes: program.plan.storage_bytes() }
    }

    pub fn has_bug(&self, bug: &str) -> bool {
        self.steps.iter().any(|step| step.traits.get("bug").is_some_and(|own| own == bug))
    }

    pub fn micros(&self, input_source: InputSource) -> f64 {
        let (gap, transfers) = match input_source {
            InputSource::Resident => (1.0, 0.0),
            InputSource::Graph => (0.25, 0.0),
            InputSource::Host => (1.0, 12.0 + self.bytes as f64 / BUS_GBPS / 1e3),
        };
        self.steps.iter().map(|step| step.micros + gap).sum::<f64>() - gap + transfers
    }

    /// The run with this number: the host takes 3 µs to queue each step, and the GPU follows it.
    pub fn trace(&self, run: usize) -> Trace {
        let first =
            1000 + run as u64 * (self.micros(InputSource::Resident) as u64 + 10 * self.steps.len() as u64) * 1000;
        let (mut host, mut gpu) = (first, first);
        let mut trace = Trace { held_bytes: self.held_bytes as u64, ..Trace::default() };
        for (step, correlation) in self.steps.iter().zip(1..) {
            let (call, start_ns) = (Span { start_ns: host, end_ns: host + 3000 }, (host + 3000).max(gpu + 1000));
            (host, gpu) = (call.end_ns, start_ns + (1e3 * step.micros) as u64);
            let name = if matches!(step.kind, ActivityKind::Kernel(_)) { "cuLaunchKernel" } else { "cuMemcpyAsync" };
            trace.calls.push(Call { name: name.to_owned(), span: call, thread: 0, correlation });
            let span = Span { start_ns, end_ns: gpu };
            trace.activities.push(Activity { kind: step.kind.clone(), span, stream: 0, correlation });
            if step.traits.contains_key("syncs") {
                let span = Span { start_ns: std::mem::replace(&mut host, gpu), end_ns: gpu };
                trace.calls.push(Call { name: "cuStreamSynchronize".to_owned(), span, thread: 0, correlation: 0 });
            }
            trace.steps.push((step.name.clone(), Span { end_ns: host, ..call }));
        }
        Trace { span: Span { start_ns: first, end_ns: gpu }, ..trace }
    }
}

impl Modelled {
    fn of(program: &Program, step: &Step, code: usize, bytes: usize) -> Self {
        let traits = traits(program, step, code);
        let number = |key: &str, usual: f64| traits.get(key).map_or(usual, |value| value.parse().unwrap());
        let streaming = |bytes: usize, efficiency: f64| bytes as f64 / (PEAK_GBPS * efficiency / 100.0) / 1e3;
        let (name, kind, micros) = match step {
            Step::Launch(launch) => {
                // Blocks of 64 threads suit 32 KiB, and each 4 times as much wants blocks twice as large.
                let best = ((bytes.max(1) as f64).log2() / 2.0 - 1.5).clamp(6.0, 10.0);
                let misfit = 1.0 + 0.04 * ((launch.threads() as f64).log2() - best).powi(2);
                let micros = (number("latency", 2.0) + streaming(bytes, number("efficiency", 70.0))) * misfit;
                let (kernel, grid, block) = (launch.kernel.clone(), launch.grid, launch.block);
                let kind = ActivityKind::Kernel(TracedLaunch { kernel, grid, block, ..TracedLaunch::default() });
                (launch.kernel.as_str(), kind, micros * number("slower", 1.0) * knob("SLOWER", 1.0))
            }
            Step::Host { name } => {
                let kernel = traits.get("kernel").cloned().unwrap_or_else(|| "library_kernel".to_owned());
                let kind = ActivityKind::Kernel(TracedLaunch { kernel, ..TracedLaunch::default() });
                (name.as_str(), kind, number("latency", 3.0) + streaming(bytes, number("efficiency", 85.0)))
            }
            &Step::Copy { bytes, .. } => {
                let kind = ActivityKind::Copy { direction: Direction::OnDevice, bytes: bytes as u64, batched: None };
                ("copy", kind, streaming(2 * bytes, 90.0).max(1.0))
            }
            &Step::Memset { bytes, .. } => {
                ("memset", ActivityKind::Memset { bytes: bytes as u64 }, streaming(bytes, 90.0).max(1.0))
            }
        };
        Self { name: name.to_owned(), kind, micros: micros * knob("DRIFT", 1.0), traits }
    }
}

fn traits(program: &Program, step: &Step, code: usize) -> BTreeMap<String, String> {
    let (text, defines) = match step {
        Step::Launch(launch) => {
            let Image::Cubin(image) = &program.code[code].image else { panic!("a GPU is given machine code") };
            let text = String::from_utf8_lossy(image);
            let line = text.split_once("@model ").and_then(|(_, rest)| rest.split('@').next());
            (line.unwrap_or_default().to_owned(), &launch.source.defines[..])
        }
        Step::Host { name } => (name.clone(), &[][..]),
        _ => Default::default(),
    };
    let words = text.split(' ').filter_map(|word| word.split_once('='));
    let pairs = words.chain(defines.iter().map(|(key, value)| (&**key, &**value)));
    pairs.map(|(key, value)| (key.to_lowercase(), value.to_owned())).collect()
}
