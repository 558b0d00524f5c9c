//! The cost of each store.
