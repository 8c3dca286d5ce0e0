//! `cost`, its way through review, and what it adds to `perf` and `code`.

use crate::project::Project;
use insta::assert_snapshot;
use kernelgate::{
    internal::{DeviceChoice, FingerprintTask, TestKind, TestStatus::*, WorkerHandle},
    prelude::*,
};
use kernelgate_core::{base::Target, plan::OpId};
use std::{fs, sync::Arc};

tests![
    a_bank_conflict_fails_and_names_its_line,
    an_array_in_local_memory_costs_more_and_breaks_a_limit_on_spills,
    equal_source_is_unchanged_though_the_compiler_gives_other_code,
    a_large_shape_is_sampled_unless_a_later_launch_needs_its_results,
    a_perf_regression_names_its_lines_if_its_baseline_has_ptx,
    what_cannot_be_counted_is_refused,
    fences_sleeps_and_calls_of_the_runtime_cost_more,
    steps_that_come_and_go_are_named,
    fewer_blocks_cost_more_if_no_shape_makes_up_for_them,
    longer_blocks_are_harmless_though_the_shape_has_few_of_them,
    a_longer_chain_costs_more_where_no_other_block_hides_it,
];

const FILE: &str = "kernels/twice.cu";
const COST: &str = "turn::cost::n=65536";
const COPY: &str = "copy::cost::n=4096";
const PERF: &str = "turn::perf::n=1024";

pub fn suite(variant: &'static str) -> Suite {
    let op = |name: &str, kernels: &'static [(&str, usize)]| {
        Op::new(name, move |case| {
            let n = case.size("n");
            let (x, y) = (case.input::<f32>("x", [n], Fill::uniform(1.0, 2.0)), case.output::<f32>("y", [n]));
            for (kernel, each) in kernels {
                case.launch(FILE, *kernel).grid(n / each).block(256).arg(x).arg(y).arg(n as i32);
            }
            case.reference_at(y, move |host, i| 2.0 * host.value(x, i));
        })
    };
    let budget = |percent| Budget::percent(if variant == "cost-loosened" { 900.0 } else { percent });
    let no_spills = CodeBudget::new().spill_bytes(0);
    let digits = op("digits", &[("digits", 256)]).cost("n=65536", budget(2.0));
    let varying = op("varying", &[("twice", 1024)]).cost("n=1024", budget(0.0)).perf("n=1024", budget(2.0));
    let copy = Op::new("copy", move |case| {
        let n = case.size("n");
        let (x, y) = (case.input::<f32>("x", [n], Fill::uniform(1.0, 2.0)), case.output::<f32>("y", [n]));
        // As in "cost-copy SLEEP one-block".
        let mut words = variant.split(' ').skip(1);
        let kernel = format!("copy<{}>", words.next().unwrap_or("NOTHING"));
        let blocks = match words.next() {
            Some("one-block") => 1,
            Some(values_of_block) => n / values_of_block.parse::<usize>().unwrap(),
            None => n / 256,
        };
        if variant == "cost-more-steps" {
            case.memset(y, 0);
            case.launch(FILE, "sine").grid(1).block(32).arg(x).arg(y).arg(n as i32);
        }
        case.launch(FILE, kernel).grid(blocks).block(256).arg(x).arg(y).arg(n as i32);
        case.reference_at(y, move |host, i| host.value(x, i));
    });
    Suite::new().ops([
        copy.cost("n=4096", budget(2.0)),
        op("turn", &[("twice", 1024)]).cost("n=65536,16777216", budget(2.0)).perf("n=1024", budget(2.0)),
        varying,
        digits.code(if variant == "cost-stack" { no_spills.stack_bytes(32) } else { no_spills }),
        op("chain", &[("twice", 1024), ("repeat", 256)]).cost("n=4194304", budget(2.0)),
        op("sine", &[("sine", 256)]).cost("n=256", budget(2.0)).code(no_spills),
        op("timed", &[("twice", 1024)]).cost("n=1024", budget(2.0).min_gbps("H100", 1.0)),
    ])
}

fn project() -> Project {
    let project = Project::emulated().variant("cost");
    project.write(FILE, include_str!("costs.cu"));
    project
}

fn a_bank_conflict_fails_and_names_its_line() {
    let project = project();
    assert_snapshot!("no-baseline", project.expect(COST, Failed));
    project.accept();
    let stored =
        fs::read_dir(project.path("golden/code")).unwrap().map(|entry| fs::read(entry.unwrap().path()).unwrap());
    let stored: Vec<_> = stored.map(|bytes| miniz_oxide::inflate::decompress_to_vec_zlib(&bytes).unwrap()).collect();
    let [ptx] = &stored[..] else { panic!("a cost baseline stores its PTX, and no machine code") };
    assert!(!String::from_utf8_lossy(ptx).contains(" \"/"), "the PTX names a folder of this machine");

    // Lines move, and the machine code stays. A GPU changes nothing, and is not touched.
    project.edit(FILE, "// Doubles x", "\n\n// It doubles x");
    let project = project.with("KERNELGATE_DEVICE", "cuda");
    assert_eq!(project.expect(COST, Passed), "turn is unchanged at n=65536");
    project.edit(FILE, "*= 2", "*= 3");
    assert!(project.expect(COST, Passed).contains("is within its cost budget"));
    assert_eq!((project.pending(), project.touched_gpu()), (0, false));

    project.edit(FILE, "pitch = 33", "pitch = 32");
    assert_snapshot!("regressed", project.expect(COST, Failed));
    project.accept();
    project.edit(FILE, "pitch = 32", "pitch = 33");
    assert_snapshot!("cheaper", project.expect(COST, Passed));
    project.accept();
    assert!(
        project.variant("cost-loosened").expect(COST, Passed).contains("changed: budget: 2 % -> 900 %\n\n  pending: ")
    );
}

fn an_array_in_local_memory_costs_more_and_breaks_a_limit_on_spills() {
    let project = project().recorded("digits::cost::n=65536");
    project.expect("digits::code", Passed);
    project.expect("sine::code", Passed);
    project.edit(FILE, "for (int d = 0; d < 8; ++d) counts[d] += d == digit;", "++counts[digit];");
    // NVRTC does not always give this kernel the same PTX, so the counts are not pinned.
    let message = project.expect("digits::cost::n=65536", Failed);
    for part in
        ["kernels/twice.cu:23: ", " local stores here", " local loads here", "up from 0", "now bound by L2 traffic"]
    {
        assert!(message.contains(part), "{message}");
    }
    let message = project.expect("digits::code", Failed);
    assert!(message.contains("keeps 32 bytes in its stack frame") && message.contains(".stack_bytes(…)"), "{message}");
    project.variant("cost-stack").expect("digits::code", Passed);
}

/// NVRTC gives this kernel one of several codes, by where its own data happens to lie.
const VARYING: &str = r#"__device__ char script[] = "@script micros=100@";
extern "C" __global__ void twice(const float* x, float* y, int n) {
    const int i = blockIdx.x * 256 + threadIdx.x, bits = __float_as_int(x[i]);
    float counts[8] = {}, most = 0;
    for (int place = 0; place < 7; ++place) ++counts[bits >> 3 * place & 7];
    for (float count : counts) most = fmaxf(most, count);
    y[i] = most + (n < 0 ? script[-n] : 0);
}"#;

fn equal_source_is_unchanged_though_the_compiler_gives_other_code() {
    let (cost, perf) = ("varying::cost::n=1024", "varying::perf::n=1024");
    let project = project().with("KERNELGATE_DEVICE", "cuda");
    project.write(FILE, VARYING);
    let project = Arc::new(project.recorded(cost).recorded(perf));
    // What the audit would say of the stored code, and whether `changed` would see it as today's.
    let audit = |kind| {
        let started = project.clone();
        let task = FingerprintTask { kind, shape: "n=1024".parse().unwrap(), targets: vec![Target::sm(90)] };
        let mut worker = WorkerHandle::launched_by(DeviceChoice::Emulator, move || Ok(started.command()));
        let case = worker.ask(&OpId { name: "varying".into(), dtype: None }, task).unwrap().cases.remove(0);
        let stored = project.store().accepted_baseline(&case.built[0]).unwrap().unwrap().value;
        case.false_images.is_empty() && stored.has_code_of(&case.built[0])
    };
    for round in 0..5 {
        // A comment keeps the cache from answering.
        project.write(FILE, &format!("// Round {round}.\n{VARYING}"));
        for (test, kind) in [(cost, TestKind::Cost), (perf, TestKind::Perf)] {
            let message = project.expect(test, Passed);
            assert!(message.contains("is unchanged") && !message.contains("changed:"), "{message}");
            assert!(project.pending() == 0 && audit(kind), "{message}");
        }
    }
    project.edit("golden/varying/n=1024.sm_90.cost.snap", "\"stack_bytes\": 32", "\"stack_bytes\": 64");
    assert!(!audit(TestKind::Cost), "equal inputs vouch for a record that was edited");
    project.edit(FILE, "place < 7", "place < 8");
    assert!(!project.expect(perf, Passed).contains("is unchanged"));
}

fn a_large_shape_is_sampled_unless_a_later_launch_needs_its_results() {
    let project = project();
    let sampled = project.expect("turn::cost::n=16777216", Failed);
    assert!(sampled.contains("note: twice is counted on a fixed sample of 66 of its 16384 blocks"), "{sampled}");
    let chained = project.expect("chain::cost::n=4194304", Failed);
    assert!(chained.contains("note: repeat is counted on") && !chained.contains("twice is counted"), "{chained}");
}

fn a_perf_regression_names_its_lines_if_its_baseline_has_ptx() {
    let project = project().with("KERNELGATE_DEVICE", "cuda").recorded(PERF);
    project.edit(FILE, "pitch = 33", "pitch = 32");
    project.edit(FILE, "micros=100", "micros=130");
    let message = project.expect(PERF, Failed);
    assert!(message.contains("kernels/twice.cu:11: 32 wavefronts for each shared load, up from 1"), "{message}");

    // As the first release wrote it.
    let baseline = "golden/turn/n=1024.sm_90.baseline.snap";
    let text = fs::read_to_string(project.path(baseline)).unwrap();
    project.write(baseline, &text.lines().filter(|line| !line.contains("\"ptx\"")).collect::<Vec<_>>().join("\n"));
    let message = project.expect(PERF, Failed);
    assert!(
        message.contains("has regressed") && message.contains("note: it has no cost, as its baseline holds no PTX"),
        "{message}"
    );
}

fn what_cannot_be_counted_is_refused() {
    let project = project().recorded(COST);
    let invalid = String::from_utf8(project.start(&["timed::invalid", "--exact"]).stdout).unwrap();
    assert!(invalid.contains("cannot hold a cost, which is not a time"), "{invalid}");
    fs::remove_dir_all(project.path("golden/code")).unwrap();
    assert!(project.expect(COST, CouldNotRun).contains("is missing"));
    fs::remove_dir_all(project.path("golden")).unwrap();
    project.edit(FILE, "y[first + row * 32 + lane]", "y[first + row * 33 + lane]");
    let message = project.expect(COST, Failed);
    assert!(message.contains("a kernel that faults has no cost") && project.pending() == 0, "{message}");
}

fn fences_sleeps_and_calls_of_the_runtime_cost_more() {
    let mut project = project().recorded(COPY);
    for (variant, line) in [
        ("cost-copy FENCE", "kernels/twice.cu:49: 128 device-wide fences, up from 0"),
        ("cost-copy SLEEP", "kernels/twice.cu:50: 128,000 slept nanoseconds, up from 0"),
        ("cost-copy PRINT", "kernels/twice.cu:51: 1 printf, malloc or free call, up from 0"),
        ("cost-copy ALLOCATE", "kernels/twice.cu:52: 2 printf, malloc or free calls, up from 0"),
    ] {
        project = project.variant(variant);
        let message = project.expect(COPY, Failed);
        assert!(message.starts_with(&format!("copy costs more at n=4096\n\n  {line}\n")), "{message}");
    }
}

fn steps_that_come_and_go_are_named() {
    let project = project().recorded(COPY).variant("cost-more-steps");
    let message = project.expect(COPY, Failed);
    assert!(message.contains("sine is launched, making 2 launches, up from 1"), "{message}");
    assert!(message.contains("1 copy or memset step beside the kernels, up from 0"), "{message}");
    project.accept();
    let message = project.variant("cost-copy FENCE").expect(COPY, Passed);
    assert!(message.contains("a launch of sine is gone, making 1 launch, down from 2\n"), "{message}");
    assert!(message.contains("fences, up from 0 (this costs more)"), "{message}");
}

fn fewer_blocks_cost_more_if_no_shape_makes_up_for_them() {
    // At this shape both launch one block.
    let project = project().recorded(COPY).variant("cost-copy NOTHING 4096");
    project.expect(COPY, Passed);
    let message = project.variant("cost-copy NOTHING one-block").expect(COPY, Failed);
    assert!(message.contains("larger shapes give copy<NOTHING> no more blocks"), "{message}");
    // The one block has more to do, but the instructions are fewer, and are not blamed.
    assert!(!message.contains("(this weighs little)"), "{message}");
}

fn longer_blocks_are_harmless_though_the_shape_has_few_of_them() {
    project().variant("cost-copy ONE_CHAIN").recorded(COPY).variant("cost-copy ONE_CHAIN 1024").expect(COPY, Passed);
}

fn a_longer_chain_costs_more_where_no_other_block_hides_it() {
    let project = project().variant("cost-copy TWO_CHAINS one-block").recorded(COPY);
    let message = project.variant("cost-copy ONE_CHAIN one-block").expect(COPY, Failed);
    assert!(message.contains("the longest chain") && message.contains("weighed at its own size"), "{message}");
}
