//! Kubernetes Events, written in the background.

use std::{collections::VecDeque, time::Duration};

use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{Event, EventSource, ObjectReference},
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time},
};
use kube::Client;
use serde_json::json;
use tokio::{
    sync::{mpsc, oneshot},
    time::timeout,
};
use tracing::{debug, warn};

use crate::{Key, Objects, describe};

const BACKLOG: usize = 4096;
const LONGEST_MESSAGE: usize = 1024;
/// How many of the latest events a repeat is looked for among.
const REMEMBERED: usize = 128;

/// The `type` of an Event.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EventType {
    /// Nothing is wrong.
    Normal,
    /// Someone should look.
    Warning,
}

/// Records Events without ever waiting. One that repeats a recent one raises its count instead, and
/// one that finds the backlog full is dropped.
#[derive(Clone)]
pub struct Recorder(mpsc::Sender<Job>);

enum Job {
    Record(Box<Note>),
    Flush(oneshot::Sender<()>),
}

#[derive(PartialEq)]
struct Note {
    about: ObjectReference,
    type_: EventType,
    reason: String,
    message: String,
}

struct Writer {
    events: Objects,
    component: String,
    recent: VecDeque<(Note, Key, i32)>,
}

impl Recorder {
    pub(crate) fn start(client: Client, component: &str) -> Self {
        let (sender, mut jobs) = mpsc::channel(BACKLOG);
        let mut writer = Writer {
            events: Objects::of::<Event>(client),
            component: component.to_owned(),
            recent: VecDeque::new(),
        };
        tokio::spawn(async move {
            while let Some(job) = jobs.recv().await {
                match job {
                    Job::Record(note) => writer.write(*note).await,
                    Job::Flush(done) => drop(done),
                }
            }
        });
        Self(sender)
    }

    /// Records an Event about an object. The message is cut to 1 KiB.
    pub fn record(&self, about: ObjectReference, type_: EventType, reason: &str, message: &str) {
        let message = message[..message.floor_char_boundary(LONGEST_MESSAGE)].to_owned();
        let note = Note { about, type_, reason: reason.to_owned(), message };
        if self.0.try_send(Job::Record(Box::new(note))).is_err() {
            debug!(reason, "dropping an event: the backlog is full");
        }
    }

    /// Waits for the backlog to be written, but no longer than `patience`.
    pub(crate) async fn flush(&self, patience: Duration) {
        let (done, flushed) = oneshot::channel();
        if self.0.try_send(Job::Flush(done)).is_ok() {
            let _ = timeout(patience, flushed).await;
        }
    }
}

impl Writer {
    async fn write(&mut self, note: Note) {
        let now = Time(Timestamp::now());
        if let Some((_, key, count)) = self.recent.iter_mut().rev().find(|(earlier, ..)| *earlier == note) {
            *count = count.saturating_add(1);
            // If this fails, the earlier Event has most likely expired.
            if self.events.merge(key, &json!({"count": count, "lastTimestamp": now})).await.is_ok() {
                return;
            }
        }
        let event = Event {
            metadata: ObjectMeta {
                generate_name: Some(format!("{}-", note.about.name.as_deref().unwrap_or("event"))),
                ..Default::default()
            },
            involved_object: note.about.clone(),
            type_: Some(format!("{:?}", note.type_)),
            reason: Some(note.reason.clone()),
            message: Some(note.message.clone()),
            count: Some(1),
            first_timestamp: Some(now.clone()),
            last_timestamp: Some(now),
            source: Some(EventSource { component: Some(self.component.clone()), host: None }),
            reporting_component: Some(self.component.clone()),
            ..Default::default()
        };
        match self.events.create(note.about.namespace.as_deref().unwrap_or("default"), &event).await {
            Ok(created) => {
                if self.recent.len() == REMEMBERED {
                    self.recent.pop_front();
                }
                self.recent.push_back((note, created.key(), 1));
            }
            Err(error) => warn!(reason = note.reason, error = describe(&error), "cannot record an event"),
        }
    }
}
