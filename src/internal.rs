//! Every item of the library that `cargo kernelgate` may use. None is part of the stable API.
//!
//! Whatever is not named here or in `lib.rs` is private to the crate, so the compiler finds what falls out of use.

// The user's package: its paths, settings, manifest and git repository.
pub use crate::project::{
    git::{Revision, git_command, git_text, run_git},
    language::Language,
    manifest::Manifest,
    optimisation::UNOPTIMISED,
    paths::{HISTORY_FOLDER, KERNEL_TYPES, Package, cache_folder, device_name, is_record},
    pyproject::Pyproject,
    python::python_suites,
    settings::{Cache, PerfSettings, SETTINGS_FILE, Settings},
    walk::is_generated,
};

// Finding and installing the compiler, and compiling altered source.
pub use crate::compile::{Overlay, Toolchain, Toolkit, VendorLibrary};

// Devices, and traces of what ran on them.
pub use crate::device::{
    DeviceChoice, DeviceInfo, FaultKind, GpuConditions,
    coverage::{FileCoverage, LineCoverage},
    trace::{Activity, ActivityKind, Direction, Span, Trace, busy_time, launch_changes},
};

// The stand-in for CUDA, behind `exec`.
pub use crate::device::stand_in;

// Triton under Python: in a host step, and under a project's own tests.
pub use crate::{
    device::{emulator::direct, jit},
    project::python::step_code::describe_installed_with,
};
/// The versions of Triton that are supported, and the modules that hold its code.
pub mod triton {
    pub use crate::triton::{module, require_supported};
}

// Statistics of timings.
pub use crate::{
    measure::{
        Candidate, Interval, MIN_ROUNDS, PairedTiming, Series, StoppingRule, Throughput, Timer, TimingOutcome,
        across_processes,
        selection::{EliminationReason, Rank, Search},
    },
    timing::alone::{AloneTiming, Sampled},
};

// What tests and benchmarks find, and its wording.
pub use crate::{
    report::{Report, table::table},
    results::{
        arm_result::{ArmResult, Capture, Clock, Effort, Measurement},
        outcome::{Outcome, OutcomeContext, TestKind, TestSources, TestStatus},
        verdict::{PerfOutcome, Verdict},
    },
};

// Counted costs, and the tasks that count them.
pub use crate::{
    cost::{
        comparison::{CostChange, CostFinding},
        counted::SourcePlace,
        listing::{CostListing, LaunchListing, NamedCounts},
    },
    jobs::{
        test_kinds::cost::{CostResults, CostTask},
        tools::cost::{CostChangeTask, CostListingTask},
    },
    results::cost_verdict::{CostOutcome, CostVerdict},
};

// Goldens, baselines, their review, and the record of a run.
pub use crate::store::{
    Accepted, Baseline, Document, Key, Kind, Provenance, Reason, Record, Store,
    document::refuse_newer,
    outcome::results_folder,
    provenance::package_name,
    prune::Usage,
    results::{
        DEFAULT_LANE, End, ListedTest, Need, RUN_FORMAT, RUNNING_FILE, Recorder, Run, RunState, Runner, SHARD_ENDING,
        SourceSnapshot, SuiteContext, SuiteListing, checkout_id, read_record,
    },
    review::{Item, Review, State},
};

// Starting a worker, and speaking to it or to a test binary.
pub use crate::{
    case::{mutant::MutantRequest, sanitizer::SanitizerTool},
    engine::UndeclaredSuite,
    worker::{
        WorkerHandle,
        file_request::FileRequest,
        protocol::{DESCRIBE_FLAG, Description, Task, TestEntry},
    },
};

// What a worker can be asked, with the types of its answers.
pub use crate::jobs::{
    options::EnvVar,
    test_kinds::perf::PerfResults,
    tools::{
        bench::{Pass, plan_only::OutlineTask},
        calibrate::{CalibrateTask, CalibrationResults, CalibrationRun},
        device::OpenTask,
        fingerprint::{
            CaseFingerprint, Fingerprint, FingerprintTask, RecordTask, Requirements,
            inspection::{
                CaseFingerprintTask, CodeHashesTask, FuzzSampleTask, Inputs, OracleResults, OraclesTask, OutlinesTask,
                Reach, ReachTask,
            },
        },
        launches::{LaunchedKernel, LaunchesTask},
        profile::{ExposeTask, ProfileData, ProfileInterval, ProfileTask, STEP_RANGE},
        time::TimeTask,
        tune::tasks::{
            CandidateFailure, CandidateSet, CandidateSetsTask, Phase, PriorResults, TuneAttempt, TuneEvent,
            TuneGpuTask, TuneResult, TuneShapesTask,
        },
    },
};

// What a front end in another language needs, to describe ops and to run their tests.
pub use crate::{
    case::worker_state::open_device,
    harness::{Invocation, embedded::EmbeddedSuite, run_invoked},
    op::untyped,
    project::wording::pytest_name,
    worker::client::WorkerLauncher,
};

/// What this repository's tests need besides, above all to stand in for a GPU.
pub mod for_tests {
    pub use crate::{
        case::{WorkerState, worker_state::open_device},
        compile::{Kernel, Ptx, Resources, check_arguments, find_variable},
        cost::counted::CountedPlan,
        device::{
            Code, DefinedBytes, Device, DeviceCapacity, DeviceKind, Fault, InputSource, Placement, Poison, Program,
            RunOptions, RunResult, Session, Slot, Slots, SubmitMode, Timing, Tracing,
            conditions::Throttle,
            emulator::Emulator,
            profile_runner::{Part, ProfileRunner},
            program::Image,
            trace::{Call, LaunchSummary, MemoryEvent, Recording, TracedLaunch},
        },
        harness::run_on,
        jobs::{
            TASKS,
            recording::DryRunTask,
            test_kinds::{
                check::CheckTask, code::CodeTask, constraints::AllowedTask, coverage::CoverageTask, golden::GoldenTask,
                perf::PerfTask,
            },
            tools::{
                bench::{BenchTask, DeviceCopyTask},
                cost::count_case,
                device::CapacityTask,
                tune::tasks::Remeasured,
            },
        },
        measure::{
            Arm, Combined, ControlTimes, Estimator, SampleSource, SingleTiming, StoredTime, against_stored, combine,
            compare_paired,
            selection::{CandidateSampler, select},
            single as time_single,
        },
        results::case_report::CaseReport,
        store::{Golden, ObservedOutput, Origin, StoredTiming, outcome::OUTCOME_FORMAT},
        timing::paired::measure_pair,
        worker::protocol::{PROTOCOL_VERSION, Reply, Request},
    };
}
