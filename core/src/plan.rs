//! The bit budget: what a layout allows, and which layouts fit a need.
