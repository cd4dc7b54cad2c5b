//! The next write that brings one object to what is desired. No I/O.

use serde_json::Value;

use super::{
    Error, Result, Seen,
    desired::{Desired, Kind, Method},
    fields,
};

/// An apply of an absent object ignores its resourceVersion, and no existing one has this.
const NO_SUCH_VERSION: &str = "1";

pub(super) enum Step {
    /// The object as it is stored.
    Done(Value),
    Apply(Value),
    Create(Value),
    Replace(Value),
    /// A replacement, for when the merge of an apply with what others wrote is invalid: two ports of
    /// one name, say.
    Repair(Value),
    /// Takes a repair's record of fields off the object.
    Tidy,
    /// Makes its maker's record ours. The next apply then removes what only the maker had set, and keeps
    /// what users have added.
    Inherit,
}

/// `refused` says that an apply to `found` was invalid. Every write but a creation is conditional on the
/// version that was seen.
pub(super) fn next(
    kind: &Kind,
    desired: &Desired,
    method: Method<'_>,
    found: Option<&Seen>,
    refused: bool,
) -> Result<Step> {
    let (name, key) = (&kind.resource.kind, &desired.key);
    let at = |version| kind.addressed(key, desired.content.clone(), version);
    let Some(found) = found else {
        return Ok(match method {
            Method::Apply => Step::Apply(at(Some(NO_SUCH_VERSION))),
            _ => Step::Create(at(None)),
        });
    };
    // One that someone has stripped of its marks is known by our record.
    if found.owner().map_or(!found.recorded, |owner| owner != desired.owner) {
        return Err(Error::Foreign(name.clone(), key.clone()));
    }
    if found.leaving {
        return Err(Error::Leaving(name.clone(), key.clone()));
    }
    let actual = found.object();
    let is_current = found.accepted.lock().as_ref() == Some(&desired.digest)
        || match method {
            Method::Apply => {
                desired.stamped(&actual) && fields::cover(&found.fields(), &desired.content, &actual)
            }
            Method::Update(matches) => desired.stamped(&actual) && matches(&desired.content, &actual),
            Method::CreateOnly => true,
        };
    let replacement =
        || kind.addressed(key, desired.replacing(&actual, &found.fields()), Some(&found.version));
    Ok(match method {
        _ if is_current && found.repaired => Step::Tidy,
        _ if is_current => Step::Done(actual),
        Method::Apply if found.has_maker => Step::Inherit,
        Method::Apply if refused => Step::Repair(replacement()),
        Method::Apply => Step::Apply(at(Some(&found.version))),
        _ => Step::Replace(replacement()),
    })
}
