//! Unique, roughly time-ordered 64-bit IDs.

#![warn(missing_docs)]

mod error;
mod fork;
pub mod plan;
#[cfg(feature = "pool")]
pub mod pool;
pub mod store;
pub mod uid;

pub use error::{Error, ErrorKind, Result};

/// Locks through poison: a panic in a user's clock or store must not take every later call with it.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
