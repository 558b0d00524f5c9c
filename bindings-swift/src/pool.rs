//! Pools.

use snowmint::pool::{Pool, PoolBuilder};

use crate::{Budget, Result, Step, events, unsigned};

#[derive(uniffi::Object)]
pub struct CorePool(Pool);

#[uniffi::export]
impl CorePool {
    #[uniffi::constructor]
    fn new(
        services: Vec<String>,
        path: Option<String>,
        token: Option<String>,
        size: i64,
        timeout: &str,
    ) -> Result<Self> {
        events::listen();
        let builder = Pool::builder().size(size).timeout(timeout);
        let builder = services.into_iter().fold(builder, PoolBuilder::service);
        let builder = path.into_iter().fold(builder, PoolBuilder::path);
        Ok(Self(token.into_iter().fold(builder, PoolBuilder::token).open()?))
    }

    fn next(&self) -> Result<i64> {
        Ok(self.0.next()?.get())
    }

    fn try_next(&self) -> Result<Option<i64>> {
        Ok(self.0.try_next()?.map(i64::from))
    }

    fn poll(&self, budget: &Budget) -> Result<Step> {
        budget.step(|wait| self.0.poll(wait), i64::from)
    }

    fn fill(&self, count: i64) -> Result<u64> {
        Ok(self.0.fill(unsigned("count", count)?)?)
    }

    fn add(&self, reply: &str) -> Result<u64> {
        Ok(self.0.add(reply)?)
    }

    fn remaining(&self) -> u64 {
        self.0.remaining()
    }

    fn close(&self) {
        self.0.close();
    }
}
