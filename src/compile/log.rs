//! Turns a compiler's log into an error.

use super::compile_error;
use crate::base::{Error, Target, text};

const MAX_LINES: usize = 60;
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

pub(crate) fn rejection(file: &str, instance: Option<&str>, target: &Target, log: &str) -> Error {
    let is_ours =
        |line: &str| line.contains("kernelgate.cu") || line.contains(" main.cu") || line.contains("\"main.cu");
    let lines: Vec<&str> = log.lines().filter(|line| !line.trim().is_empty() && !is_ours(line)).collect();
    // A file's warnings must not crowd out its first error.
    let first = lines.iter().position(|line| line.contains("error")).unwrap_or(0);
    let lines = &lines[if lines.len() > MAX_LINES { first } else { 0 }..];
    let mut shown = lines[..lines.len().min(MAX_LINES)].join("\n").replace("__nv_name_map(2)", "the kernel's name");
    if lines.len() > MAX_LINES {
        shown += &format!("\n… and {}", text::count(lines.len() - MAX_LINES, "more line"));
    }
    let instance = instance.map(|name| format!(" as {name}")).unwrap_or_default();
    let has_host_code = ["JIT mode", "<<<", "\"cudaMalloc\"", "\"cudaMemcpy\""].iter().any(|sign| log.contains(sign));
    let next = match missing_header(log) {
        Some(_) => format!("add the header's folder to the includes; {NEEDS_NVCC}"),
        None if has_host_code => NEEDS_NVCC.to_owned(),
        None => "correct the first error".to_owned(),
    };
    compile_error(format!("{file} does not compile{instance} for {target}:\n{}", text::indent(&shown, 2))).next(next)
}
