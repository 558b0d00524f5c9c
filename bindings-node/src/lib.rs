//! Snowmint for Node.
