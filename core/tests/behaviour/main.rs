//! The crate's behaviour, through its public interface.

mod claims;
mod clocks;
mod counters;
mod ids;
mod minting;
mod outages;
mod records;
mod restores;
mod rig;
mod settings;
