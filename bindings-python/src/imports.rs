//! The Python objects that calls use, looked up while the module is imported.
//!
//! A lookup on first use holds a lock while it waits for the GIL. If the thread that has the GIL forks just then,
//! the child finds it locked for good.

use std::time::Duration;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDate, PyDateTime, PyMapping, PyString, PyType, PyTzInfo};

pub(crate) struct Imports {
    pub(crate) reports: Py<PyModule>,
    pub(crate) unix_epoch: Py<PyDateTime>,
    pub(crate) uuid_class: Py<PyType>,
    /// The names of a UUID's two slots.
    pub(crate) uuid_slots: [Py<PyString>; 2],
    pub(crate) unknown_safety: Py<PyAny>,
}

#[inline]
pub(crate) fn get(py: Python<'_>) -> PyResult<&'static Imports> {
    static IMPORTS: PyOnceLock<Imports> = PyOnceLock::new();
    IMPORTS.get_or_try_init(py, || load(py))
}

fn load(py: Python<'_>) -> PyResult<Imports> {
    // These make pyo3 do its own lookups.
    py.get_type::<PyDate>();
    py.get_type::<PyMapping>();
    Duration::ZERO.into_pyobject(py)?.extract::<Duration>()?;

    let uuid = py.import("uuid")?;
    Ok(Imports {
        reports: py.import("snowmint._reports")?.unbind(),
        unix_epoch: PyDateTime::new(py, 1970, 1, 1, 0, 0, 0, 0, Some(&*PyTzInfo::utc(py)?))?.unbind(),
        uuid_class: uuid.getattr("UUID")?.cast_into()?.unbind(),
        uuid_slots: ["int", "is_safe"].map(|name| PyString::intern(py, name).unbind()),
        unknown_safety: uuid.getattr("SafeUUID")?.getattr("unknown")?.unbind(),
    })
}
