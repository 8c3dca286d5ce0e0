//! Telling a vendor library's kernels from the user's own, by name: a trace does not say whose code ran.

use crate::{device::trace::TracedLaunch, plan::Plan};
use std::collections::BTreeSet;

/// Parts of the names that cuBLAS, cuFFT, cuSPARSE, cuSOLVER, cuDNN, cuTENSOR and NCCL give their kernels.
const PARTS: [&str; 20] = [
    "cublas",
    "cudnn",
    "cufft",
    "cusolver",
    "cusparse",
    "cutensor",
    "nccl",
    "nvjet_",
    "_xmma_",
    "cutlass::kernel2",
    "gemvx::",
    "gemv2t_kernel",
    "gemv2n_kernel",
    "gemmsn_",
    "gemmk1_kernel",
    "splitkreduce_kernel",
    "regular_fft",
    "vector_fft",
    "potrf_cta_",
    "getrf_",
];
/// cuBLAS names older kernels after their architecture, as in `ampere_sgemm_128x64_nn`.
const STARTS: [&str; 5] = ["maxwell_", "volta_", "turing_", "ampere_", "magma_"];

/// Each of these that is a library's and none of the plan's own, once and without its template arguments.
pub(crate) fn kernels(ran: &[TracedLaunch], plan: &Plan) -> Vec<String> {
    let stem = |name: &str| name.split('<').next().unwrap_or(name).to_owned();
    let own: BTreeSet<_> = plan.launches().map(|launch| stem(&launch.kernel)).collect();
    let is_vendors = |name: &String| {
        let lower = name.to_ascii_lowercase();
        let is_known = PARTS.iter().any(|it| lower.contains(it)) || STARTS.iter().any(|it| lower.starts_with(it));
        is_known && !own.contains(name)
    };
    let found: BTreeSet<_> = ran.iter().map(|launched| stem(&launched.kernel)).filter(is_vendors).collect();
    found.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{LaunchStep, Step};

    #[test]
    fn a_library_is_known_by_its_names_and_our_own_launch_is_not_one() {
        let own = LaunchStep { kernel: "like_cublas<float>".into(), ..LaunchStep::default() };
        let plan = Plan { steps: vec![Step::Launch(Box::new(own))], ..Plan::default() };
        let ran = ["sgemm", "vector_fft<64u>", "vector_fft<8u>", "ampere_sgemm_128x64_nn", "like_cublas<float>"];
        let ran = ran.map(|name| TracedLaunch { kernel: name.into(), ..TracedLaunch::default() });
        assert_eq!(kernels(&ran, &plan), ["ampere_sgemm_128x64_nn", "vector_fft"]);
    }
}
