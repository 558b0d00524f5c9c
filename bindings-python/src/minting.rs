//! Taking numbers from a generator, a counter or a pool.

use std::sync::Arc;
use std::time::Duration;

use pyo3::prelude::*;
use snowmint::{Polled, Wait};

use crate::errors::OrRaise;
use crate::waiting::{Operation, STEP, wait_for};

/// Something that hands out numbers without blocking.
pub(crate) trait Source: Send + Sync + 'static {
    fn try_take(&self) -> snowmint::Result<Option<i64>>;

    /// Refuses a batch before it takes anything. It is all that an empty batch does.
    fn admit(&self, _count: usize) -> snowmint::Result<()> {
        Ok(())
    }

    /// Appends from 1 to `max` numbers, or says how long to sleep first.
    fn take(&self, wait: &mut Wait, max: usize, into: &mut Vec<i64>) -> snowmint::Result<Polled<()>>;
}

#[inline]
pub(crate) fn next(py: Python<'_>, source: &Arc<impl Source>) -> PyResult<i64> {
    match source.try_take().or_raise()? {
        Some(number) => Ok(number),
        None => wait_for_next(py, source),
    }
}

#[cold]
fn wait_for_next(py: Python<'_>, source: &Arc<impl Source>) -> PyResult<i64> {
    Ok(wait_for(py, batch(Arc::clone(source), 1))?[0])
}

pub(crate) fn batch(source: Arc<impl Source>, count: usize) -> impl Operation<Vec<i64>> {
    let mut wait = Wait::default();
    let mut taken = Vec::with_capacity(count);
    move || {
        if taken.is_empty() {
            source.admit(count)?;
        }
        let goal = count.min(taken.len() + STEP);
        while taken.len() < goal {
            if let Polled::RetryAfter(delay) = source.take(&mut wait, goal - taken.len(), &mut taken)? {
                return Ok(Polled::RetryAfter(delay));
            }
            // The budget bounds the wait for one number. A large batch may take as long as it needs.
            wait = Wait::default();
        }
        Ok(if goal == count {
            Polled::Ready(std::mem::take(&mut taken))
        } else {
            Polled::RetryAfter(Duration::ZERO)
        })
    }
}
