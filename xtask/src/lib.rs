//! Oarlock's development commands.
