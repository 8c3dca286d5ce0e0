//! Submitting a benchmark's arm to the GPU: step by step, with copies of its data, or as a graph.

use super::{
    context::Context,
    driver::{self, Address, Graph, Pinned, Stream},
    loaded::{Action, LoadedProgram},
};
use crate::{
    base::{Error, ErrorKind, Result, process, units::Bytes},
    device::{Fault, InputSource, Poison, RunResult, SubmitMode, profile_runner::Part},
    plan::{BufferSpec, Role},
};
use std::time::{Duration, Instant};

/// What a [`SubmitMode`] needs on the GPU: pinned copies of the buffers, or a captured graph.
pub(crate) struct Transfers {
    pub steps: usize,
    graph: Option<Graph>,
    inputs: Vec<HostCopy>,
    results: Vec<HostCopy>,
}

/// A buffer's place on the GPU, and its copy on the host. An inout has two, so that each run starts alike.
struct HostCopy(Address, Pinned);

impl Transfers {
    /// Also says why not, if a graph was asked for and cannot be had.
    pub(crate) fn new<'a>(
        context: &Context,
        submit_mode: SubmitMode,
        arm: &LoadedProgram,
        buffers: impl Iterator<Item = (&'a BufferSpec, Address)>,
        time_limit: Duration,
    ) -> Result<(Self, Option<String>)> {
        let mut transfers = Self { steps: submit_mode.steps, graph: None, inputs: Vec::new(), results: Vec::new() };
        match submit_mode.input_source {
            InputSource::Resident => {}
            InputSource::Host => {
                for (spec, address) in buffers.filter(|(spec, _)| spec.storage_bytes() > 0) {
                    let host_copy = || pin(spec).map(|pinned| HostCopy(address, pinned));
                    transfers
                        .inputs
                        .extend(matches!(spec.role, Role::Input | Role::InOut).then(host_copy).transpose()?);
                    transfers.results.extend(spec.role.is_result().then(host_copy).transpose()?);
                }
                fetch(&transfers.inputs, context.stream)?;
                context.wait_until_idle()?;
            }
            InputSource::Graph => {
                arm.prepare(time_limit)?;
                context.wait_until_idle()?;
                match capture(context.stream, arm, time_limit) {
                    Ok(graph) => transfers.graph = Some(graph),
                    Err(error) => {
                        // A library may not get over a capture that it broke.
                        arm.hosts().for_each(|host| host.forget());
                        return Ok((transfers, Some(error.cause)));
                    }
                }
            }
        }
        Ok((transfers, None))
    }

    /// Queues one sample.
    pub(crate) fn queue(&self, arm: &LoadedProgram, stream: Stream) -> Result<()> {
        for _ in 0..self.steps {
            send(&self.inputs, stream)?;
            match &self.graph {
                Some(graph) => graph.launch(stream)?,
                None => arm.actions.iter().try_for_each(|(step, action)| action.queue(step, stream))?,
            }
            fetch(&self.results, stream)?;
        }
        Ok(())
    }

    /// Queues one stage of a run, for a profile.
    pub(crate) fn queue_part(&self, part: &Part, arm: &LoadedProgram, stream: Stream) -> Result<()> {
        match part {
            Part::Upload => Ok(send(&self.inputs, stream)?),
            Part::Steps(own) => arm.actions[own.clone()].iter().try_for_each(|(step, it)| it.queue(step, stream)),
            Part::Graph => Ok(self.graph.iter().try_for_each(|graph| graph.launch(stream))?),
            Part::Download => Ok(fetch(&self.results, stream)?),
        }
    }

    /// How the arm is fed in fact.
    pub(crate) fn input_source(&self) -> InputSource {
        match self.graph {
            Some(_) => InputSource::Graph,
            None if self.inputs.is_empty() && self.results.is_empty() => InputSource::Resident,
            None => InputSource::Host,
        }
    }

    /// One run to be verified. `steps` runs them one by one. What the GPU then holds has been through every
    /// transfer that a sample makes.
    pub(crate) fn run_once(
        &self,
        context: &Context,
        limit: Duration,
        steps: impl FnOnce() -> Result<RunResult>,
    ) -> Result<RunResult> {
        let stream = context.stream;
        if let Some(graph) = &self.graph {
            graph.launch(stream)?;
            return Ok(match context.wait(Instant::now(), limit) {
                Ok(()) => RunResult::Finished { schedule_independent: false },
                Err((kind, detail)) => {
                    RunResult::Faulted(Fault { kind, kernel: "the graph".into(), detail, place: None })
                }
            });
        }
        renew(&self.inputs, stream)?;
        let result = steps()?;
        if matches!(result, RunResult::Finished { .. }) {
            fetch(&self.results, stream)?;
            renew(&self.results, stream)?;
        }
        Ok(result)
    }
}

fn capture(stream: Stream, arm: &LoadedProgram, time_limit: Duration) -> Result<Graph> {
    let _watch = arm.watch(time_limit);
    let graph = Graph::capture(stream, || {
        arm.actions.iter().try_for_each(|(step, action)| match action {
            Action::Host(host) => host.call_during_capture(),
            Action::Device(_) => action.queue(step, stream),
        })
    });
    arm.take_counters();
    graph
}

fn pin(spec: &BufferSpec) -> Result<Pinned> {
    let (what, bytes) = (format!("the host's copy of `{}`", spec.name), spec.storage_bytes());
    process::require_memory(&what, bytes)?;
    Pinned::new(bytes).map_err(|status| {
        Error::new(ErrorKind::OutOfMemory, format!("{what} needs {} of pinned memory: {status}", Bytes(bytes as u64)))
    })
}

fn send(copies: &[HostCopy], stream: Stream) -> driver::Result<()> {
    copies.iter().try_for_each(|HostCopy(address, pinned)| pinned.send(*address, stream))
}

fn fetch(copies: &[HostCopy], stream: Stream) -> driver::Result<()> {
    copies.iter().try_for_each(|HostCopy(address, pinned)| pinned.fetch(*address, stream))
}

/// Sends over poison, so that nothing the GPU held before can stand in for a transfer.
fn renew(copies: &[HostCopy], stream: Stream) -> driver::Result<()> {
    copies.iter().try_for_each(|HostCopy(address, pinned)| stream.memset(*address, Poison::Nan as u8, pinned.len()))?;
    send(copies, stream)
}
