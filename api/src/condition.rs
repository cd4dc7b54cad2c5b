//! Status conditions.

use std::borrow::Cow;

use jiff::Timestamp;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::problem::cut;

/// Well below the API server's 32 KiB, so that no status can grow too large to store.
const LONGEST_MESSAGE: usize = 8 * 1024;

/// One aspect of an object's state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// The aspect, in CamelCase.
    #[serde(rename = "type")]
    #[schemars(
        length(max = 316),
        pattern(r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$")
    )]
    pub type_: String,
    /// Whether it holds.
    pub status: Truth,
    /// Why, in one CamelCase word for programs.
    #[schemars(length(min = 1, max = 1024), pattern(r"^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$"))]
    pub reason: String,
    /// Why, for people.
    #[schemars(length(max = 32768))]
    pub message: String,
    /// When the status last changed.
    pub last_transition_time: Time,
    /// The generation of the object on which it was based.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub observed_generation: Option<i64>,
}

/// The status of a condition.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "a doc comment would turn the schema's enum into a oneOf")]
pub enum Truth {
    True,
    False,
    Unknown,
}

impl From<bool> for Truth {
    fn from(holds: bool) -> Self {
        if holds { Self::True } else { Self::False }
    }
}

/// A moment as Kubernetes stores it: rounded down to the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(Timestamp);

impl Time {
    /// The start of the stored second.
    pub fn timestamp(self) -> Timestamp {
        self.0
    }
}

impl From<Timestamp> for Time {
    fn from(moment: Timestamp) -> Self {
        Self(Timestamp::from_second(moment.as_second()).unwrap_or(moment))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

/// The API server lets through some times that name no moment. They count as long ago.
impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(String::deserialize(deserializer)?.parse().unwrap_or(Timestamp::UNIX_EPOCH).into())
    }
}

impl JsonSchema for Time {
    fn schema_name() -> Cow<'static, str> {
        "Time".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": "date-time"})
    }
}

/// At most one condition of each type.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
pub struct Conditions(pub Vec<Condition>);

impl Conditions {
    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The condition of a type.
    pub fn get(&self, type_: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.type_ == type_)
    }

    /// The condition of a type, if it has this status.
    pub fn having(&self, type_: &str, status: impl Into<Truth>) -> Option<&Condition> {
        let status = status.into();
        self.get(type_).filter(|condition| condition.status == status)
    }

    /// Whether the condition of a type is there and True.
    pub fn is_true(&self, type_: &str) -> bool {
        self.having(type_, true).is_some()
    }

    /// Sets a condition, whose time moves only if its status does. A long message is cut.
    pub fn set(
        &mut self,
        type_: &str,
        status: impl Into<Truth>,
        reason: &str,
        message: &str,
        now: Timestamp,
    ) {
        let status = status.into();
        let condition = Condition {
            type_: type_.to_owned(),
            status,
            reason: reason.to_owned(),
            message: cut(message, LONGEST_MESSAGE).to_owned(),
            last_transition_time: self
                .having(type_, status)
                .map_or(now.into(), |held| held.last_transition_time),
            observed_generation: None,
        };
        match self.0.iter_mut().find(|held| held.type_ == type_) {
            Some(held) => *held = condition,
            None => self.0.push(condition),
        }
    }

    /// Says of each that it is based on this generation.
    pub fn observe(&mut self, generation: i64) {
        self.0.iter_mut().for_each(|condition| condition.observed_generation = Some(generation));
    }

    /// Drops the condition of a type.
    pub fn remove(&mut self, type_: &str) {
        self.0.retain(|condition| condition.type_ != type_);
    }
}
