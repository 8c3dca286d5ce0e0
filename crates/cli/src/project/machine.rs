//! What this machine is called, and what it has.

use kernelgate_core::base::text::count;
use std::fs::read_to_string;

/// The host's name, reduced to characters that are safe in a folder's name.
pub fn name() -> String {
    let mut name = read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    name.retain(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    if name.starts_with(|c: char| c.is_ascii_alphanumeric()) { name } else { "localhost".to_owned() }
}

/// As in "AMD EPYC 9654, 16 threads".
pub fn cpu() -> String {
    let facts = read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = facts.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    format!("{}, {}", model.map_or(std::env::consts::ARCH, |(_, name)| name.trim()), count(threads, "thread"))
}
