//! The one chunk that a process has taken, and hands out without I/O.

use std::ops::Range;

use super::ranges::Ranges;

const FIRST_CHUNK: u64 = 16;
const LARGEST_CHUNK: u64 = 1 << 18;

#[derive(Default)]
pub(super) struct Hand {
    run: Range<u64>,
    /// The runs after `run`, last first.
    later: Vec<Range<u64>>,
    left: u64,
    /// What `left` will be when the pool reaches half its size.
    low_at: Option<u64>,
    last_chunk: u64,
    /// The stock's count of breaks when the chunk was taken.
    breaks: u64,
}

impl Hand {
    /// An ID, and whether taking it brought the pool down to half its size.
    #[inline]
    pub(super) fn take(&mut self) -> Option<(u64, bool)> {
        if self.run.is_empty() {
            self.run = self.later.pop()?;
        }
        self.left -= 1;
        self.run.next().map(|id| (id, self.low_at == Some(self.left)))
    }

    pub(super) fn left(&self) -> u64 {
        self.left
    }

    /// Doubling makes a crash cost about as many IDs as the process has used. Taking half at most leaves IDs
    /// for other processes, and for the next start.
    pub(super) fn next_chunk(&self, free: u64) -> u64 {
        (self.last_chunk * 2).min(free / 2).clamp(FIRST_CHUNK, LARGEST_CHUNK)
    }

    pub(super) fn put(&mut self, chunk: &Ranges, low_at: Option<u64>, breaks: u64) {
        let (later, left) = (chunk.runs().iter().rev().cloned().collect(), chunk.count());
        *self = Self { run: 0..0, later, left, low_at, last_chunk: left, breaks };
    }

    /// Empties the hand. Gives the IDs that were never handed out, and the breaks when they were taken.
    pub(super) fn surrender(&mut self) -> (Ranges, u64) {
        let Self { run, mut later, breaks, .. } = std::mem::take(self);
        later.extend(Some(run).filter(|run| !run.is_empty()));
        (Ranges::from_disjoint(later).unwrap_or_default(), breaks)
    }
}
