//! Stores that a fleet shares over a network.

use std::sync::Arc;
use std::time::Duration;

use super::Store;
use crate::{Error, Result};

/// A checked URL of a network store. Its `Debug` shows no secret.
#[derive(Clone, Debug)]
pub(crate) enum NetworkAddress {}

impl NetworkAddress {
    /// Checks a URL, of any scheme but `file`, without any I/O.
    pub(crate) fn parse(_url: &str) -> Result<Self> {
        Err(Error::config("this build has no network stores"))
    }

    /// A store that connects on first use, and gives each operation `timeout`.
    pub(crate) fn open(&self, _timeout: Duration) -> Result<Arc<dyn Store>> {
        match *self {}
    }
}
