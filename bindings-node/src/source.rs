//! One face for everything that hands out numbers, so that each call is bound once.

use std::sync::Arc;

use snowmint::pool::Pool;
use snowmint::{Counter, Error, ErrorKind, Generator, Id, Polled, Result, Wait};

use crate::decimal::Joined;
use crate::minting::IDS_PER_CALL;

#[derive(Clone)]
pub enum Source {
    Generator(Arc<Generator>),
    ProcessWide,
    Counter(Arc<Counter>),
    Pool(Arc<Pool>),
}

impl Source {
    #[inline]
    pub fn next(&self) -> Result<u64> {
        match self {
            Self::Generator(generator) => generator.next().map(u64::from),
            Self::ProcessWide => snowmint::next().map(u64::from),
            Self::Counter(counter) => counter.next(),
            Self::Pool(pool) => pool.next().map(u64::from),
        }
    }

    #[inline]
    pub fn try_next(&self) -> Result<Option<u64>> {
        match self {
            Self::Generator(generator) => Ok(generator.try_next()?.map(u64::from)),
            Self::ProcessWide => Ok(snowmint::try_next()?.map(u64::from)),
            Self::Counter(counter) => counter.try_next(),
            Self::Pool(pool) => Ok(pool.try_next()?.map(u64::from)),
        }
    }

    /// Up to `IDS_PER_CALL` numbers, as text. A generator's take no allocation, which in a busy process would
    /// cost more than minting them.
    pub fn next_batch<'a>(&self, count: usize, text: &'a mut Joined) -> Result<&'a [u8]> {
        if let Self::Counter(counter) = self {
            return Ok(text.write(&counter.next_batch(count)?));
        }
        let ids = &mut [Id::default(); IDS_PER_CALL as usize][..count];
        self.with_generator(|generator| generator.fill(ids))?;
        Ok(text.write(ids))
    }

    /// Never blocks: gives between one and `max` numbers, or the time to sleep.
    pub fn poll(&self, wait: &mut Wait, max: usize) -> Result<Polled<Vec<u64>>> {
        Ok(match self {
            Self::Counter(counter) => counter.poll(wait, max)?.map(Iterator::collect),
            Self::Pool(pool) => pool.poll(wait)?.map(|id| vec![id.into()]),
            _ => self.with_generator(|ids| ids.poll(wait, max))?.map(|run| run.map(u64::from).collect()),
        })
    }

    pub fn poll_open(&self, wait: &mut Wait) -> Result<Polled<()>> {
        match self {
            Self::Counter(counter) => counter.poll_open(wait),
            _ => self.with_generator(|ids| ids.poll_open(wait)),
        }
    }

    /// A failed release is harmless, and the core has already reported it as a warning.
    pub fn close(&self) {
        match self {
            Self::Generator(generator) => drop(generator.close()),
            Self::ProcessWide => drop(snowmint::close()),
            Self::Counter(counter) => counter.close(),
            Self::Pool(pool) => pool.close(),
        }
    }

    pub fn with_generator<T>(&self, mut call: impl FnMut(&Generator) -> Result<T>) -> Result<T> {
        match self {
            Self::Generator(generator) => call(generator),
            Self::ProcessWide => snowmint::with_global(|generator| call(generator)),
            Self::Counter(_) | Self::Pool(_) => Err(not_a("generator")),
        }
    }

    pub fn pool(&self) -> Result<&Pool> {
        match self {
            Self::Pool(pool) => Ok(pool),
            _ => Err(not_a("pool")),
        }
    }
}

fn not_a(expected: &str) -> Error {
    Error::new(ErrorKind::InvalidConfig, format!("this call needs a {expected}"))
}
