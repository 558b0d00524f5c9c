//! The core's results as the dataclasses of `snowmint._reports`.

use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDateTime, PyDelta, PyRange, PyTzInfo};
use snowmint::uid::DecodedUid;
use snowmint::{Bounds, Decoded, Namespace, Status, Timestamp};

/// A value of the core's that becomes a Python object when it is returned.
pub(crate) struct Report<T>(pub(crate) T);

macro_rules! reports {
    ($($class:ident($py:ident, $value:ident) => $fields:expr;)*) => {$(
        impl<'py> IntoPyObject<'py> for Report<$class> {
            type Target = PyAny;
            type Output = Bound<'py, PyAny>;
            type Error = PyErr;

            fn into_pyobject(self, $py: Python<'py>) -> PyResult<Self::Output> {
                static CLASS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
                let $value = self.0;
                construct($py, &CLASS, stringify!($class), $fields)
            }
        }
    )*};
}

reports! {
    Decoded(py, parts) => (parts.id, datetime(py, parts.created_at)?, parts.worker, parts.sequence);
    DecodedUid(py, parts) => (parts.kind.name(), parts.id, optional_datetime(py, parts.created_at)?);
    Bounds(py, bounds) => (bounds.min, bounds.max);
    Status(py, status) => (
        status.state.name(),
        status.workers,
        optional_datetime(py, status.reserved_until)?,
        status.lag,
        optional_datetime(py, status.layout_ends_at)?,
        status.issued,
        status.sequence_waits,
        status.clock_regressions,
        status.failed_renewals,
        status.restores_seen,
    );
    Namespace(py, namespace) => (
        namespace.name,
        namespace.identity,
        namespace.layout.to_string(),
        datetime(py, namespace.layout.epoch())?,
        namespace.layout.tick(),
        py.get_type::<PyRange>().call1((*namespace.workers.start(), *namespace.workers.end() + 1))?,
        namespace.max_window,
        namespace.max_clock_skew,
        namespace.reclaim.name(),
        namespace.above.map(snowmint::Id::get),
    );
}

fn construct<'py>(
    py: Python<'py>,
    class: &PyOnceLock<Py<PyAny>>,
    name: &str,
    fields: impl PyCallArgs<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    class.import(py, "snowmint._reports", name)?.call1(fields)
}

pub(crate) fn unix_epoch(py: Python<'_>) -> PyResult<&Bound<'_, PyDateTime>> {
    static EPOCH: PyOnceLock<Py<PyDateTime>> = PyOnceLock::new();
    let make = || PyDateTime::new(py, 1970, 1, 1, 0, 0, 0, 0, Some(&*PyTzInfo::utc(py)?)).map(Bound::unbind);
    Ok(EPOCH.get_or_try_init(py, make)?.bind(py))
}

/// Adds whole numbers to the epoch, since a float of seconds would round.
fn datetime(py: Python<'_>, time: Timestamp) -> PyResult<Bound<'_, PyAny>> {
    const DAY_MS: i64 = 86_400_000;
    let (days, ms) = (time.unix_ms().div_euclid(DAY_MS) as i32, time.unix_ms().rem_euclid(DAY_MS) as i32);
    unix_epoch(py)?.add(PyDelta::new(py, days, ms / 1000, ms % 1000 * 1000, false)?)
}

fn optional_datetime(py: Python<'_>, time: Option<Timestamp>) -> PyResult<Option<Bound<'_, PyAny>>> {
    time.map(|time| datetime(py, time)).transpose()
}
