//! Counters. Their numbers never pass `i64::MAX`.

use snowmint::{Counter, Generator};

use crate::{Budget, Given, Result, Step, packed, settings};

#[derive(uniffi::Object)]
pub struct CoreCounter(Counter);

#[uniffi::export]
impl CoreCounter {
    #[uniffi::constructor]
    fn new(name: &str, given: Given) -> Result<Self> {
        Ok(Self(settings(given)?.open_counter(name)?))
    }

    fn next(&self) -> Result<i64> {
        Ok(self.0.next()?.cast_signed())
    }

    fn try_next(&self) -> Result<Option<i64>> {
        Ok(self.0.try_next()?.map(u64::cast_signed))
    }

    fn poll(&self, budget: &Budget) -> Result<Step> {
        budget.step(|wait| self.0.poll(wait, 1), |numbers| numbers.start.cast_signed())
    }

    fn next_batch(&self, count: i64) -> Result<Vec<u8>> {
        Ok(packed(self.0.next_batch(Generator::check_batch(count.into())?)?))
    }

    fn close(&self) {
        self.0.close();
    }
}
