//! The core's results as the dataclasses of `snowmint._reports`.

use pyo3::prelude::*;
use pyo3::types::{PyDelta, PyRange};
use snowmint::uid::DecodedUid;
use snowmint::{Bounds, Decoded, Namespace, Status, Timestamp};

use crate::imports;

/// A value of the core's that becomes a Python object when it is returned.
pub(crate) struct Report<T>(pub(crate) T);

macro_rules! reports {
    ($($class:ident($py:ident, $value:ident) => $fields:expr;)*) => {$(
        impl<'py> IntoPyObject<'py> for Report<$class> {
            type Target = PyAny;
            type Output = Bound<'py, PyAny>;
            type Error = PyErr;

            fn into_pyobject(self, $py: Python<'py>) -> PyResult<Self::Output> {
                let $value = self.0;
                let class = imports::get($py)?.reports.bind($py).getattr(stringify!($class))?;
                class.call1($fields)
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

/// Adds whole numbers to the epoch, since a float of seconds would round.
fn datetime(py: Python<'_>, time: Timestamp) -> PyResult<Bound<'_, PyAny>> {
    const DAY_MS: i64 = 86_400_000;
    let (days, ms) = (time.unix_ms().div_euclid(DAY_MS) as i32, time.unix_ms().rem_euclid(DAY_MS) as i32);
    imports::get(py)?.unix_epoch.bind(py).add(PyDelta::new(py, days, ms / 1000, ms % 1000 * 1000, false)?)
}

fn optional_datetime(py: Python<'_>, time: Option<Timestamp>) -> PyResult<Option<Bound<'_, PyAny>>> {
    time.map(|time| datetime(py, time)).transpose()
}
