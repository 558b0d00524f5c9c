//! Batches, and the polling that the async calls are built on.

use napi::bindgen_prelude::{Either, External};
use napi::{Env, Result};
use napi_derive::napi;
use snowmint::{Generator, Polled, Wait};

use crate::convert::{Ascii, milliseconds, throwing};
use crate::slots;

#[napi]
pub const MAX_BATCH: u32 = Generator::MAX_BATCH as u32;

/// A slice keeps its whole string alive, so this bounds the memory that one kept ID can hold on to.
const IDS_PER_STRING: usize = 128;

/// Numbers, each followed by a comma. JavaScript slices a string several times faster than Node-API makes one.
type Joined = Vec<Ascii<String>>;

fn join(numbers: &[u64]) -> Joined {
    let join_chunk = |chunk: &[u64]| {
        let (mut text, mut digits) = (String::with_capacity(chunk.len() * 20), itoa::Buffer::new());
        for &number in chunk {
            text.push_str(digits.format(number));
            text.push(',');
        }
        Ascii(text)
    };
    numbers.chunks(IDS_PER_STRING).map(join_chunk).collect()
}

#[napi(catch_unwind)]
pub fn next_batch(env: &Env, slot: i32, count: u32) -> Result<Joined> {
    throwing(env, || slots::with(slot, |source| Ok(join(&source.next_batch(count as usize)?))))
}

/// One call's budget for waiting.
#[napi(catch_unwind)]
pub fn new_wait() -> External<Wait> {
    External::new(Wait::default())
}

/// Up to `max` numbers, or the milliseconds to sleep before polling again.
#[napi(catch_unwind)]
pub fn poll(env: &Env, slot: i32, wait: &mut External<Wait>, max: u32) -> Result<Either<Joined, f64>> {
    Ok(match throwing(env, || slots::with(slot, |source| source.poll(wait, max as usize)))? {
        Polled::Ready(numbers) => Either::A(join(&numbers)),
        Polled::RetryAfter(delay) => Either::B(milliseconds(delay)),
    })
}

/// Null once the source is open, or the milliseconds to sleep before polling again.
#[napi(catch_unwind)]
pub fn poll_open(env: &Env, slot: i32, wait: &mut External<Wait>) -> Result<Option<f64>> {
    Ok(match throwing(env, || slots::with(slot, |source| source.poll_open(wait)))? {
        Polled::Ready(()) => None,
        Polled::RetryAfter(delay) => Some(milliseconds(delay)),
    })
}
