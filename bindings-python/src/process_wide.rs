//! The process-wide generator.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use snowmint::{Id, Status};

use crate::arguments;
use crate::errors::OrRaise;
use crate::reports::Report;
use crate::waiting::{Call, Operation, in_thread, wait_for};

/// What `next()` falls back on when no ID is ready.
#[pyfunction]
pub(crate) fn wait_for_next(py: Python<'_>) -> PyResult<i64> {
    Ok(wait_for(py, batch(1))?[0])
}

/// Return a new ID from the process-wide generator, or None if that would mean waiting.
#[pyfunction]
pub(crate) fn try_next() -> PyResult<Option<i64>> {
    Ok(snowmint::try_next().or_raise()?.map(Id::get))
}

/// Return a list of `count` increasing IDs from the process-wide generator: 10 million at most.
#[pyfunction]
pub(crate) fn next_batch<'py>(count: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyList>> {
    crate::hot::list(count.py(), &wait_for(count.py(), batch(arguments::count(count)?))?)
}

#[pyfunction]
pub(crate) fn minting(count: &Bound<'_, PyAny>) -> PyResult<Call> {
    Ok(Call::listing(batch(arguments::count(count)?)))
}

/// Return the process-wide generator's state and counts. It is "stopped" until its first use.
#[pyfunction]
pub(crate) fn status() -> PyResult<Report<Status>> {
    Ok(Report(snowmint::global().or_raise()?.status()))
}

/// Return `status()` in Prometheus's text format.
#[pyfunction]
pub(crate) fn metrics() -> PyResult<String> {
    Ok(snowmint::global().or_raise()?.metrics())
}

/// Replace all the settings of the process-wide generator, and close it if it is open.
///
/// The values are checked now. The registry is first reached on the next use.
#[pyfunction]
#[pyo3(signature = (**settings))]
pub(crate) fn configure(py: Python<'_>, settings: Option<&Bound<'_, PyDict>>) -> PyResult<()> {
    wait_for(py, configuration(settings)?)
}

#[pyfunction]
pub(crate) fn configuring(settings: Option<&Bound<'_, PyDict>>) -> PyResult<Call> {
    Ok(Call::new(configuration(settings)?))
}

/// Close the process-wide generator and release its workers. It opens again on the next use.
#[pyfunction]
pub(crate) fn close(py: Python<'_>) -> PyResult<()> {
    wait_for(py, release())
}

#[pyfunction]
pub(crate) fn closing() -> Call {
    Call::new(release())
}

/// Close every generator, for a process that will end without running exit handlers.
#[pyfunction]
pub(crate) fn close_all(py: Python<'_>) -> PyResult<()> {
    py.detach(snowmint::close_all);
    crate::events::flush_events(py)
}

/// If another thread closes or replaces the generator meanwhile, the batch starts again on the new one.
fn batch(count: usize) -> impl Operation<Vec<i64>> {
    let mut attempt = None;
    move || {
        snowmint::with_global(|current| {
            attempt.take_if(|(generator, _)| !Arc::ptr_eq(generator, current));
            let start = || (Arc::clone(current), crate::minting::batch(Arc::clone(current), count));
            attempt.get_or_insert_with(start).1()
        })
    }
}

fn configuration(settings: Option<&Bound<'_, PyDict>>) -> PyResult<impl Operation<()> + use<>> {
    let settings = arguments::settings(settings)?;
    Ok(in_thread(move || snowmint::configure(settings)))
}

fn release() -> impl Operation<()> {
    // A failed release is harmless, and the core has logged it.
    in_thread(|| snowmint::close().or(Ok(())))
}
