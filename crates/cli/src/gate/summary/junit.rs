//! The summary as one JUnit report. A gap and a refusal are failing cases, so that a reader of this alone sees them.

use super::{Summary, Verdict, headline};
use kernelgate::internal::store::outcome::Status;

struct Case<'a> {
    class: String,
    name: &'a str,
    seconds: f64,
    /// The element that says how it ended, with its message and text.
    ending: Option<(&'static str, &'a str, String)>,
}

pub fn render(summary: &Summary) -> String {
    let mut cases = Vec::new();
    for outcome in &summary.outcomes {
        let element = match outcome.status {
            Status::Passed => None,
            Status::Warned => Some("system-out"),
            Status::CouldNotRun => Some("error"),
            Status::Failed => Some("failure"),
        };
        let stale = outcome.out_of_date.as_ref().map(|why| format!("\n\nout of date: {why}")).unwrap_or_default();
        let device = outcome.device.iter().map(|device| format!(" on {device}")).collect::<String>();
        let ending = match outcome.is_stale_pass() {
            true => Some(("skipped", "out of date", stale.trim().to_owned())),
            false => element.map(|element| (element, headline(outcome), outcome.message.clone() + &stale)),
        };
        cases.push(Case {
            class: outcome.package.clone() + &device,
            name: &outcome.title,
            seconds: outcome.seconds,
            ending,
        });
    }
    let case = |class: &str, name, ending| Case { class: class.to_owned(), name, seconds: 0.0, ending: Some(ending) };
    cases.extend(summary.not_run.iter().map(|it| case(&it.package, &it.test, ("skipped", &*it.why, String::new()))));
    cases.extend(summary.gaps.iter().map(|gap| case("shards", gap, ("error", gap, String::new()))));
    for error in &summary.errors {
        let first_line = error.lines().next().unwrap_or_default();
        cases.push(case("build", first_line, ("error", first_line, error.clone())));
    }
    if summary.verdict == Verdict::Running {
        cases.push(case("shards", "a run is under way", ("error", "a run is under way", String::new())));
    }
    let refused = summary.changed.iter().flat_map(|report| report.objections());
    cases.extend(refused.map(|it| case("audit", &it.subject, ("failure", "refused", it.to_string()))));

    let count = |element| cases.iter().filter(|case| case.ending.as_ref().is_some_and(|it| it.0 == element)).count();
    let (tests, failures, errors) = (cases.len(), count("failure"), count("error"));
    let totals = format!(r#"name="kernelgate" tests="{tests}" failures="{failures}" errors="{errors}""#);
    let mut xml = format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {totals}>\n");
    xml += &format!("  <testsuite {totals} skipped=\"{}\">\n", count("skipped"));
    for Case { class, name, seconds, ending } in &cases {
        xml +=
            &format!(r#"    <testcase classname="{}" name="{}" time="{seconds:.3}">"#, escaped(class), escaped(name));
        xml += &match ending {
            Some(("system-out", _, text)) => format!("<system-out>{}</system-out>", escaped(text)),
            Some((element, message, text)) => {
                format!(r#"<{element} message="{}">{}</{element}>"#, escaped(message), escaped(text))
            }
            None => String::new(),
        };
        xml += "</testcase>\n";
    }
    xml + "  </testsuite>\n</testsuites>\n"
}

/// XML cannot hold most control characters at all, even as references.
fn escaped(text: &str) -> String {
    let is_banned = |c: char| (c < ' ' && c != '\n' && c != '\t') || matches!(c, '\u{fffe}' | '\u{ffff}');
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;");
    text.replace(is_banned, "\u{fffd}")
}
