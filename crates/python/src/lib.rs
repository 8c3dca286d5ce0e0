//! `kernelgate._native`, the Python package's way into the engine.
//!
//! The package in `python/kernelgate/` is what users call. It checks their arguments and converts their arrays. This
//! module turns the result into the library's own `Op`s, whose closures call the users' functions, and runs their tests.

mod argument;
mod callback;
mod case;
mod command;
mod cpu;
mod direct;
mod error;
mod hang;
mod host;
mod host_code;
mod jit;
mod lent;
mod method;
mod op;
mod steps;
mod suite;
mod values;

use kernelgate::internal::Language;
use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    Language::Python.serve();
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<case::Case>()?;
    module.add_class::<host::Host>()?;
    module.add_class::<op::Axes>()?;
    module.add_class::<suite::Suite>()?;
    module.add_function(wrap_pyfunction!(values::rounded, module)?)?;
    module.add_function(wrap_pyfunction!(values::widened, module)?)?;
    module.add_function(wrap_pyfunction!(suite::locate, module)?)?;
    module.add_function(wrap_pyfunction!(suite::run_as_program, module)?)?;
    module.add_function(wrap_pyfunction!(suite::end_run, module)?)?;
    module.add_function(wrap_pyfunction!(command::run_command, module)?)?;
    jit::add_to(module)?;
    direct::add_to(module)
}
