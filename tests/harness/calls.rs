//! C++ launchers with no GPU: what is called, what is refused, and what is recorded of them.

use crate::project::Project;
use insta::assert_snapshot;
use kernelgate::{
    internal::{
        CandidateSetsTask, CaseFingerprint, DeviceChoice, FingerprintTask, TestKind, TestStatus::*, WorkerHandle,
    },
    prelude::*,
};
use kernelgate_core::{
    base::Target,
    plan::{Facts, OpId, Step},
};
use std::process::Command;

tests![
    a_launcher_runs_on_the_emulator_and_its_mistakes_fail,
    templates_overloads_structs_and_adapters_are_called,
    a_built_library_is_called_by_its_signatures,
    what_cannot_be_called_is_named,
    launches_are_recorded_unless_they_may_depend_on_data,
    recorded_launches_have_a_cost,
    a_tuning_record_covers_the_source_of_a_call,
    tensor_maps_and_textures_are_recorded_and_replayed,
];

/// As `Mistake` in `kernels/launchers.cu`.
const MISTAKES: [&str; 13] = [
    "right",
    "few_blocks",
    "little_shared",
    "default_stream",
    "no_block",
    "throws",
    "returns",
    "vendor",
    "reads_back",
    "workspace",
    "destroys",
    "resets",
    "captures",
];
const FILE: &str = "kernels/launchers.cu";
const LIBRARY: &str = "build/libops.so";

type Describe = dyn Fn(&Case, Buffer<f32>, Buffer<f32>, i32) + Send + Sync;

pub fn suite() -> Suite {
    let op = |name: &str, factor: f64, describe: Box<Describe>| {
        let op = Op::new(name, move |case| {
            let n = case.size("n");
            let (x, y) = (case.input::<f32>("x", [n], Fill::uniform(1.0, 2.0)), case.output::<f32>("y", [n]));
            describe(case, x, y, n as i32);
            case.reference(move |host| host.expect(y, host.values(x).iter().map(|x| factor * x).collect()));
        });
        op.check("n=100").perf("n=1000", Budget::percent(2.0).at_most(Count::Syncs, 0))
    };
    let mistaken = MISTAKES.into_iter().zip(0i32..).map(|(name, mistake)| {
        op(
            name,
            2.0,
            Box::new(move |case, x, y, n| _ = case.call(FILE, "run").arg(x).arg(y).arg(n).arg(mistake).arg(Stream)),
        )
    });
    let adapter = "void flat(float* x, float* y, int n) { ops::scale(x, y, -2.f, n); }";
    let others: [(&str, f64, Box<Describe>); 12] = [
        (
            "routed",
            2.0,
            Box::new(|case, x, y, n| {
                case.call(FILE, "run").arg(x).arg(y).arg(n).arg(0).arg(Stream);
                case.forbid_kernel("staged");
            }),
        ),
        (
            "overload",
            2.0,
            Box::new(|case, x, y, n| _ = case.call(FILE, "ops::scale").arg(x).arg(y).arg(2f32).arg([n / 4, 4])),
        ),
        (
            "adapted",
            2.0,
            Box::new(move |case, x, y, n| _ = case.call(FILE, "flat").adapter(adapter).arg(x).arg(y).arg(n)),
        ),
        (
            "swapped",
            2.0,
            Box::new(|case, x, y, n| _ = case.call(FILE, "run").arg(x).arg(y).arg(n as usize).arg(Stream).arg(0)),
        ),
        ("driver_error", 2.0, Box::new(|case, _, y, _| _ = case.call(FILE, "by_driver").arg(y))),
        ("kernel", 2.0, Box::new(|case, x, y, n| _ = case.call(FILE, "staged").arg(x).arg(y).arg(n))),
        ("torch", 2.0, Box::new(|case, x, _, _| _ = case.call("binding.cpp", "forward").arg(x))),
        (
            "library",
            1.0,
            Box::new(|case, x, y, n| {
                case.call(LIBRARY, "ops::copy").arg(Struct::new().field(x).field(1f64).field(n)).arg(y).arg(Stream);
            }),
        ),
        ("library_float", 1.0, Box::new(|case, _, y, _| _ = case.call(LIBRARY, "ops::fill").arg(y).arg(1f32))),
        ("library_tensor", 1.0, Box::new(|case, x, _, _| _ = case.call(LIBRARY, "ops::forward").arg(x))),
        ("library_typo", 1.0, Box::new(|case, _, _, _| _ = case.call(LIBRARY, "copy"))),
        ("library_missing", 1.0, Box::new(|case, _, _, _| _ = case.call("libnone.so", "copy"))),
    ];
    let counted = [("counted", 0i32), ("counted_reads_back", 8), ("counted_workspace", 9)].map(|(name, mistake)| {
        let call = move |case: &Case, x, y, n| _ = case.call(FILE, "run").arg(x).arg(y).arg(n).arg(mistake).arg(Stream);
        op(name, 2.0, Box::new(call)).cost("n=4096", Budget::percent(2.0))
    });
    let objects = ["tiled", "textured"].map(|name| {
        let call = move |case: &Case, x, y, n| _ = case.call(FILE, name).arg(x).arg(y).arg(n);
        op(name, 2.0, Box::new(call)).cost("n=1000", Budget::percent(2.0))
    });
    let declared = op(
        "vendor_on_gpu",
        2.0,
        Box::new(|case, x, y, n| _ = case.call(FILE, "run").arg(x).arg(y).arg(n).arg(7).arg(Stream)),
    );
    let tuned = Op::new("tuned", |case| {
        let (n, block) = (case.size("n"), case.size("block") as i32);
        let (x, y) = (case.input::<f32>("x", [n], Fill::uniform(1.0, 2.0)), case.output::<f32>("y", [n]));
        case.call(FILE, "run").arg(x).arg(y).arg(n as i32).arg(0).arg(Stream).arg(block);
    });
    Suite::new()
        .op(declared.needs_gpu())
        .op(tuned.candidates("block=32,64").check("n=100"))
        .ops(mistaken)
        .ops(counted)
        .ops(objects)
        .ops(others.map(|(name, factor, describe)| op(name, factor, describe)))
}

fn project() -> Project {
    let project = Project::emulated().variant("calls");
    project.write(FILE, include_str!("kernels/launchers.cu"));
    project
}

#[track_caller]
fn assert_says(message: String, phrases: &[&str]) {
    phrases.iter().for_each(|phrase| assert!(message.contains(phrase), "`{phrase}` is not in:\n{message}"));
}

fn a_launcher_runs_on_the_emulator_and_its_mistakes_fail() {
    let project = project();
    for right in ["right::check", "reads_back::check", "workspace::check"] {
        project.expect(right, Passed);
    }
    assert_says(project.expect("right::code", Passed), &["staged", "its counts hold at 1 shape"]);
    assert_snapshot!("little-shared", project.expect("little_shared::check", Failed));
    assert_snapshot!("default-stream", project.expect("default_stream::check", Failed));
    assert_snapshot!("counted", project.expect("little_shared::code", Failed));
    for (test, phrase) in [
        ("few_blocks::check", "36 of 100 values were never written"),
        ("no_block::check", "grid.x is 0"),
        ("no_block::code", "grid.x is 0"),
        ("throws::check", "it threw an exception: an unsupported layout"),
        ("returns::check", "it returned cudaErrorInvalidValue"),
        ("driver_error::check", "it returned cudaErrorSymbolNotFound"),
        ("destroys::check", "destroys the caller's stream"),
        ("resets::check", "frees the caller's memory"),
        ("captures::check", "a capture was never ended"),
        ("routed::check", "wrong route"),
    ] {
        assert_says(project.expect(test, Failed), &[phrase]);
    }
}

fn templates_overloads_structs_and_adapters_are_called() {
    let project = project();
    project.expect("overload::check", Passed);
    project.expect("adapted::check", Passed);
}

fn a_built_library_is_called_by_its_signatures() {
    let project = project();
    project.write("build/library.cpp", include_str!("kernels/library.cpp"));
    let mut build = Command::new("g++");
    build.args(["-shared", "-fPIC", "library.cpp", "-o", "libops.so"]).current_dir(project.path("build"));
    assert!(build.status().unwrap().success());
    project.expect("library::check", Passed);
    assert_says(project.expect("library_float::check", Failed), &["argument 2 is 1.0_f32, but the function takes int"]);
    assert_says(project.expect("library_tensor::check", CouldNotRun), &["takes at::Tensor", "PyTorch tensors"]);
    assert_says(project.expect("library_typo::check", CouldNotRun), &["exports no `copy`", "ops::copy"]);
    assert_says(project.expect("library_missing::check", CouldNotRun), &["libnone.so does not exist"]);
}

fn what_cannot_be_called_is_named() {
    let project = project();
    assert_snapshot!("swapped", project.expect("swapped::check", Failed));
    assert_snapshot!("vendor", project.expect("vendor::check", CouldNotRun));
    assert_says(project.expect("vendor_on_gpu::check", CouldNotRun), &["next: run this test on a GPU"]);
    assert_says(project.expect("kernel::check", CouldNotRun), &["that is a kernel"]);
    project.write("binding.cpp", "#include <torch/extension.h>\nvoid forward(torch::Tensor x) {}");
    assert_says(project.expect("torch::check", CouldNotRun), &["torch/extension.h", "PyTorch tensors"]);
}

/// Gives what is recorded of each op's `perf` case.
fn recorder(project: Project) -> impl FnMut(&str) -> CaseFingerprint {
    let mut worker = WorkerHandle::launched_by(DeviceChoice::Emulator, move || Ok(project.command()));
    move |op| {
        let task =
            FingerprintTask { kind: TestKind::Perf, shape: "n=1000".parse().unwrap(), targets: vec![Target::sm(90)] };
        worker.ask(&OpId { name: op.to_owned(), dtype: None }, task).unwrap().cases.remove(0)
    }
}

fn launches_are_recorded_unless_they_may_depend_on_data() {
    let mut recorded = recorder(project());
    let [right, few, little] = ["right", "few_blocks", "little_shared"].map(|op| recorded(op).built.remove(0));
    assert_eq!(right.changes(&few), ["staged: grid 16 -> 15"]);
    assert_eq!(
        right.changes(&little),
        ["staged: dynamic shared memory 256 B -> 64 B", "stream synchronisations 0 -> 1"]
    );

    let plan = recorded("workspace").built.remove(0).plan;
    let names = ["memset of 4000 bytes of allocation.1 to 0", "by_factor", "copy of 4000 bytes from allocation.1 to y"];
    assert_eq!(plan.step_names(), names);
    let Step::Launch(launch) = &plan.steps[1] else { panic!("it is no launch") };
    assert_eq!((&*launch.constants[0].symbol, &launch.constants[0].bytes.0[..]), ("factor", &2f32.to_le_bytes()[..]));
    let job = launch.arguments[0].encode(&|pointer| 100 + pointer.buffer.0 as u64);
    assert_eq!(job, [1, 100, 1000, 102].map(u64::to_le_bytes).concat(), "pointers name buffers, and padding is zero");

    for (op, why) in [("reads_back", "it reads data from the device"), ("vendor", "cuBLAS")] {
        assert_says(recorded(op).why_incomparable.unwrap(), &[why]);
    }
}

fn recorded_launches_have_a_cost() {
    let project = project().recorded("counted::cost::n=4096");
    assert_says(project.expect("counted_workspace::cost::n=4096", Failed), &["it has no baseline"]);
    assert_says(project.expect("counted_reads_back::cost::n=4096", CouldNotRun), &["it reads data from the device"]);
    project.edit(FILE, "int block = 64", "int block = 32");
    assert_says(project.expect("counted::cost::n=4096", Failed), &["staged runs 128 blocks, up from 64"]);
}

fn tensor_maps_and_textures_are_recorded_and_replayed() {
    let mut recorded = recorder(project());
    let map = "{y, 120 raw bytes, a tensor map of x ([50, 20] of f32, byte strides [80], tile [1, 20], swizzle 0, \
               L2 promotion 128), 128 raw bytes}";
    for (op, described) in [("tiled", map), ("textured", "a texture of x (linear, 500 of f32, 2 channels)")] {
        let plan = recorded(op).built.remove(0).plan;
        assert_eq!(plan.launches().next().unwrap().arguments[0].describe(&plan), described);
        // Counting runs the plan, and the stored one equals the next.
        let (test, project) = (format!("{op}::cost::n=1000"), project());
        project.expect(&format!("{op}::check"), Passed);
        assert_says(project.recorded(&test).expect(&test, Passed), &["unchanged"]);
    }
}

fn a_tuning_record_covers_the_source_of_a_call() {
    let digest = |from: &str, to: &str| {
        let project = project();
        project.edit(FILE, from, to);
        let (shapes, facts) = (vec!["n=100".parse().unwrap()], Facts::of_profile("h100").unwrap());
        let mut worker = WorkerHandle::launched_by(DeviceChoice::Emulator, move || Ok(project.command()));
        let task = CandidateSetsTask { shapes, target: Target::sm(90), facts };
        worker.ask(&OpId { name: "tuned".into(), dtype: None }, task).unwrap().sets.remove(0).unwrap().unwrap().digest
    };
    let original = digest("", "");
    assert_eq!(digest("// It has padding", "// There is padding"), original);
    assert_ne!(digest("shared = block *", "shared = 2 * block *"), original);
}
