//! Tests of the pure parts, on a model of the cluster and with real certificates.

mod cases;
mod foreign;
mod simulation;
mod world;
