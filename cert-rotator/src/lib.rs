//! Issues, rotates and publishes the serving certificate of a Kubernetes webhook.
//!
//! ```text
//! Secret ─┬─ tls.crt, tls.key ─▶ each replica serves it, once the configurations trust it
//!         ├─ ca.crt ───────────▶ caBundle of every webhook entry, byte for byte
//!         └─ ca.key, rotation.json
//! ```
//!
//! There is no leader. Every replica watches the Secret and the webhook configurations, works out
//! the next step, and writes it on the condition that nothing has changed since. A CA is replaced in
//! three steps, an overlap apart: publish both, switch the leaf, retire the old one.
//! `docs/certificates.md` has the guarantees and the format of the Secret.
//!
//! An [`Authority`] does the like for other programs, whose Secrets the caller writes.

mod authority;
mod certificate;
mod configuration;
mod controller;
mod issue;
mod plan;
mod replica;
mod secret;
mod serving;
mod settings;
#[cfg(test)]
mod tests;

pub use authority::{Authority, Issued};
pub use controller::{add_rights, start};
pub use issue::{Error, Usage};
pub use secret::Data;
pub use settings::{Lifetimes, Settings};
