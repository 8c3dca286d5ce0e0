//! The words by which messages name allocations, streams and work.

use kernelgate_emulator::AccessKind;

use super::streams::StreamName;
use super::{Driver, Label, Origin, allocations::Allocation};
use crate::program::{HostLine, file_name};
use crate::record::MemoryKind;

/// How the emulator's name for an allocation starts until the allocation's own has been looked up.
const PLACEHOLDER: &str = "<allocation ";

impl Driver {
    /// The name to give the emulator for a new allocation. Finding its real one is slow, so that is put off unless a
    /// waiver may need it.
    pub(crate) fn name_for_emulator(&mut self, origin: Origin) -> String {
        match self.options.waivers.is_empty() {
            true => format!("{PLACEHOLDER}{:#x}>", self.new_handle()),
            false => self.name_by_origin(origin),
        }
    }

    /// The variable whose address was given to the allocating call, or else the line of that call.
    fn name_by_origin(&mut self, origin: Origin) -> String {
        let Some(HostLine { file, line }) = self.line_of(origin, None) else { return "allocation".into() };
        let source = std::fs::read(&file).unwrap_or_default();
        let variable = String::from_utf8_lossy(&source).lines().nth(line as usize - 1).and_then(variable_allocated);
        let variable = variable.filter(|_| !origin.call.contains("Register"));
        variable.unwrap_or_else(|| format!("{}:{line}", file_name(&file)))
    }

    pub(crate) fn name_of(&mut self, allocation: &Allocation) -> String {
        match allocation.made {
            Some(origin) => self.name_by_origin(origin),
            None => self.device.name(allocation.buffer).to_owned(),
        }
    }

    /// The live allocations that the emulator's text names, with their real names put in.
    pub(crate) fn name_allocations(&mut self, text: &mut String, place: Option<&str>) -> Vec<Allocation> {
        const MAX_NAMED: usize = 4;
        let is_named = |name: &str| Some(name) == place || name.starts_with(PLACEHOLDER) && text.contains(name);
        let named: Vec<_> = self
            .allocations
            .live()
            .filter(|it| is_named(self.device.name(it.buffer)))
            .take(MAX_NAMED)
            .cloned()
            .collect();
        for allocation in &named {
            let name = self.name_of(allocation);
            *text = text.replace(self.device.name(allocation.buffer), &name);
        }
        named
    }

    /// Indented lines that say where an allocation was made and freed.
    pub(crate) fn history_of(&mut self, allocation: &Allocation) -> String {
        let (name, bytes) = (self.name_of(allocation), allocation.bytes);
        let verb = if allocation.kind == MemoryKind::Registered { "registered" } else { "allocated" };
        let made =
            allocation.made.map(|made| format!("\n  {name} ({bytes} bytes) was {verb} by {}", self.describe(made)));
        let freed = allocation.freed.map(|freed| format!("\n  {name} was freed by {}", self.describe(freed)));
        made.into_iter().chain(freed).collect()
    }

    /// "cudaMalloc at app.cu:12"
    pub(crate) fn describe(&mut self, origin: Origin) -> String {
        format!("{}{}", public_name(origin.call), self.sites.describe(origin.site, None))
    }

    pub(crate) fn line_of(&mut self, origin: Origin, kernel: Option<&str>) -> Option<HostLine> {
        self.sites.lines(origin.site, kernel).into_iter().next()
    }

    /// "`scale`, launched at app.cu:20"
    pub(crate) fn describe_launch(&mut self, kernel: &str, origin: Origin) -> String {
        format!("`{kernel}`, launched{}", self.sites.describe(origin.site, Some(kernel)))
    }

    /// "written by `scale`, launched at app.cu:20, on the default stream"
    pub(crate) fn describe_access(&mut self, access: AccessKind, label: &Label) -> String {
        let work = match (label.origin, label.name.as_deref()) {
            (Some(origin), Some(kernel)) => self.describe_launch(kernel, origin),
            (Some(origin), None) => self.describe(origin),
            (None, name) => name.unwrap_or_default().to_owned(),
        };
        let stream = match label.stream {
            StreamName::Legacy => "the default stream".to_owned(),
            StreamName::PerThread => "a thread's own default stream".to_owned(),
            StreamName::Callers => "the caller's non-blocking stream".to_owned(),
            StreamName::Branch => "a branch of a graph".to_owned(),
            StreamName::Created { origin, is_blocking } => {
                let kind = if is_blocking { "" } else { "non-blocking " };
                let line = self.line_of(origin, None).map(|line| format!(" at {line}"));
                format!("the {kind}stream created{}", line.unwrap_or_else(|| self.sites.describe(origin.site, None)))
            }
        };
        let verb = match access {
            AccessKind::Read => "read",
            AccessKind::Write => "written",
            AccessKind::Atomic => "updated",
        };
        format!("{verb} by {work}, on {stream}")
    }
}

/// A call's name as the program's source has it, before the headers gave it a version.
pub(crate) fn public_name(call: &str) -> &str {
    call.rsplit_once("_v").map_or(call, |(name, _)| name)
}

/// Whether the call of this name is the runtime's, and not the driver's or a library's.
pub(crate) fn is_runtime(call: &str) -> bool {
    call.trim_start_matches('_').starts_with("cuda")
}

/// `d_x`, of a line such as `CHECK(cudaMalloc((void**)&d_x, bytes));`. `None` if the line allocates twice.
fn variable_allocated(line: &str) -> Option<String> {
    let (_, call) =
        ["cudaMalloc", "cudaHostAlloc", "cuMemAlloc", "cuMemHostAlloc"].iter().find_map(|it| line.split_once(it))?;
    if call.contains("Malloc") || call.contains("Alloc(") {
        return None;
    }
    let (_, operand) = call.split(',').next()?.split_once('&')?;
    let name = operand.trim_matches([' ', '(', ')']);
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_.->[]".contains(letter);
    (!name.is_empty() && name.chars().all(is_plain)).then(|| name.to_owned())
}
