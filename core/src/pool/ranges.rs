//! Sets of IDs, kept as runs of consecutive numbers.

use std::ops::Range;

/// One past the largest ID.
const ID_LIMIT: u64 = 1 << 63;

/// Runs in ascending order. None is empty, and no two touch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Ranges(Vec<Range<u64>>);

/// The run of `count` IDs from `first`, if it is not empty and all of them are positive 64-bit numbers.
pub(super) fn run(first: u64, count: u64) -> Option<Range<u64>> {
    let end = first.checked_add(count)?;
    (first > 0 && count > 0 && end <= ID_LIMIT).then_some(first..end)
}

impl Ranges {
    /// The set of these runs, or the lowest ID that two of them share.
    pub(super) fn from_disjoint(mut runs: Vec<Range<u64>>) -> Result<Self, u64> {
        runs.sort_by_key(|run| run.start);
        match runs.windows(2).find(|pair| pair[1].start < pair[0].end) {
            Some(pair) => Err(pair[1].start),
            None => Ok(Self::from_sorted(runs)),
        }
    }

    fn from_sorted(mut runs: Vec<Range<u64>>) -> Self {
        runs.retain(|run| !run.is_empty());
        runs.dedup_by(|later, earlier| {
            let touch = later.start <= earlier.end;
            if touch {
                earlier.end = earlier.end.max(later.end);
            }
            touch
        });
        Self(runs)
    }

    pub(super) fn runs(&self) -> &[Range<u64>] {
        &self.0
    }

    pub(super) fn count(&self) -> u64 {
        self.0.iter().map(|run| run.end - run.start).sum()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn union(&self, other: &Self) -> Self {
        let mut runs = [self.runs(), other.runs()].concat();
        runs.sort_by_key(|run| run.start);
        Self::from_sorted(runs)
    }

    pub(super) fn without(&self, other: &Self) -> Self {
        let mut kept = Vec::new();
        for run in &self.0 {
            let mut start = run.start;
            let holes = &other.0[other.0.partition_point(|hole| hole.end <= run.start)..];
            for hole in holes.iter().take_while(|hole| hole.start < run.end) {
                kept.push(start..hole.start);
                start = hole.end;
            }
            kept.push(start..run.end);
        }
        Self::from_sorted(kept)
    }

    /// Removes the `count` lowest IDs, or all if there are fewer.
    pub(super) fn take_lowest(&mut self, mut count: u64) -> Self {
        let mut taken = Vec::new();
        for run in &mut self.0 {
            if count == 0 {
                break;
            }
            let length = count.min(run.end - run.start);
            taken.push(run.start..run.start + length);
            run.start += length;
            count -= length;
        }
        self.0.retain(|run| !run.is_empty());
        Self(taken)
    }

    /// Fills the smallest gaps until at most `limit` runs are left. The set only grows.
    pub(super) fn coarsen(&mut self, limit: usize) {
        let excess = self.0.len().saturating_sub(limit);
        if excess == 0 {
            return;
        }
        let mut gaps: Vec<_> = self.0.windows(2).map(|pair| pair[0].end..pair[1].start).collect();
        gaps.sort_by_key(|gap| gap.end - gap.start);
        gaps.truncate(excess);
        *self = self.union(&Self(gaps));
    }
}

#[cfg(test)]
pub(super) mod tests {
    use std::collections::BTreeSet;

    use super::*;

    pub(crate) fn ids(ranges: &Ranges) -> BTreeSet<u64> {
        assert!(ranges.0.iter().all(|run| !run.is_empty()), "{ranges:?}");
        assert!(ranges.0.windows(2).all(|pair| pair[0].end < pair[1].start), "{ranges:?}");
        ranges.0.iter().cloned().flatten().collect()
    }

    pub(crate) fn random(rng: &mut fastrand::Rng) -> Ranges {
        let density = rng.u8(..);
        Ranges::from_disjoint((1..60).filter(|_| rng.u8(..) < density).map(|id| id..id + 1).collect())
            .unwrap()
    }

    #[test]
    fn operations_agree_with_a_plain_set() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let (a, b) = (random(&mut rng), random(&mut rng));
            assert_eq!(a.count(), ids(&a).len() as u64);
            assert_eq!(ids(&a.union(&b)), &ids(&a) | &ids(&b));
            assert_eq!(ids(&a.without(&b)), &ids(&a) - &ids(&b));

            let (mut rest, count) = (a.clone(), rng.usize(..70));
            let taken = rest.take_lowest(count as u64);
            assert_eq!(ids(&taken), ids(&a).into_iter().take(count).collect());
            assert_eq!(ids(&rest), ids(&a).into_iter().skip(count).collect());

            let (mut coarse, limit) = (a.clone(), rng.usize(1..20));
            coarse.coarsen(limit);
            assert_eq!(coarse.runs().len(), a.runs().len().min(limit));
            assert!(ids(&coarse).is_superset(&ids(&a)));
        }
    }

    #[test]
    fn the_smallest_gaps_are_filled_first() {
        let mut ranges = Ranges::from_disjoint(vec![1..2, 100..101, 103..104, 900..901]).unwrap();
        ranges.coarsen(3);
        assert_eq!(ranges.runs(), [1..2, 100..104, 900..901]);
    }

    #[test]
    fn runs_stay_within_positive_64_bit_numbers() {
        assert_eq!(run(ID_LIMIT - 1, 1), Some(ID_LIMIT - 1..ID_LIMIT));
        for (first, count) in [(0, 1), (1, 0), (ID_LIMIT - 1, 2), (ID_LIMIT, 1), (u64::MAX, 2)] {
            assert_eq!(run(first, count), None);
        }
    }
}
