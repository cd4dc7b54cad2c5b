//! A dependent as its cache keeps it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{DIGEST, OWNER_LABEL, own_writes::Versioned};
use crate::{Packed, Raw};

/// One version of an object that [`Dependents`](super::Dependents) watch.
pub struct Seen {
    pub(super) uid: String,
    pub(super) version: String,
    pub(super) owner: Option<String>,
    /// Or inherited. A copy of a dependent has its marks, but no record of our writing it.
    pub(super) written_by_us: bool,
    /// It has a record of our writing it.
    pub(super) recorded: bool,
    /// Another operator made it for our owner, and still has its record of that.
    pub(super) has_maker: bool,
    pub(super) leaving: bool,
    /// It has the record of a replacement, which would keep fields that we no longer apply.
    pub(super) repaired: bool,
    /// Changes when the part that is ours may have.
    pub(super) claim: u64,
    /// The digest of the desired object to which the server answered with this claim. Whatever the
    /// server made of that, writing it again would be no use.
    pub(super) accepted: Mutex<Option<String>>,
    object: Packed<Value>,
    fields: Packed<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Record {
    manager: String,
    operation: String,
    subresource: String,
    fields_v1: Value,
}

/// The field manager of replacements that repair what an apply cannot.
pub(super) fn repairer(operator: &str) -> String {
    format!("{operator}-repair")
}

/// Whether a manager's record only stands for a replacement of ours. The API server uses the second name
/// for all that an object had when it was without records.
pub(super) fn is_transient(manager: &str, operator: &str) -> bool {
    manager == repairer(operator) || manager == "before-first-apply"
}

/// Whether a record's fields are those of whoever tied the object to this owner.
pub(super) fn is_makers(fields: &Value, owner: &str) -> bool {
    fields["f:metadata"]["f:ownerReferences"][format!("k:{}", json!({"uid": owner}))].is_object()
}

impl Seen {
    pub(super) fn new(raw: &Raw, operator: &str) -> serde_json::Result<Self> {
        let mut object: serde_json::Map<String, Value> = raw.decode()?;
        // Only some replies have them.
        object.retain(|name, _| name != "apiVersion" && name != "kind");
        let records = object.get_mut("metadata").and_then(|it| it.as_object_mut()?.remove("managedFields"));
        let records: Vec<Record> = records.map(serde_json::from_value).transpose()?.unwrap_or_default();
        let repaired = records.iter().any(|record| is_transient(&record.manager, operator));
        let ours = records.iter().filter(|it| it.manager == operator && it.subresource.is_empty());
        let ours = ours.max_by_key(|record| record.operation == "Apply");

        let object = Value::Object(object);
        let metadata = &object["metadata"];
        let mut references = metadata["ownerReferences"].as_array().into_iter().flatten();
        let controller = references.find(|reference| reference["controller"] == true);
        let owner = controller.map_or(&metadata["labels"][OWNER_LABEL], |it| &it["uid"]).as_str();
        let leaving = !metadata["deletionTimestamp"].is_null();
        let inherited = ours.is_none() && controller.is_some() && metadata["annotations"][DIGEST].is_null();
        let marks = (raw.uid(), owner, leaving, &metadata["annotations"][DIGEST]);
        let claim = match ours {
            Some(record) if record.operation == "Apply" => hash((marks, &record.fields_v1)),
            _ => {
                let content = object.as_object().into_iter().flatten();
                let content = content.filter(|(name, _)| *name != "status" && *name != "metadata");
                hash((marks, ours.map(|record| &record.fields_v1), content.collect::<Vec<_>>()))
            }
        };
        Ok(Self {
            uid: raw.uid().to_owned(),
            version: raw.resource_version().to_owned(),
            owner: owner.map(str::to_owned),
            written_by_us: ours.is_some() || inherited || records.is_empty(),
            recorded: ours.is_some(),
            has_maker: inherited
                && records.iter().any(|it| is_makers(&it.fields_v1, owner.unwrap_or_default())),
            leaving,
            repaired,
            claim,
            accepted: Mutex::default(),
            fields: Packed::new(ours.map_or(&Value::Null, |record| &record.fields_v1))?,
            object: Packed::new(&object)?,
        })
    }

    /// The object, without its type and `managedFields`.
    pub fn object(&self) -> Value {
        self.object.unpack().unwrap_or_default()
    }

    /// The UID of its controller or, if it has none, that in its owner label.
    pub fn owner(&self) -> Option<&str> {
        self.owner.as_deref()
    }

    /// Whether it has been asked to go.
    pub fn is_leaving(&self) -> bool {
        self.leaving
    }

    /// Our record of fields.
    pub(super) fn fields(&self) -> Value {
        self.fields.unpack().unwrap_or_default()
    }

    pub(super) fn inherit(&self, earlier: &Self) {
        let accepted = earlier.accepted.lock().clone();
        if self.claim == earlier.claim && accepted.is_some() {
            *self.accepted.lock() = accepted;
        }
    }
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

impl PartialEq for Seen {
    fn eq(&self, other: &Self) -> bool {
        (&self.uid, &self.version) == (&other.uid, &other.version)
    }
}

impl Versioned for Seen {
    fn version(&self) -> &str {
        &self.version
    }
}
