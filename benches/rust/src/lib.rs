//! Snowmint beside its Rust peers.
