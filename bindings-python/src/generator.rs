//! The class `Generator`.

use std::ffi::CStr;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use snowmint::{Bounds, Decoded, Id, Namespace, Polled, Status, Wait};

use crate::arguments;
use crate::errors::OrRaise;
use crate::hot::{self, Minter};
use crate::minting::{self, Source};
use crate::reports::Report;
use crate::waiting::{Call, Operation, in_thread, wait_for, without_gil};

/// A source of unique, increasing 64-bit IDs. Making one waits until it holds a worker.
///
/// Settings that are not given come from the SNOWMINT_* environment variables. Threads may share it, and a forked
/// child claims a worker of its own on first use. It is an endless iterator, and a context manager that closes it.
#[pyclass(frozen, weakref, module = "snowmint")]
pub(crate) struct Generator(Arc<snowmint::Generator>);

#[pymethods]
impl Generator {
    #[new]
    #[pyo3(signature = (**settings))]
    fn new(py: Python<'_>, settings: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        wait_for(py, opening(settings)?)
    }

    /// Return a new ID, or None if that would mean waiting.
    fn try_next(&self) -> PyResult<Option<i64>> {
        self.0.try_take().or_raise()
    }

    /// Return a list of `count` increasing IDs: 10 million at most.
    fn next_batch<'py>(&self, count: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyList>> {
        let batch = minting::batch(Arc::clone(&self.0), arguments::count(count)?);
        hot::list(count.py(), &wait_for(count.py(), batch)?)
    }

    /// Take an ID apart by this namespace's layout.
    fn decode(&self, id: &Bound<'_, PyAny>) -> PyResult<Report<Decoded>> {
        self.0.decode(arguments::id(id)?).map(Report).or_raise()
    }

    /// Return the smallest and the largest ID of a time range, by this namespace's layout.
    #[pyo3(signature = (start, end=None))]
    fn bounds(&self, start: &Bound<'_, PyAny>, end: Option<&Bound<'_, PyAny>>) -> PyResult<Report<Bounds>> {
        crate::layout::bounds_in(self.0.layout().or_raise()?, start, end)
    }

    /// The namespace, with its fixed settings.
    #[getter]
    fn namespace(&self) -> PyResult<Report<Namespace>> {
        self.0.namespace().cloned().map(Report).or_raise()
    }

    /// Return the state, the workers held and the counts. It never waits.
    fn status(&self) -> Report<Status> {
        Report(self.0.status())
    }

    /// Return `status()` in Prometheus's text format.
    fn metrics(&self) -> String {
        self.0.metrics()
    }

    /// Stop minting for good, and release the workers. Closing again does nothing.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        wait_for(py, self.release())
    }

    fn __next__(&self, py: Python<'_>) -> PyResult<i64> {
        minting::next(py, &self.0)
    }

    fn __repr__(&self) -> PyResult<String> {
        let Namespace { name, layout, .. } = self.0.namespace().or_raise()?;
        let Status { state, workers, .. } = self.0.status();
        let state = state.name();
        Ok(format!(
            "<snowmint.Generator namespace='{name}' layout='{layout}' workers={workers:?} state='{state}'>"
        ))
    }

    #[staticmethod]
    fn _opening(settings: Option<&Bound<'_, PyDict>>) -> PyResult<Call> {
        Ok(Call::new(opening(settings)?))
    }

    fn _minting(&self, count: &Bound<'_, PyAny>) -> PyResult<Call> {
        Ok(Call::listing(minting::batch(Arc::clone(&self.0), arguments::count(count)?)))
    }

    fn _closing(&self) -> Call {
        Call::new(self.release())
    }
}

impl Generator {
    fn release(&self) -> impl Operation<()> + use<> {
        let generator = Arc::clone(&self.0);
        // A failed release is harmless, and the core has logged it.
        in_thread(move || generator.close().or(Ok(())))
    }
}

impl Minter for Generator {
    const NEXT_DOC: &'static CStr = c"next($self)\n--\n\n\
        Return a new ID. Other threads run while it waits for the clock or the registry.";

    #[inline]
    fn source(&self) -> &impl Source {
        &*self.0
    }
}

impl Drop for Generator {
    fn drop(&mut self) {
        without_gil(|| drop(self.0.close()));
    }
}

fn opening(settings: Option<&Bound<'_, PyDict>>) -> PyResult<impl Operation<Generator> + use<>> {
    let generator = arguments::settings(settings)?.open_lazily().or_raise()?;
    Ok(crate::waiting::opening(generator, snowmint::Generator::poll_open, Generator))
}

impl Source for snowmint::Generator {
    #[inline]
    fn try_take(&self) -> snowmint::Result<Option<i64>> {
        Ok(self.try_next()?.map(Id::get))
    }

    fn admit(&self, _count: usize) -> snowmint::Result<()> {
        self.fill(&mut [])
    }

    fn take(&self, wait: &mut Wait, max: usize, into: &mut Vec<i64>) -> snowmint::Result<Polled<()>> {
        Ok(self.poll(wait, max)?.map(|run| into.extend(run.map(Id::get))))
    }
}
