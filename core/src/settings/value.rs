//! The types that a setting can be given as.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::{Error, Id, Layout, Reclaim, Result, Timestamp};

/// A setting's value: text, an integer, a `bool`, a `Duration`, a path, a time, an [`Id`] or a [`Layout`].
#[derive(Clone)]
pub struct SettingValue {
    text: OsString,
    pub(super) layout: Option<Layout>,
}

impl SettingValue {
    pub(super) fn new(text: impl Into<OsString>) -> Self {
        Self { text: text.into(), layout: None }
    }

    /// Parses the value. An error names `source`, which is where the value came from.
    pub(crate) fn parse<T>(&self, source: &str, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        let text = self.text.to_str().ok_or_else(|| Error::config("it is not valid UTF-8."));
        let parsed = text.and_then(|text| parse(text.trim()));
        parsed.map_err(|error| Error::config(format!("{source} is invalid: {}", error.message())))
    }
}

impl fmt::Debug for SettingValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

macro_rules! from {
    ($value:ident => $text:expr; $($type:ty),*) => {$(
        impl From<$type> for SettingValue {
            fn from($value: $type) -> Self {
                Self::new($text)
            }
        }
    )*};
}

from!(text => text; &str, String, &String, &Path, PathBuf, &PathBuf);
from!(value => value.to_string(); bool, u16, i32, u32, i64, u64, usize, Id, Timestamp);
from!(time => Timestamp::from(time).to_string(); SystemTime);
from!(reclaim => reclaim.name(); Reclaim);
from!(duration => match duration.subsec_nanos() {
    0 => format!("{}s", duration.as_secs()),
    nanos => format!("{}.{nanos:09}s", duration.as_secs()),
}; Duration);

impl From<Layout> for SettingValue {
    fn from(layout: Layout) -> Self {
        Self { text: layout.to_string().into(), layout: Some(layout) }
    }
}
