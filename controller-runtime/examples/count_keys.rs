//! Keeps the annotation `example.com/keys` of each labelled ConfigMap at its number of keys.

use clap::Parser;
use k8s_openapi::api::core::v1::ConfigMap;
use oarlock_controller_runtime::{
    Action, Cache, Flags, Key, Manager, Objects, Queue, Raw, Reconciler, Watch,
};
use serde_json::json;

const ANNOTATION: &str = "example.com/keys";

/// All that the cache keeps of a ConfigMap.
#[derive(PartialEq)]
struct Count {
    actual: String,
    noted: Option<String>,
}

fn project(raw: &Raw) -> serde_json::Result<Option<Count>> {
    let map: ConfigMap = raw.decode()?;
    Ok(Some(Count {
        actual: map.data.unwrap_or_default().len().to_string(),
        noted: map.metadata.annotations.unwrap_or_default().remove(ANNOTATION),
    }))
}

struct Counter {
    counts: Cache<Count>,
    maps: Objects,
}

impl Reconciler for Counter {
    type Error = kube::Error;

    async fn reconcile(&self, key: &Key) -> kube::Result<Action> {
        if let Some(count) = self.counts.get(key)
            && count.noted.as_ref() != Some(&count.actual)
        {
            let patch = json!({"metadata": {"annotations": {ANNOTATION: count.actual}}});
            self.counts.write(self.maps.merge(key, &patch)).await?;
        }
        Ok(Action::Done)
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut manager = Manager::new("count-keys", Flags::parse()).await?;
    let counts = manager.cache(Watch::of::<ConfigMap>().labels("example.com/count"), project);
    let queue = Queue::new("count-keys");
    queue.follow(&counts, |change| [change.key.clone()]);
    let maps = Objects::of::<ConfigMap>(manager.client());
    manager.controller(queue, 4, Counter { counts, maps });
    manager.elect("count-keys.example.com");
    Ok(manager.run().await?)
}
