//! The case that an op's Python function records.

use crate::{
    argument::Part,
    callback::{Function, call},
    cpu,
    host::{call_with_host, indices_in},
    host_code::{self, SetUpStep},
    lent::{Lendable, Lent},
    method::{Built, Method},
    steps::{edit_call, edit_launch},
    values::{named, values_in},
};
use kernelgate::{Fill, Gpu, Host, Layout, internal::untyped};
use kernelgate_core::plan::BufferId;
use pyo3::{prelude::*, pybacked::PyBackedBytes};

impl Lendable for kernelgate::Case {
    type Value<'a> = Self;
    const EXPIRED: &'static str =
        "the case is used after the op's function has returned; call it there, and keep the result for this function";
}

/// `kernelgate::Case`. A buffer, a launch and a call are named by their positions.
#[pyclass(frozen, module = "kernelgate._native")]
pub struct Case(Lent<kernelgate::Case>);

/// The closure of an op or of a benchmark's arm, which calls `function(case)`.
pub fn describer(function: Function) -> impl Fn(&kernelgate::Case) + Send + Sync {
    move |case| call(|py| Lent::during(case, |lent| function.call1(py, (Case(lent),)).map(drop)))
}

#[pymethods]
impl Case {
    fn size(&self, axis: &str) -> PyResult<usize> {
        self.0.with(|case| case.size(axis))
    }

    fn choice(&self, axis: &str) -> PyResult<String> {
        self.0.with(|case| case.choice(axis).to_owned())
    }

    fn fact(&self, fact: &str) -> PyResult<usize> {
        let fact = named(fact)?;
        self.0.with(|case| case.fact(fact))
    }

    fn declare(
        &self,
        name: String,
        role: &str,
        dtype: &str,
        layout: Vec<Method<'_>>,
        fill: Option<Vec<Method<'_>>>,
    ) -> PyResult<usize> {
        let (role, element, layout) = (named(role)?, named(dtype)?, Layout::build(&layout)?);
        let fill = fill.as_deref().map(Fill::build).transpose()?;
        self.0.with(|case| untyped::declare(case, name, role, element, layout, fill).0)
    }

    fn csr(&self, name: &str, dims: [usize; 2], density: f64) -> PyResult<(usize, usize, usize)> {
        let csr = self.0.with(|case| case.csr(name, dims, density))?;
        Ok((untyped::id_of(csr.offsets).0, untyped::id_of(csr.columns).0, csr.nonzeros))
    }

    fn launch(&self, file: &str, kernel: &str) -> PyResult<usize> {
        self.0.with(|case| untyped::launch_position(case.launch(file, kernel)))
    }

    fn edit_launch(&self, launch: usize, method: Method<'_>) -> PyResult<()> {
        self.0.with(|case| edit_launch(untyped::launch_at(case, launch), &method))?
    }

    fn call(&self, file: &str, function: &str) -> PyResult<usize> {
        self.0.with(|case| untyped::call_position(case.call(file, function)))
    }

    fn edit_call(&self, call: usize, method: Method<'_>) -> PyResult<()> {
        self.0.with(|case| edit_call(untyped::call_at(case, call), &method))?
    }

    /// Calls one of the methods that return nothing.
    fn record(&self, method: Method<'_>) -> PyResult<()> {
        self.0.with(|case| record(case, &method))?
    }
}

fn record(case: &kernelgate::Case, method: &Method<'_>) -> PyResult<()> {
    let buffer = || method.get(0).map(BufferId);
    let function = |position| method.get::<Function>(position);
    let setup = || function(1).map(|setup| move |gpu: &Gpu| SetUpStep::new(&setup, gpu));
    match method.name() {
        "copy" => case.copy::<u8>(method.get::<Part>(0)?, method.get::<Part>(1)?),
        "memset" => case.memset::<u8>(method.get::<Part>(0)?, method.get(1)?),
        "stage" => case.stage(method.text(0)?),
        "host" => {
            let step = function(1)?;
            case.host(method.text(0)?, move |gpu| host_code::run(&step, gpu));
        }
        "host_with" => case.host_with(method.text(0)?, setup()?, SetUpStep::run),
        "launcher" => case.launcher(method.text(0)?, setup()?, SetUpStep::run),
        "expect_kernel" => case.expect_kernel(method.text(0)?),
        "forbid_kernel" => case.forbid_kernel(method.text(0)?),
        "variant" => case.variant(method.text(0)?, describer(function(1)?)),
        "vendor" => case.vendor(method.text(0)?, describer(function(1)?)),
        "cpu" => {
            let tuned = function(0)?;
            case.cpu(move |buffers| cpu::run(&tuned, buffers));
        }
        "reference" => {
            let reference = function(0)?;
            case.reference(move |host| drop(call_with_host::<Py<PyAny>>(&reference, host, None)));
        }
        "reference_at" => {
            let at = function(1)?;
            let values = move |host: &Host<'_>, indices: &[usize]| {
                values_in(&call_with_host::<PyBackedBytes>(&at, host, Some(indices)))
            };
            untyped::reference_at(case, buffer()?, values);
        }
        "predicate" => {
            let complaint = function(0)?;
            case.predicate(move |host| call_with_host::<Option<String>>(&complaint, host, None).map_or(Ok(()), Err));
        }
        "padding" => {
            let find = function(1)?;
            let indices =
                move |host: &Host<'_>| indices_in(&call_with_host::<PyBackedBytes>(&find, host, None)).collect();
            untyped::padding(case, buffer()?, indices);
        }
        "tolerance" => case.tolerance(untyped::bytes(buffer()?), method.built(1)?),
        "diagnostic" => case.diagnostic(untyped::bytes(buffer()?)),
        "bytes" => case.bytes(method.get(0)?),
        "flops" => case.flops(method.get(0)?),
        "items" => case.items(method.get(0)?),
        _ => return Err(method.unknown()),
    }
    Ok(())
}
