//! Dependent resources: you write the desired object, and the library creates, matches, updates,
//! watches and deletes it.
//!
//! [`Owners`] are the objects that an operator reconciles, [`Dependents`] one kind that it makes for
//! them, and [`ReadOnly`] one that it only reads. A call for what is already so reaches no API server,
//! so a reconciler simply states everything each time. Order is plain code: `.await` one after
//! another, `try_join!` those that are independent, and return early to wait, since the next change
//! of a dependent wakes its owner.
//!
//! A whole operator:
//!
//! ```no_run
#![doc = include_str!("../../examples/website.rs")]
//! ```

mod dependents;
mod desired;
mod error;
mod fields;
mod matcher;
mod own_writes;
mod owners;
mod read_only;
mod seen;
mod step;

pub use self::{
    dependents::Dependents,
    desired::{digest, drop_nulls},
    error::{Error, Result},
    matcher::ignoring_empty,
    owners::{Owner, Owners, Part, Primary},
    read_only::{ReadOnly, Version, secret_bytes},
    seen::Seen,
};

/// The label whose value is the name of the operator that made an object.
pub const OPERATOR_LABEL: &str = "oarlock.dev/operator";
/// The label whose value is the UID of an object's owner.
pub const OWNER_LABEL: &str = "oarlock.dev/owner";
/// The annotation with a digest of what was last written.
const DIGEST: &str = "oarlock.dev/desired";
