//! Generators, and the process-wide one.

use std::time::Duration;

use snowmint::{Generator, Timestamp};

use crate::layout::{Fields, Span};
use crate::{Budget, Given, Result, Step, events, packed, settings};

#[derive(uniffi::Object)]
pub struct CoreGenerator(Generator);

#[derive(uniffi::Record)]
pub struct Report {
    state: String,
    workers: Vec<u64>,
    reserved_until_ms: Option<i64>,
    lag: Duration,
    layout_ends_at_ms: Option<i64>,
    issued: u64,
    sequence_waits: u64,
    clock_regressions: u64,
    failed_renewals: u64,
    restores_seen: u64,
}

#[uniffi::export]
impl CoreGenerator {
    #[uniffi::constructor]
    fn new(given: Given) -> Result<Self> {
        Ok(Self(settings(given)?.open()?))
    }

    fn next(&self) -> Result<i64> {
        Ok(self.0.next()?.get())
    }

    fn try_next(&self) -> Result<Option<i64>> {
        Ok(self.0.try_next()?.map(i64::from))
    }

    fn poll(&self, budget: &Budget) -> Result<Step> {
        budget.step(|wait| self.0.poll(wait, 1), |run| run.first().get())
    }

    fn next_batch(&self, count: i64) -> Result<Vec<u8>> {
        Ok(packed(self.0.next_batch(Generator::check_batch(count.into())?)?))
    }

    fn decode(&self, id: &str) -> Result<Fields> {
        Fields::of(self.0.layout()?, id)
    }

    fn bounds(&self, from_ms: i64, to_ms: i64) -> Result<Span> {
        Span::of(self.0.layout()?, from_ms, to_ms)
    }

    fn status(&self) -> Report {
        let status = self.0.status();
        Report {
            state: status.state.name().to_owned(),
            workers: status.workers,
            reserved_until_ms: status.reserved_until.map(Timestamp::unix_ms),
            lag: status.lag,
            layout_ends_at_ms: status.layout_ends_at.map(Timestamp::unix_ms),
            issued: status.issued,
            sequence_waits: status.sequence_waits,
            clock_regressions: status.clock_regressions,
            failed_renewals: status.failed_renewals,
            restores_seen: status.restores_seen,
        }
    }

    fn metrics(&self) -> String {
        self.0.metrics()
    }

    fn close(&self) {
        // A failed release is harmless, and the core has reported it.
        let _ = self.0.close();
    }
}

#[uniffi::export]
fn shared_next() -> Result<i64> {
    events::listen();
    Ok(snowmint::next()?.get())
}

#[uniffi::export]
fn shared_poll(budget: &Budget) -> Result<Step> {
    events::listen();
    budget.step(|wait| snowmint::with_global(|ids| ids.poll(wait, 1)), |run| run.first().get())
}

#[uniffi::export]
fn shared_configure(given: Given) -> Result<()> {
    Ok(snowmint::configure(settings(given)?)?)
}

#[uniffi::export]
fn shared_close() {
    let _ = snowmint::close();
}
