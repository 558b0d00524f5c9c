//! Snowmint for Swift.
