//! Calls that can wait. Each is written once, as an [`Operation`], and is then driven either by [`wait_for`] or,
//! wrapped in a [`Call`], by a coroutine.

use std::sync::mpsc::{self, TryRecvError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{panic, thread};

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyList;
use snowmint::{Error, ErrorKind, Polled, Wait};

use crate::errors::OrRaise;
use crate::events::flush_events;

/// How long a wait may go without looking for Ctrl-C.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(20);

/// The most numbers that one step handles, which keeps it to a millisecond or two.
pub(crate) const STEP: usize = 1 << 16;

/// Gives a result, or says when to ask again. It never blocks, and never touches Python.
pub(crate) trait Operation<T>: FnMut() -> snowmint::Result<Polled<T>> + Send + 'static {}

impl<T, F: FnMut() -> snowmint::Result<Polled<T>> + Send + 'static> Operation<T> for F {}

/// Runs an operation to its end. Other threads and signal handlers run meanwhile.
pub(crate) fn wait_for<T: Send>(py: Python<'_>, mut operation: impl Operation<T>) -> PyResult<T> {
    // The first try keeps the GIL, since getting it back from a busy thread takes milliseconds.
    let mut polled = operation();
    loop {
        flush_events(py)?;
        match polled.or_raise()? {
            Polled::Ready(value) => return Ok(value),
            Polled::RetryAfter(delay) => {
                py.check_signals()?;
                polled = py.detach(|| poll_for_a_while(&mut operation, delay));
            }
        }
    }
}

fn poll_for_a_while<T>(
    operation: &mut impl Operation<T>,
    mut delay: Duration,
) -> snowmint::Result<Polled<T>> {
    let started = Instant::now();
    loop {
        thread::park_timeout(delay.min(SIGNAL_INTERVAL));
        match operation()? {
            Polled::RetryAfter(next) if started.elapsed() < SIGNAL_INTERVAL => delay = next,
            polled => return Ok(polled),
        }
    }
}

/// Makes an operation of blocking work, by giving it a thread. If the caller gives up, the work still finishes.
pub(crate) fn in_thread<T: Send + 'static>(
    work: impl FnOnce() -> snowmint::Result<T> + Send + 'static,
) -> impl Operation<T> {
    let (sender, receiver) = mpsc::channel();
    let mut unstarted = Some((work, sender));
    let mut running = None;
    let mut delay = Duration::from_micros(500);
    move || {
        if let Some((work, sender)) = unstarted.take() {
            let caller = thread::current();
            let spawned = thread::Builder::new().name("snowmint-call".into()).spawn(move || {
                if sender.send(work()).is_ok() {
                    caller.unpark();
                }
            });
            running = Some(spawned.map_err(|cause| {
                Error::new(ErrorKind::RegistryUnavailable, format!("can't start a thread: {cause}"))
                    .with_retry_after(Duration::from_secs(1))
            })?);
        }
        let received = receiver.try_recv();
        if matches!(received, Err(TryRecvError::Empty)) {
            delay = (delay * 2).min(SIGNAL_INTERVAL);
            return Ok(Polled::RetryAfter(delay));
        }
        if let Some(Err(payload)) = running.take().map(thread::JoinHandle::join) {
            panic::resume_unwind(payload);
        }
        received.expect("a finished operation is not polled again").map(Polled::Ready)
    }
}

/// Polls something that opens lazily, and wraps it once it is open.
pub(crate) fn opening<T: Send + Sync + 'static, Class: 'static>(
    unopened: T,
    poll_open: fn(&T, &mut Wait) -> snowmint::Result<Polled<()>>,
    wrap: fn(Arc<T>) -> Class,
) -> impl Operation<Class> {
    let mut opener = Opener(Some(Arc::new(unopened)));
    let mut wait = Wait::default();
    move || {
        let inner = opener.take();
        match poll_open(&inner, &mut wait)? {
            Polled::Ready(()) => Ok(Polled::Ready(wrap(inner))),
            Polled::RetryAfter(delay) => {
                opener.0 = Some(inner);
                Ok(Polled::RetryAfter(delay))
            }
        }
    }
}

/// Holds something that is half open. Dropping that waits for the registry, which Ctrl-C and a cancelled task
/// must not, so it is dropped on a thread.
struct Opener<T: Send + Sync + 'static>(Option<Arc<T>>);

impl<T: Send + Sync> Opener<T> {
    fn take(&mut self) -> Arc<T> {
        self.0.take().expect("a finished operation is not polled again")
    }
}

impl<T: Send + Sync> Drop for Opener<T> {
    fn drop(&mut self) {
        if let Some(abandoned) = self.0.take() {
            // If no thread can start, it is dropped here.
            let _ = thread::Builder::new().name("snowmint-call".into()).spawn(|| drop(abandoned));
        }
    }
}

/// Runs a destructor's blocking work without holding up other threads.
pub(crate) fn without_gil(work: impl Fn() + Sync) {
    if Python::try_attach(|py| py.detach(&work)).is_none() {
        work();
    }
}

/// Seconds to sleep, or else the result.
type Progress = (Option<f64>, Py<PyAny>);
type Step = dyn FnMut(Python<'_>) -> PyResult<Progress> + Send;

/// An operation that a coroutine drives.
#[pyclass(module = "snowmint._native", generic)]
pub(crate) struct Call(Mutex<Box<Step>>);

impl Call {
    pub(crate) fn new<T: for<'py> IntoPyObject<'py>>(mut operation: impl Operation<T>) -> Self {
        Self(Mutex::new(Box::new(move |py| {
            Ok(match poll_and_log(py, &mut operation)? {
                Polled::Ready(value) => (None, value.into_py_any(py)?),
                Polled::RetryAfter(delay) => (Some(delay.as_secs_f64()), py.None()),
            })
        })))
    }

    /// For a batch. It builds the list in steps, since making millions of ints would hold up the event loop.
    pub(crate) fn listing(mut operation: impl Operation<Vec<i64>>) -> Self {
        let mut unlisted: Option<(std::vec::IntoIter<i64>, Py<PyList>)> = None;
        Self(Mutex::new(Box::new(move |py| {
            let (numbers, list) = match &mut unlisted {
                Some(begun) => begun,
                None => match poll_and_log(py, &mut operation)? {
                    Polled::Ready(numbers) => {
                        unlisted.insert((numbers.into_iter(), PyList::empty(py).unbind()))
                    }
                    Polled::RetryAfter(delay) => return Ok((Some(delay.as_secs_f64()), py.None())),
                },
            };
            numbers.take(STEP).try_for_each(|number| list.bind(py).append(number))?;
            Ok(if numbers.len() == 0 {
                (None, list.clone_ref(py).into_any())
            } else {
                (Some(0.0), py.None())
            })
        })))
    }
}

fn poll_and_log<T>(py: Python<'_>, operation: &mut impl Operation<T>) -> PyResult<Polled<T>> {
    let polled = operation();
    flush_events(py)?;
    polled.or_raise()
}

#[pymethods]
impl Call {
    /// Return `(None, result)`, or `(seconds to sleep before the next call, None)`.
    fn advance(&mut self, py: Python<'_>) -> PyResult<Progress> {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)(py)
    }
}
