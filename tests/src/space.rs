//! Calls in one namespace, or outside of any.

use kube::{
    Api, Client,
    api::{
        ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams,
        PostParams,
    },
};
use oarlock_controller_runtime::Watch;
use oarlock_testbed::eventually;
use serde_json::{Value, json};

use crate::{condition, manifest::Edit};

/// A client and a namespace. An object is named by any manifest with its kind and name.
#[derive(Clone)]
pub struct Space {
    /// Empty for the cluster's scope.
    pub namespace: String,
    /// Usually an admin's.
    pub client: Client,
}

impl Space {
    /// The same client in another namespace.
    pub fn at(&self, namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), client: self.client.clone() }
    }

    /// The objects of a kind in this namespace.
    pub fn api(&self, api_version: &str, kind: &str) -> Api<DynamicObject> {
        let mut resource = Watch::kind(api_version, kind, "").resource().clone();
        resource.plural = match kind {
            "MongoDBCommunity" => kind.to_lowercase(),
            _ => ApiResource::from_gvk(&GroupVersionKind::gvk("", "", kind)).plural,
        };
        match self.namespace.as_str() {
            "" => Api::all_with(self.client.clone(), &resource),
            namespace => Api::namespaced_with(self.client.clone(), namespace, &resource),
        }
    }

    fn api_of(&self, object: &Value) -> (Api<DynamicObject>, String) {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        (self.api(text("/apiVersion"), text("/kind")), text("/metadata/name").to_owned())
    }

    /// Creates an object, and returns it as stored or the API server's refusal.
    pub async fn try_create(&self, object: &Value) -> kube::Result<Value> {
        let (api, _) = self.api_of(object);
        api.create(&PostParams::default(), &serde_json::from_value(object.clone()).unwrap())
            .await
            .map(to_json)
    }

    /// Creates an object that must be admitted.
    pub async fn create(&self, object: &Value) -> Value {
        self.try_create(object).await.unwrap()
    }

    /// The stored object with the kind and name of this one.
    pub async fn get(&self, object: &Value) -> Option<Value> {
        let (api, name) = self.api_of(object);
        api.get_opt(&name).await.unwrap().map(to_json)
    }

    /// Every object of a kind.
    pub async fn list(&self, api_version: &str, kind: &str) -> Vec<Value> {
        self.api(api_version, kind)
            .list(&ListParams::default())
            .await
            .unwrap()
            .into_iter()
            // The items of a built-in kind come without their type.
            .map(|object| to_json(object).with("/apiVersion", api_version).with("/kind", kind))
            .collect()
    }

    /// Sends a merge patch to the object with the kind and name of this one.
    pub async fn try_patch(&self, object: &Value, patch: Value) -> kube::Result<Value> {
        let (api, name) = self.api_of(object);
        api.patch(&name, &PatchParams::default(), &Patch::Merge(patch)).await.map(to_json)
    }

    /// Merges into an object's status, as its controller would.
    pub async fn patch_status(&self, object: &Value, status: Value) -> Value {
        let (api, name) = self.api_of(object);
        to_json(
            api.patch_status(&name, &PatchParams::default(), &Patch::Merge(json!({"status": status})))
                .await
                .unwrap(),
        )
    }

    /// Asks for an object's deletion, and does not wait.
    pub async fn delete(&self, object: &Value) {
        let (api, name) = self.api_of(object);
        api.delete(&name, &DeleteParams::background()).await.unwrap();
    }

    /// Waits until no object has the kind and name of this one.
    pub async fn gone(&self, object: &Value) {
        eventually("the object to go", || async { self.get(object).await.map_or(Ok(()), Err) })
            .await
            .unwrap();
    }

    /// Waits for an Event with this reason about the object with this name, and returns its message.
    pub async fn event(&self, name: &str, reason: &str) -> String {
        let what = format!("an event {reason} about {name}");
        let found = eventually(&what, || async {
            let events = self.list("v1", "Event").await;
            events
                .into_iter()
                .find(|event| event["involvedObject"]["name"] == name && event["reason"] == reason)
        });
        found.await.unwrap()["message"].as_str().unwrap().to_owned()
    }

    /// Sends a merge patch that must be accepted.
    pub async fn patch(&self, object: &Value, patch: Value) -> Value {
        self.try_patch(object, patch).await.unwrap()
    }

    /// The message with which a creation is refused.
    pub async fn refusal(&self, object: &Value) -> String {
        oarlock_controller_runtime::describe(&self.try_create(object).await.unwrap_err())
    }

    /// Waits until an object exists and meets a test, and returns it.
    pub async fn until(&self, object: &Value, test: impl Fn(&Value) -> bool) -> Value {
        let what = format!("{} {}/{}", object["kind"], self.namespace, object["metadata"]["name"]);
        let found = eventually(&what, || async {
            let found = self.get(object).await.ok_or("nothing")?;
            if test(&found) {
                Ok(found)
            } else {
                Err(format!("status {} of spec {}", found["status"], found["spec"]))
            }
        });
        found.await.unwrap_or_else(|error| panic!("{error}"))
    }

    /// Waits until an object exists.
    pub async fn found(&self, object: &Value) -> Value {
        self.until(object, |_| true).await
    }

    /// Waits until a condition about an object's present spec has a status and reason, such as `False Invalid`.
    /// Returns its message.
    pub async fn says(&self, object: &Value, type_: &str, expected: &str) -> String {
        let (status, reason) = expected.split_once(' ').unwrap();
        let holds = |found: &Value| {
            let said = condition(found, type_);
            said["status"] == status
                && said["reason"] == reason
                && said["observedGeneration"] == found["metadata"]["generation"]
        };
        condition(&self.until(object, holds).await, type_)["message"].as_str().unwrap().to_owned()
    }
}

fn to_json(object: DynamicObject) -> Value {
    serde_json::to_value(object).unwrap()
}
