//! `snowmint sql`, and its script on real PostgreSQL.
#![cfg(unix)]

mod clock;
mod decoding;
mod docs;
mod harness;
mod installing;
mod minting;
mod namespace;
