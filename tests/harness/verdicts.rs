//! Every verdict of `perf`, and the static budgets of `code`.

use crate::{
    project::{CODE, PERF, Project},
    scripted,
};
use insta::assert_snapshot;
use kernelgate::internal::TestStatus::*;

tests![
    a_comment_is_no_change_and_spares_the_gpu,
    small_losses_add_up_until_they_trip_the_budget,
    a_faster_kernel_offers_a_baseline,
    a_difference_under_the_floor_is_none,
    a_noisy_machine_takes_the_blame,
    what_cannot_be_compared_fails_with_its_cause,
    a_kernel_that_skips_work_is_not_timed,
    timed_code_is_verified_after_its_samples,
    absolute_budgets_hold_on_their_model,
    a_changed_budget_is_offered_for_review,
    static_budgets_hold_on_every_architecture,
    new_spills_need_review,
];

fn baselined(script: &str) -> Project {
    Project::scripted(script).recorded(PERF)
}

fn a_comment_is_no_change_and_spares_the_gpu() {
    let project = baselined("micros=100");
    project.edit("kernels/twice.cu", "    int i", "    // One thread an element.\r\n    int i");
    assert_eq!(project.expect(PERF, Passed), "twice::f32 is unchanged at n=1001 (Scripted X1)");
    assert!(!project.touched_gpu());

    let project = project.with(scripted::MODEL, "Scripted X2");
    assert_snapshot!("new-model", project.expect(PERF, Passed));
    assert!(project.touched_gpu());
    assert!(project.with("KERNELGATE_FORCE_TIMING", "1").expect(PERF, Passed).contains("is within budget"));
}

fn small_losses_add_up_until_they_trip_the_budget() {
    let project = baselined("micros=100");
    project.script("micros=101.5");
    assert_snapshot!("within-budget", project.expect(PERF, Passed));
    assert_eq!(project.pending(), 0);
    project.script("micros=103");
    assert_snapshot!("regressed", project.expect(PERF, Failed));
    project.expect(PERF, Failed);
    project.accept();
    assert!(project.expect(PERF, Passed).contains("is unchanged"));
}

fn a_faster_kernel_offers_a_baseline() {
    let project = baselined("micros=100");
    project.script("micros=80");
    assert_snapshot!("faster", project.expect(PERF, Passed));
    assert_eq!(project.pending(), 1);
}

fn a_difference_under_the_floor_is_none() {
    let project = baselined("micros=1");
    project.script("micros=1.05");
    assert!(project.expect(PERF, Passed).contains("raised from 2.00 % by the floor"));
}

fn a_noisy_machine_takes_the_blame() {
    let project = baselined("micros=100").with(scripted::NOISE, "20");
    project.script("micros=110");
    project.write(".config/kernelgate.toml", "[perf]\ntime-cap-seconds = 0.05\n");
    assert!(project.expect(PERF, CouldNotRun).contains("this machine is too noisy"));
    project.edit(".config/kernelgate.toml", "[perf]", "[perf]\ninconclusive = 'warn'");
    assert!(project.expect(PERF, Warned).contains("is inconclusive"));
}

fn what_cannot_be_compared_fails_with_its_cause() {
    let project = Project::scripted("loads-on=X1");
    assert_snapshot!("no-baseline", project.expect(PERF, Failed));
    project.accept();
    let project = project.variant("other-inputs");
    assert_snapshot!("other-inputs", project.expect(PERF, Failed));
    let project = project.variant("plain").with(scripted::MODEL, "Scripted X2");
    project.script("");
    assert!(project.expect(PERF, Failed).contains("its code does not load"));
    assert_eq!(project.pending(), 1);
}

fn a_kernel_that_skips_work_is_not_timed() {
    for variant in ["plain", "without-reference"] {
        let project = Project::scripted("micros=100").variant(variant).recorded(PERF);
        for bug in ["tail", "wrong"] {
            project.script(&format!("micros=50 bug={bug}"));
            assert!(project.expect(PERF, Failed).ends_with("a wrong kernel is not timed"));
            assert_eq!(project.pending(), 0);
        }
    }
}

fn absolute_budgets_hold_on_their_model() {
    let project = Project::scripted("micros=100").variant("absolute").recorded(PERF);
    assert_snapshot!("absolute", project.expect(PERF, Failed));
    project.script("micros=80");
    project.expect(PERF, Passed);
}

fn a_changed_budget_is_offered_for_review() {
    let project = baselined("micros=100").variant("loosened");
    assert!(project.expect(PERF, Passed).contains("2 % -> 10 %") && project.pending() == 1);
}

fn static_budgets_hold_on_every_architecture() {
    Project::emulated().expect(CODE, Passed);
    assert_snapshot!("static-budget", Project::emulated().variant("static-budget").expect(CODE, Failed));
}

fn new_spills_need_review() {
    let project = Project::emulated();
    project.write(".config/kernelgate.toml", "[compiler]\nflags = ['--maxrregcount=24']\n");
    let hoard = "float v[64];
        #pragma unroll
        for (int k = 0; k < 64; k++) v[k] = ((volatile const float*)x)[k];
        #pragma unroll
        for (int k = 63; k >= 0; k--) ((volatile float*)y)[k] = v[k];
        if (n < 0)";
    project.edit("kernels/twice.cu", "if (n < 0)", hoard);
    assert!(project.expect(CODE, Failed).contains("twice on sm_90 has new spills"));
    project.accept();
    project.expect(CODE, Passed);
}

fn timed_code_is_verified_after_its_samples() {
    let (first, later) = (Project::scripted(""), baselined("micros=100"));
    for project in [first, later] {
        project.script("micros=10 bug=stops-once-timed");
        let message = project.expect(PERF, Failed);
        assert!(message.contains("right on its first launch, but not on a later one"), "{message}");
        assert_eq!(project.pending(), 0);
    }
}
