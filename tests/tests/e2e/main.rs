//! The end-to-end tests, in one binary so that they share a cluster and link once.

mod lifecycle;
