//! Reading IDs and times by a layout.

use snowmint::{Error, ErrorKind, Id, Layout, Timestamp};

use crate::{Given, Result, settings};

#[derive(uniffi::Record)]
pub struct Fields {
    id: u64,
    created_at_ms: i64,
    worker: u64,
    sequence: u64,
}

#[derive(uniffi::Record)]
pub struct Span {
    min: i64,
    max: i64,
}

impl Fields {
    pub(crate) fn of(layout: Layout, id: &str) -> Result<Self> {
        let decoded = layout.decode(snowmint::parse_id(id)?)?;
        let created_at_ms = decoded.created_at.unix_ms();
        Ok(Self { id: decoded.id, created_at_ms, worker: decoded.worker, sequence: decoded.sequence })
    }
}

impl Span {
    /// The part of the bounds that fits an `Int64`, which is all of it unless the layout has 64 bits.
    pub(crate) fn of(layout: Layout, from_ms: i64, to_ms: i64) -> Result<Self> {
        // `Date.distantPast` lies two days before the first `Timestamp`, and both lie before every epoch.
        const YEAR_1_MS: i64 = -62_135_596_800_000;
        let from = Timestamp::from_unix_ms(from_ms.max(YEAR_1_MS))?;
        let bounds = layout.bounds(from, Timestamp::from_unix_ms(to_ms)?)?;
        let min = i64::try_from(bounds.min).map_err(|_| {
            Error::new(ErrorKind::TimeOutOfRange, format!("from {from} on, no ID of {layout} fits an Int64."))
        })?;
        Ok(Self { min, max: i64::try_from(bounds.max).unwrap_or(i64::MAX) })
    }
}

#[uniffi::export]
fn decode_by_layout(id: &str, given: Given) -> Result<Fields> {
    Fields::of(settings(given)?.to_layout()?, id)
}

#[uniffi::export]
fn bounds_by_layout(from_ms: i64, to_ms: i64, given: Given) -> Result<Span> {
    Span::of(settings(given)?.to_layout()?, from_ms, to_ms)
}

#[uniffi::export]
fn parse_id(text: &str) -> Result<i64> {
    Ok(text.parse::<Id>()?.get())
}
