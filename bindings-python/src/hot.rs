//! The hot calls, written against Python's C interface. pyo3's wrapper would cost more than minting does.
//!
//! They handle only an ID that is ready. Waiting, errors and panics are left to an ordinary method, which they call.

use std::ffi::{CStr, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use pyo3::prelude::*;
use pyo3::pyclass::boolean_struct::True;
use pyo3::types::PyList;
use pyo3::{PyClass, ffi};
use snowmint::Id;

use crate::minting::Source;

/// The interpreter has a shortcut to functions of this convention, and none to those without arguments. It is
/// in the stable ABI from 3.10, and 3.9 has it too.
const METH_FASTCALL: c_int = 0x80;
type FastCall =
    unsafe extern "C" fn(*mut ffi::PyObject, *const *mut ffi::PyObject, isize) -> *mut ffi::PyObject;

/// A class with a hot `next()`. Its `__next__` must do the same, and wait where it has to.
pub(crate) trait Minter: PyClass<Frozen = True> + Sync {
    /// The docstring of `next()`, after its signature.
    const NEXT_DOC: &'static CStr;

    fn source(&self) -> &impl Source;
}

pub(crate) fn add_next_method<T: Minter>(py: Python<'_>) -> PyResult<()> {
    let class = py.get_type::<T>();
    let definition = define_next(next_method::<T>, ffi::METH_NOARGS, T::NEXT_DOC);
    // SAFETY: the definition lives for ever, and Python calls the method only on instances of `class`.
    let method =
        unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyDescr_NewMethod(class.as_type_ptr(), definition)) };
    class.setattr("next", method?)
}

pub(crate) fn add_next_function(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let doc = c"next()\n--\n\nReturn a new ID from the process-wide generator, which opens on first use.\n\n\
        Its settings come from `configure`, or else from the SNOWMINT_* environment variables.";
    // SAFETY: Python casts the pointer back to this signature, which is the one that the flag names.
    let body = unsafe { std::mem::transmute::<FastCall, ffi::PyCFunction>(next_function) };
    let definition = define_next(body, METH_FASTCALL, doc);
    // SAFETY: the definition lives for ever, and `module` is a live object.
    let function = unsafe {
        Bound::from_owned_ptr_or_err(module.py(), ffi::PyCFunction_New(definition, module.as_ptr()))
    };
    module.add("next", function?)
}

fn define_next(body: ffi::PyCFunction, flags: c_int, doc: &'static CStr) -> *mut ffi::PyMethodDef {
    Box::leak(Box::new(ffi::PyMethodDef {
        ml_name: c"next".as_ptr(),
        ml_meth: ffi::PyMethodDefPointer { PyCFunction: body },
        ml_flags: flags,
        ml_doc: doc.as_ptr(),
    }))
}

unsafe extern "C" fn next_method<T: Minter>(
    this: *mut ffi::PyObject,
    _: *mut ffi::PyObject,
) -> *mut ffi::PyObject {
    // SAFETY: Python calls this on an attached thread, with a live instance of `T`.
    unsafe {
        let instance = Borrowed::from_ptr(Python::assume_attached(), this).cast_unchecked::<T>();
        match ready(|| instance.get().source().try_take()) {
            Some(number) => ffi::PyLong_FromLongLong(number),
            None => ffi::PyIter_Next(this),
        }
    }
}

unsafe extern "C" fn next_function(
    module: *mut ffi::PyObject,
    _: *const *mut ffi::PyObject,
    argument_count: isize,
) -> *mut ffi::PyObject {
    if argument_count != 0 {
        // SAFETY: Python calls this on an attached thread, and the message is a C string.
        unsafe { ffi::PyErr_SetString(ffi::PyExc_TypeError, c"snowmint.next() takes no arguments".as_ptr()) };
        return ptr::null_mut();
    }
    match ready(|| Ok(snowmint::try_next()?.map(Id::get))) {
        // SAFETY: Python calls this on an attached thread.
        Some(id) => unsafe { ffi::PyLong_FromLongLong(id) },
        // SAFETY: likewise, and `module` is live. A null format means no arguments.
        None => unsafe { ffi::PyObject_CallMethod(module, c"wait_for_next".as_ptr(), ptr::null()) },
    }
}

#[inline(always)]
fn ready(try_take: impl FnOnce() -> snowmint::Result<Option<i64>>) -> Option<i64> {
    catch_unwind(AssertUnwindSafe(try_take)).ok()?.ok()?
}

/// A batch as a list.
pub(crate) fn list<'py>(py: Python<'py>, numbers: &[i64]) -> PyResult<Bound<'py, PyList>> {
    // SAFETY: each index is inside the new list, which takes over each int. A list may be dropped half filled.
    unsafe {
        let list = Bound::from_owned_ptr_or_err(py, ffi::PyList_New(numbers.len().cast_signed()))?;
        for (index, number) in numbers.iter().enumerate() {
            let integer = ffi::PyLong_FromLongLong(*number);
            if integer.is_null() {
                return Err(PyErr::fetch(py));
            }
            ffi::PyList_SetItem(list.as_ptr(), index.cast_signed(), integer);
        }
        Ok(list.cast_into_unchecked())
    }
}
