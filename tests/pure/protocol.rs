//! The JSON of every worker request and its answers, pinned.
//!
//! The command line talks to test binaries of older releases. If this fails, keep the old spelling with
//! `#[serde(rename)]`, and give a new field a default.

use kernelgate::internal::{
    CalibrateTask, CandidateSetsTask, CaseFingerprintTask, CodeHashesTask, CostChangeTask, CostListingTask, CostTask,
    Description, DeviceChoice, ExposeTask, FingerprintTask, FuzzSampleTask, LaunchesTask, OpenTask, OraclesTask,
    OutlineTask, OutlinesTask, ProfileTask, ReachTask, RecordTask, Task, TimeTask, TuneAttempt, TuneEvent, TuneGpuTask,
    TuneShapesTask,
    for_tests::{
        AllowedTask, BenchTask, CapacityTask, CheckTask, CodeTask, CoverageTask, DeviceCopyTask, DryRunTask,
        GoldenTask, PerfTask, Reply, Request, TASKS,
    },
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// Parts that recur. `$name` in a message stands for one, and a part may use those after it.
const PARTS: &[(&str, &str)] = &[
    (
        "$report",
        r#"{"findings":[],"clues":[],"kept_in":null,"vacuities":[],"unread_axes":["k"],"used":0.5,"sampled":true,"retry_fully_aligned":false}"#,
    ),
    ("$vacuous", r#"{"output":$y,"trivial":"zeros","lenient":"predicate"}"#),
    ("$difference", r#"{"output":$y,"count":1,"first":3,"values":["1","2"]}"#),
    ("$y", r#"{"name":"y","element":"f32","dims":[7],"sampled":null}"#),
    ("$op", r#"{"name":"twice","dtype":"f32"}"#),
    ("$device", r#"{"name":"NVIDIA H100","kind":"gpu","target":"sm_90","driver":"13.0","peak_gbps":3352.5}"#),
    ("$facts", r#"{"capability":90,"multiprocessors":132}"#),
    ("$error", r#"{"kind":"unavailable","cause":"no GPU","next":"find one"}"#),
    ("$digest", r#""000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f""#),
    (
        "$single",
        r#"{"time":2.5,"least":2.0,"interval":{"low":2.25,"high":2.75},"rounds":9,"void_rounds":0,"discarded":1,"estimator":"interquartile-mean","two_modes":false,"measuring_time":90.5,"samples":[2.5]}"#,
    ),
    ("$rank", r#"{"exit":"dropped","time":2.5,"interval":{"low":2.25,"high":2.75},"samples":9}"#),
    ("$span", r#"{"start_ns":1,"end_ns":2}"#),
    ("$conditions", r#"{"other_processes":1,"throttles":["power"]}"#),
    (
        "$launches",
        r#"{"counts":{},"launches":[{"kernel":"twice","grid":[1,1,1],"block":[32,1,1],"cluster":[1,1,1],"shared_bytes":0}]}"#,
    ),
];

fn parse(text: &str) -> Value {
    let text = PARTS.iter().fold(text.to_owned(), |text, (name, part)| text.replace(name, part));
    serde_json::from_str(&text).unwrap_or_else(|error| panic!("{error}: {text}"))
}

/// Whether `now` has all that `pinned` has. It may have more fields, which an older reader ignores.
fn includes(now: &Value, pinned: &Value) -> bool {
    match (now, pinned) {
        (Value::Object(now), Value::Object(pinned)) => {
            pinned.iter().all(|(key, pinned)| now.get(key).is_some_and(|now| includes(now, pinned)))
        }
        (Value::Array(now), Value::Array(pinned)) => {
            now.len() == pinned.len() && now.iter().zip(pinned).all(|(now, pinned)| includes(now, pinned))
        }
        _ => now == pinned,
    }
}

/// The tasks that have been pinned, and the messages that no longer match.
#[derive(Default)]
struct Pins {
    names: BTreeSet<&'static str>,
    broken: Vec<String>,
}

impl Pins {
    /// The message must be read as a `T`, and written again as it was.
    fn message<T: Serialize + DeserializeOwned>(&mut self, text: &str) {
        let pinned = parse(text);
        self.compare(&pinned, T::deserialize(&pinned).map(|read| json!(read)).map_err(|error| error.to_string()));
    }

    fn task<T: Task>(&mut self, task: &str, answers: &[&str]) {
        self.names.insert(T::NAME);
        let pinned = parse(&format!(r#"{{"protocol":1,"device":{{"cuda":0}},"op":$op,"task":{task}}}"#));
        let request: Request = serde_json::from_value(pinned.clone()).unwrap();
        let read = request.task::<T>().unwrap_or_else(|| Err(request.unknown_task()));
        let written = read.and_then(|task| Request::new(DeviceChoice::Cuda(0), &request.op, &task));
        self.compare(&pinned, written.map(|request| json!(request)).map_err(|error| error.cause));
        answers.iter().for_each(|answer| self.message::<T::Answer>(answer));
    }

    fn compare(&mut self, pinned: &Value, now: Result<Value, String>) {
        match now {
            Ok(now) if includes(&now, pinned) => {}
            Ok(now) => self.broken.push(format!("{pinned}\nis now written as\n{now}")),
            Err(error) => self.broken.push(format!("{pinned}\ncannot be read: {error}")),
        }
    }
}

#[test]
fn every_request_and_answer_keeps_its_json() {
    let mut pins = Pins::default();
    envelopes(&mut pins);
    tests(&mut pins);
    tools(&mut pins);
    tuning(&mut pins);
    costs(&mut pins);
    since_the_first_release(&mut pins);
    assert!(pins.broken.is_empty(), "{}", pins.broken.join("\n\n"));
    assert_eq!(pins.names, TASKS.iter().map(|(name, _)| *name).collect(), "each task must be pinned and served");
    assert_eq!(pins.names.len(), TASKS.len(), "two tasks have one name");
}

#[test]
fn a_request_is_for_one_task_only() {
    let request = |task: &str| -> Request {
        serde_json::from_value(parse(&format!(r#"{{"protocol":1,"device":"emulator","op":$op,"task":{task}}}"#)))
            .unwrap()
    };
    assert!(request(r#""open""#).task::<CodeTask>().is_none());
    assert!(request(r#"{"inspect":{"code":{}}}"#).task::<CodeTask>().is_none());
    assert!(request(r#"{"tune":"card"}"#).task::<TuneShapesTask>().is_none());
    let error = request(r#"{"check":{"seed":1}}"#).task::<CheckTask>().unwrap().unwrap_err();
    assert!(error.cause.contains("missing field `shape`"), "{error}");
}

fn envelopes(pins: &mut Pins) {
    pins.message::<Description>(
        r#"{"protocol":1,"invalid":["why"],"grids":[{"op":$op,"shapes":["n=1,2"],"batch":"n","cases":[["small","n=1"]]}],
            "tests":[{"name":"twice::f32::perf::n=7","op":$op,"kind":"perf","shape":"n=7","skipped":"it needs a GPU"}]}"#,
    );
    pins.message::<Reply<u32>>(r#"{"answer":{"Ok":7},"device":$device,"last":false}"#);
    pins.message::<Reply<u32>>(r#"{"answer":{"Err":$error},"device":null,"last":true}"#);
}

fn costs(pins: &mut Pins) {
    let finding = r#"{"file":"twice.cu","line":4,"kernel":"twice","rule":"coalescing","text":"what","weight":9.5}"#;
    let change = format!(
        r#"{{"profile":"H100","change":9.5,"uncertainty":0.5,"bound":["dram","l2"],"rises":[{finding}],"falls":[],
            "loads":[{{"bound":"constant-cache","before":10.5,"after":20.5}}],"notes":["sampled"]}}"#
    );
    pins.task::<CostTask>(
        r#"{"cost":{"shape":"n=7"}}"#,
        &[
            &format!(
                r#"{{"verdict":{{"outcome":"regressed","budget":2.5,"cost":{change},"changes":["grid"],"notes":[],
                    "pending":"a.snap.new","unexplained":null}}}}"#
            ),
            r#"{"faulted":{"kind":"emulated","kernel":"twice","detail":"what","place":["twice.cu",4]}}"#,
        ],
    );
    pins.task::<CostListingTask>(
        r#"{"cost-listing":{"shape":"n=7"}}"#,
        &[&format!(
            r#"{{"profile":"H100","notes":[],"launches":[{{"kernel":"twice","blocks":9,"counted_blocks":4,"occupancy":50.5,
                "resources":{{"registers":8,"spill_store_bytes":0,"spill_load_bytes":0,"stack_bytes":0,"shared_bytes":0,"constant_bytes":0}},
                "bound":"dram","loads":{{"dram":99.5}},"round_trips":1.5,"chain_cycles":60.5,"totals":{{"instructions":9}},
                "lines":[{{"file":"twice.cu","line":4,"counts":{{"instructions":9}}}}],"advice":[{finding}]}}]}}"#
        )],
    );
    pins.task::<CostChangeTask>(
        r#"{"cost-change":{"stored_in":"base","baseline":{"case":{"op":$op,"shape":"n=7"},"kind":"counted","target":"sm_90",
            "budget":"2 %","tolerances":{},"timed":false,"kernels":[],"plan":{"buffers":[],"steps":[]}}}}"#,
        &[&format!(r#"{{"Ok":{change}}}"#), r#"{"Err":"it has no cost"}"#],
    );
}

fn tests(pins: &mut Pins) {
    pins.task::<CheckTask>(
        r#"{"check":{"shape":"n=7","seed":24301,"care":{"fully_aligned":true,"impatient":true,"keep":"npz"}}}"#,
        &[r#"{"kept_in":"failures/a","vacuities":[$vacuous],"unread_axes":[],"used":1.5,"retry_fully_aligned":true,
            "clues":[{"huge":"x"},{"special-values":"x"},{"offset-data":"x"},{"odd-block":96}],
            "findings":[
                {"fault":{"kind":"out-of-bounds","kernel":"twice","detail":"what","place":["twice.cu",4]}},
                {"unwritten":{"output":$y,"count":1,"region":"where","is_tail":true,"examples":[[6,"2"]]}},
                {"wrong":{"output":$y,"mismatch":{"count":1,"nan":0,"infinite":0,"region":null,"worst_relative":0.5,
                    "typical_relative":0.25,"tolerance":"exact","hints":["hint"],
                    "examples":[{"index":0,"got":"1","want":"2","error":"1","allowed":"0"}]}}},
                {"trampled":{"buffer":$y,"element":-1}},
                {"input-overwritten":{"input":$y,"first":2}},
                {"nondeterministic":$difference},
                {"depends-on":{"stale":"scratch","difference":$difference}},
                {"vacuous":$vacuous},
                {"misrouted":{"missing":{"part":"tiled","ran":["naive"]}}},
                {"misrouted":{"forbidden":{"part":"naive","kernel":"naive"}}},
                {"misrouted":{"unplanned":{"launcher":"launch","differences":["grid"]}}},
                {"on-later-call":[{"rejected":"not sorted"}]},
                {"in-launcher":{"launcher":"launch","findings":[]}}]}"#],
    );
    pins.task::<GoldenTask>(
        r#"{"golden":{"shape":"n=7","care":{"fully_aligned":false,"impatient":false,"keep":null}}}"#,
        &[
            r#"{"checked":$report,"standing":"missing","pending":"a.new","unexplained":null}"#,
            r#"{"checked":$report,"standing":"wrong","pending":null,"unexplained":null}"#,
            r#"{"checked":$report,"standing":{"held":{"inputs":"changed","outputs":[]}},"pending":null,"unexplained":"a"}"#,
        ],
    );
    pins.task::<CodeTask>(
        r#""code""#,
        &[r#"{"kernels":{"sm_90":{"twice":{"registers":8,"spill_store_bytes":4,"spill_load_bytes":4,"stack_bytes":0,
                "shared_bytes":0,"constant_bytes":0,"max_threads":256}}},
            "breaches":[{"subject":"twice on sm_90","measure":"new-spill-bytes","used":4,"allowed":0}],
            "pending":["a.new"],"unexplained":["a"]}"#],
    );
    pins.task::<PerfTask>(
        r#"{"perf":{"shape":"n=7","force_timing":true,"set_aside":"it hung"}}"#,
        &[
            r#"{"judged":{"case":{"op":$op,"shape":"n=7"},"ruling":{"not-comparable":"why"},"budget":2.5,"measurements":[],
                "shown":0,"timer":"cupti","alone":[$single,"events"],"throughput":null,"peak_gbps":3352.5,
                "limits":[{"limit":"1 µs","measured":"2 µs","holds":false}],"conduct":$launches,"surroundings":$conditions,
                "has_unseen_loss":true,"changes":["grid"],"notes":["note"],"pending":"a.new","unexplained":null}}"#,
            r#"{"wrong":[{"rejected":"not sorted"}]}"#,
            r#"{"baseline-faulted":"it hung"}"#,
        ],
    );
}

fn tools(pins: &mut Pins) {
    pins.task::<OpenTask>(r#""open""#, &["$device"]);
    pins.task::<CapacityTask>(
        r#""capacity""#,
        &[r#"{"free_bytes":1,"total_bytes":2,"peak_gbps":3.5,"peak_gflops":4.5}"#],
    );
    pins.task::<TimeTask>(
        r#"{"time":{"shape":"n=7","precision":0.5,"timer":"wall"}}"#,
        &[
            r#"{"timed":{"single":$single,"timer":"busy","budget":2.5,"work":{"bytes":56},"blocks":1,"conduct":$launches,
                "controls":{"compute":1.5,"memory":2.5,"launch":3.5},"host_share":0.5,"notes":[]}}"#,
            r#"{"wrong":[]}"#,
        ],
    );
    pins.task::<LaunchesTask>(
        r#""launches""#,
        &[r#"[{"source":{"file":"twice.cu","defines":[["N","4"]]},"kernel":"twice"}]"#],
    );
    pins.task::<FingerprintTask>(
        r#"{"fingerprint":{"kind":"check","shape":"n=7","targets":["sm_90"]}}"#,
        &[r#"{"terms":{"deterministic":"true"},"host_sources":{"tests/a.rs":$digest},
            "cases":[{"shape":"n=7","terms":{},"built":[],"doubt":"why","false_images":{"sm_90":"why"}}]}"#],
    );
    pins.task::<RecordTask>(r#"{"record":{"shape":"n=7","target":"sm_90","facts":$facts}}"#, &[r#""a.new""#]);
    pins.task::<OutlineTask>(
        r#"{"outline":{"shapes":["n=7"]}}"#,
        &[r#"[{"cell":{"arms":["resident","vendor:cublas"],"device_bytes":56,"work":{"flops":7},"sources":$digest}},
            "excluded",{"invalid":$error}]"#],
    );
    pins.task::<BenchTask>(
        r#"{"bench":{"shape":"n=7","arm":"graph","effort":{"warmup":1,"repeats":2,"steps":3,"cpu_seconds":4}}}"#,
        &[
            r#"{"timed":{"time":2.5,"least":2.0,"samples":[2.5],"clock":{"gpu":"own"},"work":{"items":7},"verified":true,
                "device_bytes":56,"capture":{"captured":{"plan":$digest}},"vendor_kernels":["gemm"],"compiler":"NVRTC",
                "float_flags":["--use_fast_math"],"contaminated":"why","notes":["note"]}}"#,
            r#"{"wrong":"why"}"#,
            r#"{"misrouted":"why"}"#,
            r#"{"crashed":"why"}"#,
        ],
    );
    pins.task::<DeviceCopyTask>(r#""device-copy""#, &[r#"{"not-run":"why"}"#]);
    pins.task::<ProfileTask>(
        r#"{"profile":{"shape":"n=7","arm":"host-fed","interval":{"warmup":1,"steps":2}}}"#,
        &[r#"{"startup":[["inputs",1.5]],"walls":[2.5],"untraced":$error,
            "traces":[{"span":$span,"steps":[["load",$span]],"memory":[],"held_bytes":0,"stream":7,"counters":{},
                "activities":[{"deed":{"copy":{"direction":"to-device","bytes":28}},"span":$span,"stream":7,"correlation":1}],
                "calls":[{"name":"cuLaunchKernel","span":$span,"thread":1,"correlation":1}]}]}"#],
    );
    pins.task::<ExposeTask>(
        r#"{"expose":{"shape":"n=7","arm":"resident","interval":{"warmup":null,"steps":2},"evict":true}}"#,
        &["null"],
    );
    pins.task::<CalibrateTask>(
        r#"{"calibrate":{"shape":"n=7","series":[{"candidate":{"slower":1.5},"budget":0.5,"runs":3,
            "time":{"secs":1,"nanos":0},"until_alarm":true,"recorded_rounds":0}]}}"#,
        &[
            r#"[{"budget":0.5,"injected":1.5,"surroundings":$conditions,"runs":[{"finding":"over","baseline":2.5,"change":1.5,
                "control":0.25,"effective_budget":0.5,"measurements":2,"measuring_time":90.5,"timer":"cupti","two_modes":false}]}]"#,
            "null",
        ],
    );
}

fn tuning(pins: &mut Pins) {
    pins.task::<TuneShapesTask>(r#"{"tune":{"shapes":["n=1,2"]}}"#, &[r#"[["n=1","n=2"]]"#, "null"]);
    pins.task::<TuneGpuTask>(r#"{"tune":"card"}"#, &["[$device,$facts]"]);
    pins.task::<CandidateSetsTask>(
        r#"{"tune":{"fields":{"shapes":["n=7"],"target":"sm_90","facts":$facts}}}"#,
        &[r#"{"fields":[{"Ok":{"digest":$digest,"candidates":4,"work":{}}},{"Ok":null},{"Err":$error}],
            "sources":{"origin":{"device":"compiler"},"package":"a","sources":{"twice.cu":$digest},"root":"/a"}}"#],
    );
    pins.task::<TuneAttempt>(
        r#"{"tune":{"race":{"shape":"n=7","field":$digest,"search":"race","precision":0.5,"trail":"events","one_by_one":true,
            "known":{"failed":["block=32"],"checked":["block=64"],"suspects":[],"fully_aligned":true}}}}"#,
        &[
            r#"{"placings":[["block=64",$rank]],"timer":"cupti","seconds":1.5,"sampling_seconds":0.5,
                "audit":{"time":2.5,"timer":"events","beside_runner_up":["faster",3.5]}}"#,
            "null",
        ],
    );
    pins.message::<Vec<TuneEvent>>(
        r#"[{"running":"block=64"},{"phase":"racing"},{"checked":"block=64"},"needs-full-alignment",
            {"left":{"candidate":"block=32","placing":$rank,"behind":3.5}},
            {"failed":{"candidate":"block=32","setback":{"not-built":$error},"check":"n=1"}}]"#,
    );
}

/// Everything in the other functions is spelled as the first release spelled it.
fn since_the_first_release(pins: &mut Pins) {
    pins.task::<CheckTask>(
        r#"{"check":{"shape":"n=7","seed":1,"care":{},"variation":"x: ties 3","explores":true}}"#,
        &[r#"{"findings":[{"breaks-property":{"property":"p","change":"c","findings":[]}}],"clues":[],"kept_in":null,
            "vacuities":[],"unread_axes":[],"used":0.0,"retry_fully_aligned":false,"untested":["p"],"outcomes":9,
            "set_aside":"ill-conditioned","varied_ranges":[["x",[-1.5,2.5]]],"largest_result":"inf","domains":[{"name":"x",
            "element":"f32","dims":[7],"values":"in-range","range":[0.5,1.5],"listed":["-inf"],"magnitudes":null}]}"#],
    );
    pins.task::<AllowedTask>(r#"{"allowed":{"shapes":["n=6","n=7"]}}"#, &[r#"[1,["n=7 block=32"]]"#, "null"]);
    pins.task::<CoverageTask>(
        r#""coverage""#,
        &[r#"{"lines":{"a.cu":{"reached":[1],"unreached":[2]}},"thresholds":[{"value":6.5,"is_integer":false,"is_crossed":true}]}"#],
    );
    pins.task::<DryRunTask>(
        r#"{"dry-run":{"shape":"n=7","facts":$facts,"model":"NVIDIA H100","target":"sm_90","gpu":$facts}}"#,
        &[
            r#"{"plan":{"Err":"why"},"counts":null,"failure":"how","asks_about_gpu":false}"#,
            r#"{"counts":{"kernels":1},"failure":null,"asks_about_gpu":true,"plan":{"Ok":{"buffers":[],"steps":[{"launch":{
                "kernel":"twice","grid":[1,1,1],"block":[32,1,1],"arguments":[],"source":{"file":"twice.cu","compiler":"nvcc",
                "call":{"function":"run","argument_types":["float*"],"adapter":"code","links":["libops.so"]}}}}]}}}"#,
        ],
    );
    pins.message::<Reply<u32>>(r#"{"answer":{"Ok":7},"device":null,"last":false,"read":{"twice.cu":$digest}}"#);
    pins.task::<BenchTask>(
        r#"{"bench":{"shape":"n=7","arm":"cpu","effort":{},"is_rerun":true}}"#,
        &[r#"{"invalid":"why"}"#],
    );
    pins.task::<CodeTask>(
        r#""code""#,
        &[r#"{"kernels":{},"breaches":[],"pending":[],"unexplained":[],"refusal":$error}"#],
    );
    pins.message::<<PerfTask as Task>::Answer>(
        r#"{"wrong":[{"on-later-run":{"variables":["counter"],"findings":[]}},{"on-other-inputs":{"seed":1,"findings":[]}}]}"#,
    );
    pins.message::<<FingerprintTask as Task>::Answer>(
        r#"{"terms":{},"cases":[],"host_sources":null,"kernel_sources":$digest,"is_inspectable":true}"#,
    );
    pins.message::<TuneEvent>(r#"{"stopped-on-tight-buffers":{"shape":"n=7","findings":[]}}"#);
    pins.task::<FuzzSampleTask>(r#"{"inspect":"fuzz-sample"}"#, &[r#"["n=7"]"#]);
    pins.task::<ReachTask>(
        r#"{"inspect":{"reach":{"kind":"fuzz","shapes":["n=7"]}}}"#,
        &[r#"["not-listed","excluded","gpu-only","everywhere"]"#],
    );
    pins.task::<CaseFingerprintTask>(
        r#"{"inspect":{"case":{"kind":"fuzz","shape":"n=7"}}}"#,
        &[r#"{"shape":"n=7","terms":{},"plan":{"buffers":[],"steps":[]},"built":[],"doubt":null,
            "false_images":{}}"#],
    );
    pins.task::<OutlinesTask>(r#"{"inspect":{"outlines":{"kind":"fuzz","shapes":["n=7"]}}}"#, &["[null]"]);
    pins.task::<OraclesTask>(
        r#"{"inspect":{"judge":{"kind":"golden","shape":"n=7","values_file":"values",
            "inputs":{"case":{"op":$op,"shape":"n=7"},"buffers":[[0,"x",null]]}}}}"#,
        &[r#"{"outputs":[{"name":"y","values":2,"indices":[0,6]}],"refused":["all zeros"]}"#],
    );
    pins.task::<CodeHashesTask>(
        r#"{"inspect":{"code":{"kind":"perf","shape":"n=7"}}}"#,
        &[r#"{"sm_90":{"twice":[$digest,null]}}"#],
    );
}
