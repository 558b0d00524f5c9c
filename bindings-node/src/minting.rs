//! The polling that the async calls are built on.

use napi::bindgen_prelude::{External, ToNapiValue};
use napi::{Env, Result, Unknown};
use napi_derive::napi;
use snowmint::{Generator, Polled, Wait};

use crate::convert::{Ascii, milliseconds, throwing};
use crate::decimal::Joined;
use crate::slots;
use crate::source::Source;

#[napi]
pub const MAX_BATCH: u32 = Generator::MAX_BATCH as u32;

/// The most IDs that one call mints. They become slices of one string, which lives as long as any of them. An
/// async batch also yields to the event loop after so many.
#[napi]
pub const IDS_PER_CALL: u32 = 1024;

/// One call's budget for waiting.
#[napi(catch_unwind)]
pub fn new_wait() -> External<Wait> {
    External::new(Wait::default())
}

/// Up to `max` joined numbers, or the milliseconds to sleep before polling again.
#[napi(catch_unwind)]
pub fn poll<'env>(env: &'env Env, slot: i32, wait: &mut External<Wait>, max: u32) -> Result<Unknown<'env>> {
    match throwing(env, || slots::with(slot, |source| source.poll(wait, max as usize)))? {
        Polled::Ready(numbers) => Ascii(Joined::default().write(&numbers)).into_unknown(env),
        Polled::RetryAfter(delay) => milliseconds(delay).into_unknown(env),
    }
}

/// Refuses a batch that would cross a counter's end, before any of its calls takes numbers.
#[napi(catch_unwind)]
pub fn check_room(env: &Env, slot: i32, count: u32) -> Result<()> {
    throwing(env, || match slots::get(slot)? {
        Source::Counter(counter) => counter.check_room(count as usize),
        _ => Ok(()),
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
