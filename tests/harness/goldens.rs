//! `golden`, and its way through review.

use crate::project::{GOLDEN, Project};
use insta::assert_snapshot;
use kernelgate::internal::TestStatus::*;
use std::fs;

tests![
    a_golden_changes_only_through_review,
    a_wrong_output_is_never_offered,
    an_op_with_no_reference_is_held_by_its_golden,
    a_golden_with_no_reason_fails_in_ci,
];

const FILE: &str = "golden/twice/f32/n=5.golden.snap";

fn a_golden_changes_only_through_review() {
    let project = Project::scripted("").with("INSTA_UPDATE", "always").with("INSTA_FORCE_PASS", "1").with("CI", "true");
    assert_snapshot!("missing", project.expect(GOLDEN, Failed));
    project.accept();
    let project = project.with("KERNELGATE_DEVICE", "emulator");
    project.expect(GOLDEN, Passed);

    let (project, accepted) = (project.variant("thrice"), |project: &Project| fs::read(project.path(FILE)).unwrap());
    let before = accepted(&project);
    project.edit("kernels/twice.cu", "2 * x", "3 * x");
    assert_snapshot!("both-moved", project.expect(GOLDEN, Failed));
    assert_eq!((accepted(&project), project.pending()), (before, 1));
    project.accept();
    project.expect(GOLDEN, Passed);
}

fn a_wrong_output_is_never_offered() {
    let project = Project::scripted("");
    project.expect(GOLDEN, Failed);
    project.script("bug=wrong");
    assert_snapshot!("wrong", project.expect(GOLDEN, Failed));
    assert_eq!(project.pending(), 0);
}

fn an_op_with_no_reference_is_held_by_its_golden() {
    let project = Project::scripted("").variant("no-reference").recorded(GOLDEN);
    project.expect(GOLDEN, Passed);
    project.script("bug=wrong");
    assert!(project.expect(GOLDEN, Failed).contains("has left its golden"));
    project.script("bug=tail");
    assert!(project.expect(GOLDEN, Failed).contains("never written") && project.pending() == 0);
}

fn a_golden_with_no_reason_fails_in_ci() {
    let project = Project::emulated();
    project.expect(GOLDEN, Failed);
    // This is all that `cargo insta accept` does.
    fs::rename(project.path(&format!("{FILE}.new")), project.path(FILE)).unwrap();
    project.expect(GOLDEN, Warned);
    let project = project.with("CI", "true");
    assert_snapshot!("no-reason", project.expect(GOLDEN, Failed));
    project.accept();
    project.expect(GOLDEN, Passed);
}
