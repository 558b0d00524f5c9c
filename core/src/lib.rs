//! Unique, roughly time-ordered 64-bit IDs.
//!
//! A [`Generator`] mints only inside a piece of the ID space that a registry has durably granted it. A wrong
//! clock, a pause, a fork or an outage can cost waiting or timestamp accuracy, but never uniqueness.
//!
//! ```
//! let ids = snowmint::Generator::builder().registry("memory").open()?;
//! let id: snowmint::Id = ids.next()?;
//! assert!(i64::from(id) > 0);
//! # Ok::<(), snowmint::Error>(())
//! ```
//!
//! [`Settings`] lists what can be set, [`next`] is a process-wide generator, [`Layout`] decodes IDs, and
//! [`Registry`] looks after a namespace. [`Counter`] and [`uid`] are other kinds of ID.
//!
//! | feature | adds |
//! |---|---|
//! | `etcd`, `postgres`, `zookeeper`, `all-stores` | registries for a fleet |
//! | `pool` | IDs fetched from the HTTP service, for clients that hold no worker |

// Items marked `doc(hidden)` serve the command and the bindings, which pin this crate's exact version.
#![warn(missing_docs)]

mod as_text;
mod background;
mod clock;
mod counter;
mod disk;
mod error;
mod events;
mod fork;
mod generator;
mod id;
pub mod plan;
#[cfg(feature = "pool")]
pub mod pool;
mod registry;
mod settings;
#[cfg(test)]
mod simulation;
pub mod store;
mod thread;
mod time;
pub mod uid;
mod wait;
mod word;

use std::sync::{Mutex, MutexGuard, PoisonError, atomic};

pub use clock::{Clock, ManualClock};
pub use counter::Counter;
pub use error::{Error, ErrorKind, Result};
pub use events::on_event;
pub use generator::{
    Generator, Run, State, Status, close, close_all, configure, global, next, try_next, with_global,
};
pub use id::{Bounds, Decoded, Id, Layout, parse_id};
#[cfg(feature = "pool")]
pub use pool::Pool;
pub use registry::{
    CounterStatus, Fence, FenceReport, Holder, Namespace, Reclaim, Registry, RegistryStatus, WorkerState,
    WorkerStatus,
};
pub use settings::{SettingValue, Settings};
pub use time::{Timestamp, format_duration, parse_duration};
pub use tracing::Level;
pub use wait::{Polled, Wait};

/// Locks through poison: a panic in a user's clock or store must not take every later call with it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(doctest)]
#[doc = concat!(include_str!("../README.md"), include_str!("../../docs/rust.md"))]
struct Manual;
