//! The class `Pool`.

use std::ffi::CStr;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyMapping, PyString};
use snowmint::pool::PoolBuilder;
use snowmint::{Id, Polled, Wait};

use crate::arguments::{self, wrong_type};
use crate::errors::{OrRaise, invalid_config};
use crate::hot::Minter;
use crate::minting::{self, Source};
use crate::waiting::{Call, Operation, in_thread, wait_for, without_gil};

/// Ready-minted IDs from `snowmint serve`, for processes that are too many, or too often offline, to hold a worker.
///
/// `service` is a URL, or several to fail over between. Without one, the pool holds only what `add` gives it.
/// `path` keeps the IDs in a file, which processes may share. `token` is the service's bearer token. The pool
/// holds `size` IDs and refills at half. `timeout` bounds a wait for the service.
///
/// Its IDs carry the time at which they were fetched. It is an iterator, and a context manager that closes it.
#[pyclass(frozen, weakref, module = "snowmint")]
pub(crate) struct Pool(Arc<snowmint::pool::Pool>);

#[pymethods]
impl Pool {
    #[new]
    #[pyo3(signature = (service=None, **options))]
    fn new(
        py: Python<'_>,
        service: Option<&Bound<'_, PyAny>>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        wait_for(py, opening(service, options)?)
    }

    /// Return an ID, or None if that would mean waiting for the file or the service.
    fn try_next(&self) -> PyResult<Option<i64>> {
        self.0.try_take().or_raise()
    }

    /// Fetch IDs until at least `count` remain, as before going offline. Return how many remain.
    fn fill(&self, count: &Bound<'_, PyAny>) -> PyResult<u64> {
        wait_for(count.py(), self.filling(count)?)
    }

    /// Add a reply of `POST /v1/ranges`, as JSON or parsed, that came by another way. Return how many IDs are new.
    ///
    /// No other pool must ever get the same reply.
    fn add(&self, reply: &Bound<'_, PyAny>) -> PyResult<u64> {
        wait_for(reply.py(), self.adding(reply)?)
    }

    /// How many IDs this process can get without the service. It reads the pool's file.
    #[getter]
    fn remaining(&self, py: Python<'_>) -> u64 {
        py.detach(|| self.0.remaining())
    }

    /// Stop refilling, and put this process's unused IDs back in the file. Closing again does nothing.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        wait_for(py, self.shutdown())
    }

    fn __next__(&self, py: Python<'_>) -> PyResult<i64> {
        minting::next(py, &self.0)
    }

    fn __repr__(&self) -> String {
        format!("<snowmint.{:?}>", self.0)
    }

    #[staticmethod]
    fn _opening(service: Option<&Bound<'_, PyAny>>, options: Option<&Bound<'_, PyDict>>) -> PyResult<Call> {
        Ok(Call::new(opening(service, options)?))
    }

    fn _minting(&self, count: usize) -> Call {
        Call::listing(minting::batch(Arc::clone(&self.0), count))
    }

    fn _filling(&self, count: &Bound<'_, PyAny>) -> PyResult<Call> {
        Ok(Call::new(self.filling(count)?))
    }

    fn _adding(&self, reply: &Bound<'_, PyAny>) -> PyResult<Call> {
        Ok(Call::new(self.adding(reply)?))
    }

    fn _closing(&self) -> Call {
        Call::new(self.shutdown())
    }
}

impl Pool {
    fn filling(&self, count: &Bound<'_, PyAny>) -> PyResult<impl Operation<u64> + use<>> {
        let (pool, count) = (Arc::clone(&self.0), arguments::natural("count", count)?);
        Ok(in_thread(move || pool.fill(count)))
    }

    fn adding(&self, reply: &Bound<'_, PyAny>) -> PyResult<impl Operation<u64> + use<>> {
        let (pool, reply) = (Arc::clone(&self.0), json(reply)?);
        Ok(in_thread(move || pool.add(&reply)))
    }

    fn shutdown(&self) -> impl Operation<()> + use<> {
        let pool = Arc::clone(&self.0);
        in_thread(move || {
            pool.close();
            Ok(())
        })
    }
}

impl Minter for Pool {
    const NEXT_DOC: &'static CStr = c"next($self)\n--\n\n\
        Return an ID. It waits for the service only if none is left, and raises `PoolEmpty` if it can't get one.";

    #[inline]
    fn source(&self) -> &impl Source {
        &*self.0
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        without_gil(|| self.0.close());
    }
}

fn opening(
    service: Option<&Bound<'_, PyAny>>,
    options: Option<&Bound<'_, PyDict>>,
) -> PyResult<impl Operation<Pool> + use<>> {
    let mut builder = snowmint::pool::Pool::builder();
    for url in service.map(urls).transpose()?.unwrap_or_default() {
        builder = builder.service(url);
    }
    for (name, value) in options.into_iter().flatten() {
        builder = with_option(builder, &name.to_string(), &value)?;
    }
    // Wrapped by the caller's thread, since dropping the wrapper involves Python.
    let mut open = in_thread(move || builder.open());
    Ok(move || Ok(open()?.map(|pool| Pool(Arc::new(pool)))))
}

fn urls(service: &Bound<'_, PyAny>) -> PyResult<Vec<String>> {
    if service.is_instance_of::<PyString>() {
        return Ok(vec![arguments::text("service", service)?]);
    }
    service.extract().map_err(|_| wrong_type("service", "a URL or a list of URLs", service))
}

fn with_option(builder: PoolBuilder, name: &str, value: &Bound<'_, PyAny>) -> PyResult<PoolBuilder> {
    Ok(match name {
        "path" | "token" | "size" | "timeout" if value.is_none() => builder,
        "path" => {
            builder.path(value.extract::<PathBuf>().map_err(|_| wrong_type(name, "a str or a path", value))?)
        }
        "token" => builder.token(arguments::text(name, value)?),
        "size" => builder.size(arguments::natural(name, value)?),
        "timeout" => builder.timeout(arguments::duration(name, value)?),
        _ => {
            let known = "service, path, token, size, timeout";
            return Err(invalid_config(format!("{name:?} is not a setting of a pool. They are: {known}.")));
        }
    })
}

fn json(reply: &Bound<'_, PyAny>) -> PyResult<String> {
    let py = reply.py();
    if reply.is_instance_of::<PyString>() {
        arguments::text("reply", reply)
    } else if let Ok(bytes) = reply.cast::<PyBytes>() {
        String::from_utf8(bytes.as_bytes().to_vec()).map_err(|_| invalid_config("reply is not UTF-8".into()))
    } else if reply.cast::<PyMapping>().is_ok() {
        py.import("json")?.call_method1("dumps", (py.get_type::<PyDict>().call1((reply,))?,))?.extract()
    } else {
        Err(wrong_type("reply", "JSON text or a dict", reply))
    }
}

impl Source for snowmint::pool::Pool {
    #[inline]
    fn try_take(&self) -> snowmint::Result<Option<i64>> {
        Ok(self.try_next()?.map(Id::get))
    }

    fn take(&self, wait: &mut Wait, _max: usize, into: &mut Vec<i64>) -> snowmint::Result<Polled<()>> {
        Ok(self.poll(wait)?.map(|id| into.push(id.get())))
    }
}
