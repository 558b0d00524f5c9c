//! The Rust half of the Swift package. It converts types and errors; `Sources/Snowmint` is what users see.

mod counter;
mod events;
mod generator;
mod layout;
mod pool;
mod registry;
mod uid;

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use snowmint::{ErrorKind, Polled, Settings, Wait};

uniffi::setup_scaffolding!("SnowmintCore");

type Result<T> = std::result::Result<T, Failure>;

/// Settings as text, by their `snake_case` names.
type Given = HashMap<String, String>;

#[derive(Debug, uniffi::Error)]
pub enum Failure {
    Core { kind: String, detail: String, retry_after: Option<Duration> },
}

impl From<snowmint::Error> for Failure {
    fn from(error: snowmint::Error) -> Self {
        let (kind, detail) = (error.kind().name().to_owned(), error.message().to_owned());
        Self::Core { kind, detail, retry_after: error.retry_after() }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self::Core { kind, detail, .. } = self;
        write!(f, "{kind}: {detail}")
    }
}

/// Lets the tests check that Swift has a case for each.
#[uniffi::export]
fn error_kinds() -> Vec<String> {
    ErrorKind::ALL.iter().map(|kind| kind.name().to_owned()).collect()
}

/// One async call's waiting budget.
#[derive(Default, uniffi::Object)]
pub struct Budget(Mutex<Wait>);

#[derive(uniffi::Enum)]
pub enum Step {
    Ready { id: i64 },
    Sleep { seconds: Duration },
}

#[uniffi::export]
impl Budget {
    #[uniffi::constructor]
    fn new() -> Self {
        Self::default()
    }
}

impl Budget {
    fn step<T>(
        &self,
        poll: impl FnOnce(&mut Wait) -> snowmint::Result<Polled<T>>,
        id_of: impl FnOnce(T) -> i64,
    ) -> Result<Step> {
        Ok(match poll(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))? {
            Polled::Ready(value) => Step::Ready { id: id_of(value) },
            Polled::RetryAfter(seconds) => Step::Sleep { seconds },
        })
    }
}

fn settings(given: Given) -> Result<Settings> {
    events::listen();
    let mut settings = Settings::new();
    for (name, value) in given {
        settings.set(&name, value)?;
    }
    Ok(settings)
}

/// Swift counts with a signed type.
fn unsigned(name: &str, value: i64) -> Result<u64> {
    let refusal = || {
        snowmint::Error::new(ErrorKind::InvalidConfig, format!("`{name}` is {value}, and can't be negative."))
    };
    Ok(u64::try_from(value).map_err(|_| refusal())?)
}

/// Bytes cross in one copy, where uniffi would convert a list number by number.
fn packed(ids: Vec<impl Into<u64>>) -> Vec<u8> {
    ids.into_iter().flat_map(|id| id.into().to_ne_bytes()).collect()
}
