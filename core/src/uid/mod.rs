//! IDs that need no registry: ULIDs, KSUIDs, UUIDs and tokens.
