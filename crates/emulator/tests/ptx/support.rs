//! Wraps a few instructions in a module, and runs them.

use kernelgate_emulator::{BufferId, BufferRole, Device, Fault, Kernel, Launch, Module, Options, Stats};

pub const HEADER: &str = ".version 8.0\n.target sm_90\n.address_size 64\n";

/// The line on which the body given to [`module`] starts.
pub const BODY_LINE: u32 = 9;

/// A kernel `k(a, b)`. `%a` and `%b` hold its pointers and `%i` the thread's index in the grid.
pub fn module(body: &str) -> String {
    format!(
        "{HEADER}.entry k(.param .u64 a, .param .u64 b) {{
        .reg .b64 %a, %b, %d<8>; .reg .b32 %i, %r<8>; .reg .pred %p<4>;
        ld.param.u64 %a, [a]; ld.param.u64 %b, [b];
        mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %r2, %tid.x;
        mad.lo.u32 %i, %r0, %r1, %r2;
        {body}
        }}\n"
    )
}

pub fn kernel(body: &str) -> Kernel {
    Module::parse(&module(body)).and_then(|module| module.kernel("k")).unwrap_or_else(|error| panic!("{error}"))
}

/// Launches it on two buffers, each with its role.
pub fn run(
    device: &mut Device,
    kernel: &Kernel,
    [blocks, threads]: [u32; 2],
    buffers: [(BufferId, BufferRole); 2],
    options: &Options,
) -> Result<Stats, Box<Fault>> {
    let pass =
        |launch: Launch, (buffer, role)| launch.parameter(device.address(buffer).to_le_bytes()).role(buffer, role);
    let launch = buffers.into_iter().fold(Launch::new([blocks, 1, 1], [threads, 1, 1]), pass);
    device.launch(kernel, &launch, options)
}
