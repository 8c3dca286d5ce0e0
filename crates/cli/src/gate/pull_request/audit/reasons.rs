//! The reasons in a pull request's commits. Each names what it covers, so that none excuses a change by accident.

const TRAILER: &str = "Kernelgate-Reason";

/// The `Kernelgate-Reason` trailers of the commits since the base.
#[derive(Default)]
pub struct CommitReasons {
    /// Each reason, after the names that it covers.
    named: Vec<(Vec<String>, String)>,
    has_unnamed: bool,
}

impl CommitReasons {
    /// Reads each line like `Kernelgate-Reason: softmax, scan::check: why`. It may stand anywhere in a message, since
    /// squashing moves a trailer from the end.
    pub fn read(log: &str) -> Self {
        let mut reasons = Self::default();
        let fields = log.lines().filter_map(|line| line.trim().split_once(':'));
        for (_, value) in fields.filter(|(key, _)| key.eq_ignore_ascii_case(TRAILER)) {
            let (names, why) = value.split_once(": ").unwrap_or_default();
            let names: Vec<String> = names.split(',').map(|name| name.trim().trim_matches('`').to_owned()).collect();
            let is_name = |name: &String| !name.is_empty() && !name.contains(char::is_whitespace);
            if names.iter().all(is_name) && why.contains(char::is_alphanumeric) {
                reasons.named.push((names, why.trim().to_owned()));
            } else {
                reasons.has_unnamed = true;
            }
        }
        reasons
    }

    /// The reasons that give this name, or its start up to a `::`.
    pub fn covering(&self, name: &str) -> Option<String> {
        let covers =
            |given: &String| name.strip_prefix(given).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"));
        let reasons: Vec<&str> =
            self.named.iter().filter(|(names, _)| names.iter().any(covers)).map(|(_, why)| &**why).collect();
        (!reasons.is_empty()).then(|| reasons.join("; "))
    }

    /// What to say of a change that no reason covers.
    pub fn objection(&self, name: &str) -> String {
        let cause = if self.has_unnamed || !self.named.is_empty() { "no reason names it" } else { "it has no reason" };
        format!("{cause}; end a commit's message with `{TRAILER}: {name}: why this is right`")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_covers_what_it_names_and_nothing_else() {
        let reasons = CommitReasons::read(
            "Tidy\n\n  kernelgate-reason: scan, `gemm::f16::check`: too slow: really\r\n\
             Kernelgate-Reason: norm is gone\nKernelgate-Reason: norm is gone: see above\n\
             Kernelgate-Reason: norm: ...\nKernelgate-Reason: *: everything\nKernelgate-Reason: : nothing",
        );
        for name in ["scan::check", "scan::perf::n=4", "gemm::f16::check", "gemm::f16::check::gpu"] {
            assert_eq!(reasons.covering(name).as_deref(), Some("too slow: really"), "{name}");
        }
        for name in ["scan2::check", "gemm::f16::fuzz", "gemm::f32::check", "norm::check", "settings"] {
            assert_eq!(reasons.covering(name), None, "{name}");
        }
        assert!(reasons.objection("norm::check").contains("`Kernelgate-Reason: norm::check: why this is right`"));
    }
}
