//! Where in its source the program made a call.
//!
//! Each call that may be named later has its stack taken, which is quick. Source lines are looked up, by `addr2line`,
//! only when a message needs them.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::process::{Command, Stdio};

use super::{Program, Request, text_of, words};

/// Thrust, unoptimised, is some 25 calls deep at a launch.
pub(super) const MAX_FRAMES: usize = 48;
/// The bytes of `struct located` in `connection.c`: four words and a path.
const LOCATED_BYTES: usize = 32 + 4096;

/// Parts of the paths of code that is not the user's: CUDA's, the system's, Rust's, and what nvcc generates.
const LIBRARY_PATHS: [&str; 12] = [
    "/include/cccl/",
    "/include/crt/",
    "/include/cuda",
    "/thrust/",
    "/cub/",
    "/usr/include/",
    "/include/c++/",
    "/sysdeps/",
    "/rustc/",
    "/registry/src/",
    ".cudafe1.",
    "tmpxft_",
];

/// A call stack of the program. Equal stacks are the same site.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Site(usize);

/// A line of the user's host code.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct HostLine {
    pub file: String,
    pub line: u32,
}

impl fmt::Display for HostLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// The code of a loaded executable or library.
struct Object {
    addresses: Range<u64>,
    /// What the loader added to the addresses in the file.
    bias: u64,
    path: String,
}

/// One call in a stack, which may have been inlined.
#[derive(Clone)]
struct Frame {
    function: String,
    line: Option<HostLine>,
}

/// The stacks that have been taken in one process.
#[derive(Default)]
pub(crate) struct Sites {
    by_stack: HashMap<Vec<u8>, Site>,
    by_lines: HashMap<Vec<HostLine>, Site>,
    /// By site: each frame's object, and its call's address in that file. The innermost is first.
    stacks: Vec<Vec<(usize, u64)>>,
    objects: Vec<Object>,
    frames: HashMap<(usize, u64), Vec<Frame>>,
    /// The site of every call, while an interpreter has said where it is. Its native stack would not show that.
    stated: Option<Site>,
}

impl Sites {
    /// Takes these lines for the site of each call that follows. With none, calls have their own stacks again.
    pub(crate) fn state(&mut self, lines: Vec<HostLine>) {
        self.stated = (!lines.is_empty()).then(|| {
            *self.by_lines.entry(lines.clone()).or_insert_with(|| {
                let frames = lines.into_iter().map(|line| Frame { function: String::new(), line: Some(line) });
                self.frames.insert((self.objects.len(), 0), frames.collect());
                self.stacks.push(vec![(self.objects.len(), 0)]);
                self.objects.push(Object { addresses: 0..0, bias: 0, path: String::new() });
                Site(self.stacks.len() - 1)
            })
        });
    }

    /// The site of the call that the program is making.
    pub(crate) fn take(&mut self, program: &mut Program) -> Site {
        if let Some(site) = self.stated {
            return site;
        }
        let mut stack = vec![0; 8 * MAX_FRAMES];
        let frames = program.ask(Request::Stack, [0, MAX_FRAMES as u64], &[], &mut stack);
        stack.truncate(8 * frames as usize);
        if let Some(&site) = self.by_stack.get(&stack) {
            return site;
        }
        // A frame holds the address after its call.
        let mut located: Vec<_> = words(&stack).iter().filter_map(|after| self.locate(program, after - 1)).collect();
        // The stack starts in the stand-in's own libraries, and in a worker passes through them twice.
        let folder = |&(object, _): &(usize, u64)| Path::new(&self.objects[object].path).parent();
        // Ours of NVRTC only calls the real one, which is then the caller.
        let is_nvrtc = |&(object, _): &(usize, u64)| file_name(&self.objects[object].path).starts_with("libnvrtc");
        let own = located.iter().rposition(|frame| folder(frame) == folder(&located[0]) && !is_nvrtc(frame));
        located.drain(..own.map_or(0, |last| last + 1));
        self.stacks.push(located);
        *self.by_stack.entry(stack).or_insert(Site(self.stacks.len() - 1))
    }

    fn locate(&mut self, program: &mut Program, address: u64) -> Option<(usize, u64)> {
        let index = self.objects.iter().position(|object| object.addresses.contains(&address)).or_else(|| {
            let mut located = [0; LOCATED_BYTES];
            let is_found = program.ask(Request::Locate, [address, 0], &[], &mut located) != 0;
            let [_, bias, start, end] = words(&located[..32])[..] else { return None };
            self.objects.extend(is_found.then(|| Object {
                addresses: start..end,
                bias,
                path: text_of(&located[32..]),
            }));
            is_found.then(|| self.objects.len() - 1)
        })?;
        Some((index, address - self.objects[index].bias))
    }

    /// Call it when a library is unloaded, as another may get its addresses.
    pub(crate) fn forget_addresses(&mut self) {
        self.by_stack.clear();
        self.objects.iter_mut().for_each(|object| object.addresses = 0..0);
    }

    /// The path of the executable or library that made the call.
    pub(crate) fn caller(&self, site: Site) -> Option<&str> {
        self.stacks[site.0].first().map(|&(object, _)| self.objects[object].path.as_str())
    }

    /// Whether the call was made from within Thrust or CUB.
    pub(crate) fn is_in_cccl(&mut self, site: Site) -> bool {
        let mut lines = self.frames(site).into_iter().filter_map(|frame| frame.line);
        lines.any(|line| line.file.contains("/thrust/") || line.file.contains("/cub/"))
    }

    /// The user's own lines in a stack, innermost first. For a launch, `kernel` names the function that nvcc makes in
    /// the kernel's place on the host, which is left out.
    pub(crate) fn lines(&mut self, site: Site, kernel: Option<&str>) -> Vec<HostLine> {
        let mut lines = Vec::new();
        for Frame { function, line } in self.frames(site) {
            // From here on it is the harness that calls a launcher.
            if function.contains("kernelgate_run") {
                break;
            }
            let is_stub = function.contains("__device_stub_") || kernel.map(bare_name) == Some(bare_name(&function));
            let is_users = |line: &HostLine| !LIBRARY_PATHS.iter().any(|part| line.file.contains(part));
            let Some(line) = line.filter(|line| !is_stub && is_users(line)) else { continue };
            lines.push(line);
            if function == "main" {
                break;
            }
        }
        lines.dedup();
        lines
    }

    /// " at a.cu:3 (from b.cu:9)", or whatever is known of a program that has no line numbers.
    pub(crate) fn describe(&mut self, site: Site, kernel: Option<&str>) -> String {
        const LINES_SHOWN: usize = 3;
        let lines: Vec<_> = self.lines(site, kernel).iter().take(LINES_SHOWN).map(HostLine::to_string).collect();
        match self.stacks[site.0].first() {
            _ if lines.len() > 1 => format!(" at {} (from {})", lines[0], lines[1..].join(", ")),
            _ if lines.len() == 1 => format!(" at {}", lines[0]),
            Some(&(object, address)) => format!(" at {}+{address:#x}", file_name(&self.objects[object].path)),
            None => String::new(),
        }
    }

    fn frames(&mut self, site: Site) -> Vec<Frame> {
        let stack = &self.stacks[site.0];
        for (index, object) in self.objects.iter().enumerate() {
            let unknown = stack.iter().filter(|key| key.0 == index && !self.frames.contains_key(key));
            let addresses: Vec<_> = unknown.map(|&(_, address)| address).collect();
            let found = look_up(&object.path, &addresses).into_iter().chain(std::iter::repeat(Vec::new()));
            self.frames.extend(addresses.iter().map(|&address| (index, address)).zip(found));
        }
        stack.iter().flat_map(|key| self.frames[key].clone()).collect()
    }
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// `scale`, of `void ops::scale<float>(float*)`.
fn bare_name(function: &str) -> &str {
    let qualified = function.rsplit("(anonymous namespace)::").next().unwrap_or(function);
    qualified.split(['<', '(']).next().and_then(|name| name.rsplit([' ', ':']).next()).unwrap_or(function)
}

/// For each address in a file, its frame and those into which that was inlined.
fn look_up(path: &str, addresses: &[u64]) -> Vec<Vec<Frame>> {
    if addresses.is_empty() || file_name(path).starts_with("libc.so") {
        return Vec::new();
    }
    let mut command = Command::new("addr2line");
    command.args(["--addresses", "--inlines", "--functions", "--demangle", "-e", path]);
    command.args(addresses.iter().map(|address| format!("{address:#x}"))).stdin(Stdio::null());
    let output = command.output().map(|output| output.stdout).unwrap_or_default();
    let (text, mut found) = (String::from_utf8_lossy(&output), Vec::<Vec<Frame>>::new());
    let mut lines = text.lines();
    while let Some(function) = lines.next() {
        match found.last_mut() {
            Some(frames) if !function.starts_with("0x") => {
                let place = lines.next().and_then(|place| place.split(" (discriminator").next()?.rsplit_once(':'));
                let line = place.and_then(|(file, line)| {
                    Some(HostLine { file: file.trim_start_matches("./").into(), line: line.parse().ok()? })
                });
                frames.push(Frame { function: function.into(), line: line.filter(|line| line.line != 0) });
            }
            _ => found.push(Vec::new()),
        }
    }
    found
}
