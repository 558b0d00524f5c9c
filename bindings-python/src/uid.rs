//! IDs that need no registry.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyString, PyType};
use pyo3::{ffi, intern};
use snowmint::uid;

/// Return a ULID: 26 characters, which strictly increase within this process.
#[pyfunction]
pub(crate) fn ulid(py: Python<'_>) -> Bound<'_, PyString> {
    PyString::new(py, &uid::ulid().encode())
}

/// Return a KSUID: 27 characters, which sort by the second.
#[pyfunction]
pub(crate) fn ksuid(py: Python<'_>) -> Bound<'_, PyString> {
    PyString::new(py, &uid::ksuid().encode())
}

/// Return a version 7 UUID. They strictly increase within this process.
#[pyfunction]
pub(crate) fn uuid7(py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
    python_uuid(py, uid::uuid7().as_u128())
}

/// Return a random UUID.
#[pyfunction]
pub(crate) fn uuid4(py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
    python_uuid(py, uid::uuid4().as_u128())
}

/// Return 128 random bits as URL-safe text, for links that must not be guessable.
#[pyfunction]
pub(crate) fn token() -> String {
    uid::token()
}

pub(crate) fn is_uuid(value: &Bound<'_, PyAny>) -> PyResult<bool> {
    value.is_instance(uuid_class(value.py())?)
}

fn uuid_class(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    CLASS.import(py, "uuid", "UUID")
}

/// Fills in a `uuid.UUID` as unpickling does. Its `__init__` costs several times as much as all the rest.
fn python_uuid(py: Python<'_>, bits: u128) -> PyResult<Bound<'_, PyAny>> {
    static UNKNOWN: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let unknown = UNKNOWN.get_or_try_init(py, || {
        py.import("uuid")?.getattr("SafeUUID")?.getattr("unknown").map(Bound::unbind)
    })?;
    let class = uuid_class(py)?.as_type_ptr();
    // SAFETY: `class` is a live class written in Python, for which this is all that `object.__new__` does.
    let uuid = unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyType_GenericAlloc(class, 0)) }?;
    let integer = bits.into_pyobject(py)?;
    for (slot, value) in [(intern!(py, "int"), integer.as_any()), (intern!(py, "is_safe"), unknown.bind(py))]
    {
        // SAFETY: the three objects are live. This is `object.__setattr__`, which skips the class's refusal.
        if unsafe { ffi::PyObject_GenericSetAttr(uuid.as_ptr(), slot.as_ptr(), value.as_ptr()) } != 0 {
            return Err(PyErr::fetch(py));
        }
    }
    Ok(uuid)
}
