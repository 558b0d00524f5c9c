//! Snowmint for Python: the module `snowmint._native`, which the package `snowmint` re-exports.

mod arguments;
mod counter;
mod errors;
mod events;
mod generator;
mod hot;
mod imports;
mod layout;
mod minting;
mod pool;
mod process_wide;
mod registry;
mod reports;
mod uid;
mod waiting;

use pyo3::prelude::*;

/// The compiled part of Snowmint. It is private: import `snowmint` instead.
#[pymodule(name = "_native", gil_used = false)]
mod native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        counter::Counter,
        events::{flush_events, pause_events, resume_events},
        generator::Generator,
        layout::{bounds, decode},
        pool::Pool,
        process_wide::{
            close, close_all, closing, configure, configuring, metrics, minting, next_batch, status,
            try_next, wait_for_next,
        },
        registry::{create_counter, create_namespace, creating_counter, creating_namespace},
        uid::{ksuid, token, ulid, uuid4, uuid7},
        waiting::Call,
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        extern "C" fn release_workers() {
            snowmint::close_all();
        }

        let py = module.py();
        crate::imports::get(py)?;
        crate::hot::add_next_method::<Generator>(py)?;
        crate::hot::add_next_method::<Counter>(py)?;
        crate::hot::add_next_method::<Pool>(py)?;
        crate::hot::add_next_function(module)?;
        snowmint::on_event(crate::events::post);
        // After a KeyboardInterrupt, Python ends by a signal, which skips the core's own exit handler. If
        // Python's table of handlers is full, that one still covers every other exit.
        // SAFETY: the function runs after finalisation, and calls nothing of Python's.
        unsafe { pyo3::ffi::Py_AtExit(Some(release_workers)) };
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
