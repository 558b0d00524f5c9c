//! The bytes of a pool file. `docs/pools.md` has the table.

use super::ledger::{Ledger, MAX_FREE_RUNS, MAX_SEEN_RUNS};
use super::ranges::{self, Ranges};
use super::reply::is_identity;

const MAGIC: &[u8; 8] = b"SNOWPOOL";
pub(super) const FORMAT: u32 = 1;

/// Well above the largest file that a ledger's limits allow.
pub(super) const MAX_BYTES: u64 = 32 << 20;

/// One state of a pool file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Contents {
    /// Random, and kept for the file's life: it tells a new file from a changed one.
    pub(super) lineage: u64,
    /// Rises with every write: it tells an old copy from the present file.
    pub(super) revision: u64,
    pub(super) ledger: Ledger,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Unreadable {
    Damaged(&'static str),
    Newer(u32),
}

impl Contents {
    pub(super) fn encode(&self) -> Vec<u8> {
        let Ledger { namespace, free, seen } = &self.ledger;
        let mut bytes = MAGIC.to_vec();
        bytes.extend(FORMAT.to_le_bytes());
        bytes.extend(self.lineage.to_le_bytes());
        bytes.extend(self.revision.to_le_bytes());
        bytes.push(namespace.len() as u8);
        bytes.extend(namespace.as_bytes());
        for runs in [free.runs(), seen.runs()] {
            bytes.extend((runs.len() as u32).to_le_bytes());
            for run in runs {
                bytes.extend(run.start.to_le_bytes());
                bytes.extend((run.end - run.start).to_le_bytes());
            }
        }
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    /// Every format keeps the magic, the format number and the final checksum, so damage is never taken for
    /// a newer format.
    pub(super) fn decode(bytes: &[u8]) -> Result<Self, Unreadable> {
        use Unreadable::{Damaged, Newer};
        let (body, checksum) = bytes.split_last_chunk().ok_or(Damaged("it is cut short"))?;
        let mut fields =
            Fields(body.strip_prefix(MAGIC).ok_or(Damaged("it doesn't start like a pool file"))?);
        if crc32fast::hash(body) != u32::from_le_bytes(*checksum) {
            return Err(Damaged("its checksum is wrong"));
        }
        match fields.take().map(u32::from_le_bytes) {
            Some(FORMAT) => fields.contents().ok_or(Damaged("its fields contradict each other")),
            Some(format) if format > FORMAT => Err(Newer(format)),
            _ => Err(Damaged("it has no format number")),
        }
    }
}

struct Fields<'a>(&'a [u8]);

impl Fields<'_> {
    fn contents(mut self) -> Option<Contents> {
        let (lineage, revision) = (self.number()?, self.number()?);
        let [length] = self.take()?;
        let namespace = str::from_utf8(self.0.split_off(..usize::from(length))?).ok()?.to_owned();
        let (free, seen) = (self.ranges(MAX_FREE_RUNS)?, self.ranges(MAX_SEEN_RUNS)?);
        let named = is_identity(&namespace) || namespace.is_empty() && seen.is_empty();
        let sound = self.0.is_empty() && named && free.without(&seen).is_empty();
        sound.then_some(Contents { lineage, revision, ledger: Ledger { namespace, free, seen } })
    }

    fn ranges(&mut self, limit: usize) -> Option<Ranges> {
        let length =
            usize::try_from(u32::from_le_bytes(self.take()?)).ok().filter(|&length| length <= limit)?;
        let runs: Vec<_> =
            (0..length).map(|_| ranges::run(self.number()?, self.number()?)).collect::<Option<_>>()?;
        let ascending = runs.windows(2).all(|pair| pair[0].end < pair[1].start);
        Ranges::from_disjoint(runs).ok().filter(|_| ascending)
    }

    fn number(&mut self) -> Option<u64> {
        self.take().map(u64::from_le_bytes)
    }

    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::super::ranges::tests::random;
    use super::*;

    fn sample(rng: &mut fastrand::Rng) -> Contents {
        let free = random(rng);
        let ledger =
            Ledger { namespace: "n".repeat(rng.usize(1..=255)), seen: free.union(&random(rng)), free };
        Contents { lineage: rng.u64(..), revision: rng.u64(..), ledger }
    }

    #[test]
    fn every_cut_and_every_flipped_bit_is_damage() {
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..5 {
            let contents = sample(&mut rng);
            let bytes = contents.encode();
            assert_eq!(Contents::decode(&bytes), Ok(contents));
            for at in 0..bytes.len() {
                assert!(matches!(Contents::decode(&bytes[..at]), Err(Unreadable::Damaged(_))));
                for bit in 0..8 {
                    let mut flipped = bytes.clone();
                    flipped[at] ^= 1 << bit;
                    assert!(matches!(Contents::decode(&flipped), Err(Unreadable::Damaged(_))));
                }
            }
        }
    }

    #[test]
    fn mutations_with_a_good_checksum_are_refused_or_read_exactly() {
        let mut rng = fastrand::Rng::with_seed(5);
        let (mut accepted, mut refused) = (0, 0);
        for _ in 0..10_000 {
            let mut bytes = sample(&mut rng).encode();
            bytes.truncate(bytes.len() - 4);
            for _ in 0..rng.usize(1..3) {
                let at = rng.usize(..bytes.len());
                match rng.u8(..6) {
                    0 => drop(bytes.remove(at)),
                    1 => bytes.insert(at, rng.u8(..)),
                    2 => bytes[at] = 0xff,
                    _ => bytes[at] = rng.u8(..),
                }
            }
            bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
            match Contents::decode(&bytes) {
                Ok(contents) => {
                    assert_eq!(contents.encode(), bytes);
                    assert!(contents.ledger.free.without(&contents.ledger.seen).is_empty());
                    accepted += 1;
                }
                Err(_) => refused += 1,
            }
        }
        assert!(accepted > 100 && refused > 100, "{accepted} {refused}");
    }
}
