//! Oarlock's end-to-end tests.
