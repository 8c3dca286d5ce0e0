//! Turns a compiler's log into an error.

use super::{
    call::signature::{NO_TENSORS, is_tensor},
    call_entry, compile_error,
};
use crate::base::{Error, Target, text};

const MAX_LINES: usize = 60;
/// Stands in a log for the place of an error in the name of the kernel that was asked for.
pub(crate) const KERNEL_NAME: &str = "the kernel's name";
const NEEDS_NVCC: &str = "a file that holds host code needs .nvcc() on its launch";

/// The header that a log says is missing, in the words of NVRTC, gcc or clang.
pub(crate) fn missing_header(log: &str) -> Option<String> {
    let named = |line: &str| {
        let nvrtc = || line.split_once("open source file \"")?.1.split('"').next();
        let gcc = || line.split_once("fatal error: ")?.1.strip_suffix(": No such file or directory");
        let clang = || line.split_once("error: '")?.1.split_once("' file not found").map(|(name, _)| name);
        nvrtc().or_else(gcc).or_else(clang).map(str::to_owned)
    };
    log.lines().find_map(named)
}

/// Whether a header belongs to PyTorch.
fn is_pytorchs(header: &str) -> bool {
    ["torch/", "ATen/", "c10/"].iter().any(|folder| header.starts_with(folder))
}

/// Whether the first error of a [`rejection`] lies in the name of the kernel that was asked for.
pub(crate) fn blames_name(cause: &str) -> bool {
    cause.lines().nth(1).is_some_and(|line| line.trim_start().starts_with(KERNEL_NAME))
}

/// The weight of a compiler's diagnostic.
#[derive(Clone, Copy, PartialEq)]
enum Severity {
    Error,
    /// Also remarks, ptxas's statistics, and gcc's lists of includers.
    Other,
}

/// The severity of the diagnostic that this line starts. Indented lines and notes go on with the one before.
fn severity(line: &str) -> Option<Severity> {
    let has = |marks: &[&str]| marks.iter().filter_map(|mark| line.find(mark)).min();
    let error =
        has(&[": error", ": fatal error", ": catastrophic error", "; error ", "; fatal ", " error   :", " fatal   :"]);
    let other =
        has(&[": warning", ": remark", "; warning ", " warning :", "ptxas info", "Remark:", "In file included"]);
    match (error, other) {
        _ if line.starts_with(char::is_whitespace) => None,
        (Some(error), Some(other)) if other < error => Some(Severity::Other),
        (Some(_), _) => Some(Severity::Error),
        (None, other) => other.map(|_| Severity::Other),
    }
}

/// The lines of the log's errors, so that no warning comes ahead of the first or between them.
fn errors(log: &str) -> Vec<&str> {
    let is_ours =
        |line: &str| line.contains("kernelgate.cu") || line.contains(" main.cu") || line.contains("\"main.cu");
    let lines = log.lines().filter(|line| !line.trim().is_empty() && !is_ours(line));
    let mut current = Severity::Other;
    let is_error = |line: &&str| {
        current = severity(line).unwrap_or(current);
        current == Severity::Error
    };
    Some(lines.clone().filter(is_error).collect::<Vec<_>>())
        .filter(|errors| !errors.is_empty())
        .unwrap_or(lines.collect())
}

/// The error for a file that a compiler rejects. With `is_nvcc`, the compiler is one that takes host code.
pub(crate) fn rejection(file: &str, instance: Option<&str>, target: &Target, log: &str, is_nvcc: bool) -> Error {
    let mut lines = errors(log);
    let is_in_call = lines.first().is_some_and(|line| line.starts_with(call_entry::LABEL));
    if is_in_call {
        // The call names its function several times, and each repeats the error.
        let next =
            lines.iter().skip(1).position(|line| line.starts_with(call_entry::LABEL) && severity(line).is_some());
        lines.truncate(next.map_or(lines.len(), |after_first| after_first + 1));
    }
    let mut shown = lines[..lines.len().min(MAX_LINES)].join("\n").replace("__nv_name_map(2)", KERNEL_NAME);
    if lines.len() > MAX_LINES {
        shown += &format!("\n… and {}", text::count(lines.len() - MAX_LINES, "more line"));
    }
    let instance = instance.map(|name| format!(" as {name}")).unwrap_or_default();
    let has_host_code = ["JIT mode", "<<<", "\"cudaMalloc\"", "\"cudaMemcpy\""].iter().any(|sign| log.contains(sign));
    let next = match missing_header(log) {
        Some(header) if is_pytorchs(&header) => NO_TENSORS.to_owned(),
        None if is_in_call && is_tensor(log) => NO_TENSORS.to_owned(),
        None if is_in_call && log.contains("__global__ function call must be configured") => {
            "that is a kernel: call the host function that launches it, or use case.launch".to_owned()
        }
        None if is_in_call => {
            "check the function's name, and give each .arg(…) the type that it takes; an .adapter(…) can convert"
                .to_owned()
        }
        Some(_) if is_nvcc => "add the header's folder to the includes".to_owned(),
        Some(_) => format!("add the header's folder to the includes; {NEEDS_NVCC}"),
        None if has_host_code && !is_nvcc => NEEDS_NVCC.to_owned(),
        None => "correct the first error".to_owned(),
    };
    compile_error(format!("{file} does not compile{instance} for {target}:\n{}", text::indent(&shown, 2))).next(next)
}
