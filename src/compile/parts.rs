//! Compiling a file of very many kernels in parts, since NVRTC's time grows with the square of their number.
//!
//! A part is the whole file with only some of its kernels. The parts are used only if each kernel then has the code that
//! it has in the whole file, which holds unless kernels share something that outlasts inlining:
//!
//! | Shared | Why the file stays whole |
//! |---|---|
//! | A variable | Each part would have its own. |
//! | A function that is not inlined | The compiler specialises it for the arguments of all its callers. |
//! | Dynamic shared memory | Its alignment pads the static shared memory of every kernel. |
//!
//! The text shows some of these beforehand, and each part's PTX shows the rest. Errors are left to the whole file too.

use super::{
    cache::{Cache, Output},
    compile_error,
    compilers::{Backend, Input, Job},
};
use crate::code::{cpp_split, ptx::Outline};
use std::collections::HashSet;

/// Up to this many kernels, reading the headers again for each part costs about what the parts save.
const MOST_KERNELS_WHOLE: usize = 600;
const KERNELS_PER_PART: usize = 200;
/// The symbol of a kernel with internal linkage holds one of these, and then the name of a neighbour.
const INTERNAL_LINKAGE: [&str; 2] = ["_GLOBAL__N_", "_INTERNAL_"];

/// The output for each part. `None` if the file is to be compiled whole.
pub(super) fn compile(backend: &dyn Backend, job: &Job, whole: &Input, cache: &Cache) -> Option<Vec<Output>> {
    let ((name, text), headers) = job.unit.headers.split_first()?;
    if !backend.takes_parts() || job.instance.is_some() {
        return None;
    }
    let parts = cpp_split::split(text, MOST_KERNELS_WHOLE, KERNELS_PER_PART)?;
    let mut others = headers.iter().map(|(_, text)| text).chain([&job.unit.main]).chain(&job.options.macros);
    if !others.all(|text| cpp_split::suits_every_part(text)) {
        return None;
    }
    let mut seen = HashSet::new();
    let compile_part = |part: &String| {
        let mut input: Input = whole.clone();
        input.headers.iter_mut().find(|(header, _)| header == name)?.1 = part;
        let run = || backend.run_on_large_stack(job, &input).map_err(|_| compile_error("a part does not compile"));
        let output = cache.get_or(input.key(job), run).ok()?;
        let outline = Outline::new(&output.ptx);
        // A kernel that is in two parts is a header's, or is defined twice.
        let is_own = |symbol: &&str| {
            seen.insert(symbol.to_string()) && !INTERNAL_LINKAGE.iter().any(|mark| symbol.contains(mark))
        };
        (outline.has_only_kernels() && outline.kernels().iter().all(is_own)).then_some(output)
    };
    parts.iter().map(compile_part).collect()
}
