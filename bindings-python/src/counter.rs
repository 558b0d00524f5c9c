//! The class `Counter`.

use std::ffi::CStr;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use snowmint::{Polled, Wait};

use crate::arguments;
use crate::errors::OrRaise;
use crate::hot::{self, Minter};
use crate::minting::{self, Source};
use crate::waiting::{Call, Operation, in_thread, wait_for, without_gil};

/// Short, unique numbers from a named counter in the registry. It needs no clock.
///
/// Each process takes numbers in blocks, so they have gaps, and increase only within one `Counter`. Threads may
/// share it, and a forked child takes its own block. It is an iterator, and a context manager that closes it.
#[pyclass(frozen, weakref, module = "snowmint")]
pub(crate) struct Counter(Arc<snowmint::Counter>);

#[pymethods]
impl Counter {
    #[new]
    #[pyo3(signature = (name, **settings))]
    fn new(py: Python<'_>, name: String, settings: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        wait_for(py, opening(&name, settings)?)
    }

    /// Return the next number, or None if that would mean waiting for the registry.
    fn try_next(&self) -> PyResult<Option<i64>> {
        self.0.try_take().or_raise()
    }

    /// Return a list of `count` increasing numbers: 10 million at most.
    fn next_batch<'py>(&self, count: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyList>> {
        let batch = minting::batch(Arc::clone(&self.0), arguments::count(count)?);
        hot::list(count.py(), &wait_for(count.py(), batch)?)
    }

    /// The counter's name in its namespace.
    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    /// Stop handing out numbers. Closing again does nothing.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        wait_for(py, self.shutdown())
    }

    fn __next__(&self, py: Python<'_>) -> PyResult<i64> {
        minting::next(py, &self.0)
    }

    fn __repr__(&self) -> String {
        format!("<snowmint.Counter name='{}'>", self.0.name())
    }

    #[staticmethod]
    fn _opening(name: String, settings: Option<&Bound<'_, PyDict>>) -> PyResult<Call> {
        Ok(Call::new(opening(&name, settings)?))
    }

    fn _minting(&self, count: &Bound<'_, PyAny>) -> PyResult<Call> {
        Ok(Call::listing(minting::batch(Arc::clone(&self.0), arguments::count(count)?)))
    }

    fn _closing(&self) -> Call {
        Call::new(self.shutdown())
    }
}

impl Counter {
    fn shutdown(&self) -> impl Operation<()> + use<> {
        let counter = Arc::clone(&self.0);
        in_thread(move || {
            counter.close();
            Ok(())
        })
    }
}

impl Minter for Counter {
    const NEXT_DOC: &'static CStr = c"next($self)\n--\n\n\
        Return the next number. Raises `CounterExhausted` past the counter's end.";

    #[inline]
    fn source(&self) -> &impl Source {
        &*self.0
    }
}

impl Drop for Counter {
    fn drop(&mut self) {
        without_gil(|| self.0.close());
    }
}

fn opening(name: &str, settings: Option<&Bound<'_, PyDict>>) -> PyResult<impl Operation<Counter> + use<>> {
    let counter = arguments::settings(settings)?.open_counter_lazily(name).or_raise()?;
    Ok(crate::waiting::opening(counter, snowmint::Counter::poll_open, Counter))
}

/// A counter ends at `i64::MAX` at the latest, so the casts are exact.
impl Source for snowmint::Counter {
    #[inline]
    fn try_take(&self) -> snowmint::Result<Option<i64>> {
        Ok(self.try_next()?.map(u64::cast_signed))
    }

    fn admit(&self, count: usize) -> snowmint::Result<()> {
        self.check_room(count)
    }

    fn take(&self, wait: &mut Wait, max: usize, into: &mut Vec<i64>) -> snowmint::Result<Polled<()>> {
        Ok(self.poll(wait, max)?.map(|block| into.extend(block.map(u64::cast_signed))))
    }
}
