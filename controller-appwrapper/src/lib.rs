//! Runs AppWrappers as fault-tolerant gangs.
