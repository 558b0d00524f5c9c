//! Snowmint for Python.
