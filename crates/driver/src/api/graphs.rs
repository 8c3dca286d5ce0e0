//! Graphs: building them node by node, instantiating, updating and launching them.

use std::collections::HashMap;
use std::mem::discriminant;

use super::{Table, copies};
use crate::call::{Call, Fields, LaunchRequest, Out, Sides, StreamHandle, require};
use crate::state::order::Clock;
use crate::state::work::{Graph, InstantiatedGraph, Memset, Node, Rows, Transfer, Work};
use crate::status::{Outcome, Status};

pub(super) fn serve(table: &mut Table) {
    table.add("cudaGraphCreate cuGraphCreate", |call: &mut Call, out: Out<u64>| put_graph(call, out, Graph::default()));
    table.add("cudaGraphClone cuGraphClone", clone);
    table.add("cudaGraphDestroy cuGraphDestroy", |call: &mut Call, graph: u64| {
        require(call.driver.graphs.remove(&graph).is_some())
    });
    table.add(
        "cudaGraphInstantiate cudaGraphInstantiateWithFlags cuGraphInstantiateWithFlags cuGraphInstantiate_v2",
        instantiate,
    );
    table.add("cudaGraphExecDestroy cuGraphExecDestroy", |call: &mut Call, graph: u64| {
        require(call.driver.instantiated.remove(&graph).is_some())
    });
    table.add("cudaGraphLaunch cuGraphLaunch", launch);
    table.accept("cudaGraphUpload cuGraphUpload");
    table.add("cudaGraphExecUpdate cuGraphExecUpdate_v2", update);
    table.add("cudaGraphGetNodes cuGraphGetNodes cudaGraphGetRootNodes cuGraphGetRootNodes", list_nodes);
    table.add("cudaGraphNodeGetType cuGraphNodeGetType", |call: &mut Call, node: u64, out: Out<u32>| {
        let number = type_number(&find_node(call.driver.graphs.values_mut(), node)?.work);
        call.put(out, number)
    });
    table.add("cudaGraphAddDependencies cuGraphAddDependencies_v2", add_dependencies);
    table.add(
        "cudaGraphAddKernelNode cuGraphAddKernelNode_v2 cudaGraphAddMemcpyNode cuGraphAddMemcpyNode
         cudaGraphAddMemcpyNode1D cudaGraphAddMemsetNode cuGraphAddMemsetNode cudaGraphAddHostNode cuGraphAddHostNode
         cudaGraphAddChildGraphNode cuGraphAddChildGraphNode cudaGraphAddEmptyNode cuGraphAddEmptyNode
         cudaGraphAddEventRecordNode cuGraphAddEventRecordNode cudaGraphAddEventWaitNode cuGraphAddEventWaitNode",
        add_node,
    );
    table.add(
        "cudaGraphKernelNodeSetParams cuGraphKernelNodeSetParams_v2 cudaGraphMemcpyNodeSetParams
         cudaGraphMemcpyNodeSetParams1D cudaGraphMemsetNodeSetParams cudaGraphHostNodeSetParams",
        |call: &mut Call, node: u64, parameters: [u64; 4]| {
            let work = node_work(call, parameters)?;
            replace_work(find_node(call.driver.graphs.values_mut(), node)?, work)
        },
    );
    table.add(
        "cudaGraphExecKernelNodeSetParams cuGraphExecKernelNodeSetParams_v2 cudaGraphExecMemcpyNodeSetParams
         cudaGraphExecMemcpyNodeSetParams1D cudaGraphExecMemsetNodeSetParams cudaGraphExecHostNodeSetParams",
        |call: &mut Call, graph: u64, node: u64, parameters: [u64; 4]| {
            let work = node_work(call, parameters)?;
            replace_work(find_node([instantiated(call, graph)?], node)?, work)
        },
    );
    table.add(
        "cudaGraphNodeSetEnabled cuGraphNodeSetEnabled",
        |call: &mut Call, graph: u64, node: u64, is_enabled: u32| {
            find_node([instantiated(call, graph)?], node).map(|node| node.is_enabled = is_enabled != 0)
        },
    );
}

fn graph<'a>(call: &'a mut Call, handle: u64) -> Outcome<&'a mut Graph> {
    call.driver.graphs.get_mut(&handle).ok_or(Status::InvalidValue)
}

fn instantiated<'a>(call: &'a mut Call, handle: u64) -> Outcome<&'a mut Graph> {
    call.driver.instantiated.get_mut(&handle).map(|it| &mut it.sorted).ok_or(Status::InvalidValue)
}

fn find_node<'a>(graphs: impl IntoIterator<Item = &'a mut Graph>, handle: u64) -> Outcome<&'a mut Node> {
    graphs.into_iter().flat_map(|graph| &mut graph.nodes).find(|node| node.handle == handle).ok_or(Status::InvalidValue)
}

fn put_graph(call: &mut Call, out: Out<u64>, graph: Graph) -> Outcome {
    call.put_handle(out).map(|handle| drop(call.driver.graphs.insert(handle, graph)))
}

fn clone(call: &mut Call, out: Out<u64>, original: u64) -> Outcome {
    let mut copy = graph(call, original)?.clone();
    let renamed: HashMap<u64, u64> = copy.nodes.iter().map(|node| (node.handle, call.driver.new_handle())).collect();
    for node in &mut copy.nodes {
        std::iter::once(&mut node.handle).chain(&mut node.after).for_each(|handle| *handle = renamed[handle]);
    }
    put_graph(call, out, copy)
}

fn instantiate(call: &mut Call, out: Out<u64>, handle: u64) -> Outcome {
    let sorted = graph(call, handle)?.sorted().ok_or(Status::InvalidValue)?;
    let new = InstantiatedGraph { sorted, last_launch: Clock::default() };
    call.put_handle(out).map(|handle| drop(call.driver.instantiated.insert(handle, new)))
}

fn launch(call: &mut Call, handle: u64, stream: StreamHandle) -> Outcome {
    let stream = call.stream(stream)?;
    let Some(InstantiatedGraph { sorted, last_launch }) = call.driver.instantiated.get(&handle) else {
        return Err(call.fail(None, Status::InvalidValue, "its graph has not been instantiated".into()));
    };
    call.driver.streams.hold_until(stream, last_launch);
    call.queue(stream, Work::Graph(sorted.clone()))?;
    let end = call.driver.streams.before_next(stream);
    call.driver.instantiated.entry(handle).and_modify(|graph| graph.last_launch = end);
    Ok(())
}

/// Takes another graph's work, if its nodes are of the same kinds and joined in the same way.
fn update(call: &mut Call, old: u64, handle: u64, out: Out<Fields>) -> Outcome {
    const TOPOLOGY_CHANGED: u32 = 2;
    let new = graph(call, handle)?.sorted().ok_or(Status::InvalidValue)?;
    let old = instantiated(call, old)?;
    let topology = |graph: &Graph| {
        let positions: HashMap<_, _> = graph.nodes.iter().map(|node| node.handle).zip(0..).collect();
        let edges = |node: &Node| node.after.iter().map(|earlier| positions[earlier]).collect::<Vec<u32>>();
        graph.nodes.iter().map(|node| (discriminant(&node.work), edges(node))).collect::<Vec<_>>()
    };
    let is_alike = topology(old) == topology(&new);
    if is_alike {
        old.nodes.iter_mut().zip(new.nodes).for_each(|(old, new)| (old.work, old.origin) = (new.work, new.origin));
    }
    call.put_if_asked(out, Fields::default().with(if is_alike { 0 } else { TOPOLOGY_CHANGED }).with(0_u64).with(0_u64));
    if is_alike { Ok(()) } else { Err(Status::GraphUpdateFailure) }
}

/// `count` gives the room in the list, and is given the number of nodes.
fn list_nodes(call: &mut Call, handle: u64, list: Out<Fields>, count: u64) -> Outcome {
    let only_roots = call.name.contains("Root");
    let nodes = graph(call, handle)?.nodes.iter().filter(|node| !only_roots || node.after.is_empty());
    let mut handles: Vec<u64> = nodes.map(|node| node.handle).collect();
    if list.0 != 0 {
        handles.truncate(call.list(count, 1)?[0] as usize);
        call.put(list, handles.iter().copied().fold(Fields::default(), Fields::with))?;
    }
    call.put(Out::at(count), handles.len() as u64)
}

/// `cudaGraphNodeType`.
fn type_number(work: &Work) -> u32 {
    match work {
        Work::Kernel(_) => 0,
        Work::Copy(_) => 1,
        Work::Memset(_) => 2,
        Work::HostFunction { .. } => 3,
        Work::Graph(_) => 4,
        Work::Nothing => 5,
        Work::Wait { .. } => 6,
        Work::Record { .. } => 7,
        Work::Allocate(_) => 10,
        Work::Free(_) => 11,
    }
}

fn add_dependencies(call: &mut Call, handle: u64, [from, to, _edges, count]: [u64; 4]) -> Outcome {
    for (from, to) in call.list(from, count)?.into_iter().zip(call.list(to, count)?) {
        find_node([graph(call, handle)?], from)?;
        find_node([graph(call, handle)?], to)?.after.push(from);
    }
    Ok(())
}

fn add_node(call: &mut Call, out: Out<u64>, handle: u64, [after, count]: [u64; 2], parameters: [u64; 4]) -> Outcome {
    let (after, work, origin) = (call.list(after, count)?, node_work(call, parameters)?, call.origin());
    after.iter().try_for_each(|&earlier| find_node([graph(call, handle)?], earlier).map(drop))?;
    let node = Node { handle: call.put_handle(out)?, work, origin, after, is_enabled: true };
    graph(call, handle).map(|graph| graph.nodes.push(node))
}

fn replace_work(node: &mut Node, work: Work) -> Outcome {
    require(discriminant(&node.work) == discriminant(&work)).map(|()| node.work = work)
}

/// The work that a call's last arguments describe. Its name says which kind that is.
fn node_work(call: &mut Call, [first, second, third, fourth]: [u64; 4]) -> Outcome<Work> {
    let name = call.name;
    Ok(if name.contains("Kernel") {
        let mut fields = call.fields(first, 56)?;
        let (function, grid, block, shared_bytes) = (fields.word(), fields.ints(), fields.ints(), fields.int());
        let request = LaunchRequest::new(function, grid, block, shared_bytes.into(), fields.word());
        Work::Kernel(call.prepare_launch(LaunchRequest { extra: fields.word(), ..request })?)
    } else if name.contains("Memcpy") {
        let (transfer, sides) = match name {
            _ if name.ends_with("1D") => (Transfer::linear(first, second, third), Sides::of_kind(fourth as u32)?),
            _ if call.is_runtime() => copies::runtime_3d(call, first)?,
            _ => copies::driver_rows(call, first, true)?,
        };
        call.check_transfer(&transfer, sides)?;
        Work::Copy(transfer)
    } else if name.contains("Memset") {
        let mut fields = call.fields(first, 40)?;
        let ([to, pitch], [value, element_bytes], [width, height]) = (fields.words(), fields.ints(), fields.words());
        require(matches!(element_bytes, 1 | 2 | 4))?;
        let extent = [width.saturating_mul(element_bytes.into()), height, 1];
        Work::Memset(Memset { to: Rows::flat(to, pitch), extent, value, element_bytes })
    } else if name.contains("Host") {
        let [function, data] = call.fields(first, 16)?.words();
        require(function != 0).map(|()| Work::HostFunction { function, arguments: [data, 0, 0] })?
    } else if name.contains("Child") {
        Work::Graph(graph(call, first)?.sorted().ok_or(Status::InvalidValue)?)
    } else if name.contains("EventRecord") {
        Work::Record { event: first }
    } else if name.contains("EventWait") {
        Work::Wait { event: first }
    } else {
        Work::Nothing
    })
}
