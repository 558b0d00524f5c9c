//! Creating namespaces and counters.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use snowmint::Namespace;

use crate::arguments;
use crate::reports::Report;
use crate::waiting::{Call, Operation, in_thread, wait_for};

/// Create a namespace in the registry, and return it. Doing it again with the same settings is fine.
///
/// Raises `NamespaceMismatch` if it exists with other settings.
#[pyfunction]
#[pyo3(signature = (**settings))]
pub(crate) fn create_namespace(
    py: Python<'_>,
    settings: Option<&Bound<'_, PyDict>>,
) -> PyResult<Report<Namespace>> {
    wait_for(py, namespace_creation(settings)?)
}

#[pyfunction]
pub(crate) fn creating_namespace(settings: Option<&Bound<'_, PyDict>>) -> PyResult<Call> {
    Ok(Call::new(namespace_creation(settings)?))
}

/// Create a counter that runs from `start` to `end`, both included. Return whether it is new.
///
/// Doing it again with the same range is fine, and never sets the counter back.
#[pyfunction]
#[pyo3(signature = (name, start=None, end=None, **settings), text_signature = "(name, start=1, end=None, **settings)")]
pub(crate) fn create_counter(
    py: Python<'_>,
    name: String,
    start: Option<&Bound<'_, PyAny>>,
    end: Option<&Bound<'_, PyAny>>,
    settings: Option<&Bound<'_, PyDict>>,
) -> PyResult<bool> {
    wait_for(py, counter_creation(name, start, end, settings)?)
}

#[pyfunction]
pub(crate) fn creating_counter(
    name: String,
    start: Option<&Bound<'_, PyAny>>,
    end: Option<&Bound<'_, PyAny>>,
    settings: Option<&Bound<'_, PyDict>>,
) -> PyResult<Call> {
    Ok(Call::new(counter_creation(name, start, end, settings)?))
}

fn namespace_creation(
    settings: Option<&Bound<'_, PyDict>>,
) -> PyResult<impl Operation<Report<Namespace>> + use<>> {
    let settings = arguments::settings(settings)?;
    Ok(in_thread(move || Ok(Report(settings.connect()?.create_namespace()?.0))))
}

fn counter_creation(
    name: String,
    start: Option<&Bound<'_, PyAny>>,
    end: Option<&Bound<'_, PyAny>>,
    settings: Option<&Bound<'_, PyDict>>,
) -> PyResult<impl Operation<bool> + use<>> {
    let start = start.map_or(Ok(1), |start| arguments::natural("start", start))?;
    let end = end.map(|end| arguments::natural("end", end)).transpose()?;
    let settings = arguments::settings(settings)?;
    Ok(in_thread(move || settings.connect()?.create_counter(&name, start, end)))
}
