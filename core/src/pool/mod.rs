//! Ready-minted IDs for clients that hold no worker.
