//! Oarlock's resource types and the pure rules on them. Nothing here does I/O.
//!
//! Each API group has a module: [`workload`] is `workload.codeflare.dev`, [`kueue`] is `kueue.x-k8s.io`,
//! [`kogito`] is `app.kiegroup.org`, [`gateway`] is `gateway-operator.konghq.com` and [`binding`] is
//! `verrazzano.io`. The rest is what they share.

pub mod binding;
pub mod condition;
pub mod config;
pub mod crd;
pub mod deployment;
pub mod duration;
pub mod gateway;
pub mod image;
pub mod json;
pub mod kogito;
pub mod kueue;
pub mod metadata;
pub mod names;
pub mod pod_template;
pub mod problem;
pub mod quantity;
pub mod workload;

/// Labels, annotations and the like.
pub type StringMap = std::collections::BTreeMap<String, String>;

/// A seeded run, so that a property that fails does so every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
