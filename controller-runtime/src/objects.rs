//! Calls on the objects of one kind, with [`Raw`] replies that a cache can take in.

use http::Request;
use http_body_util::BodyExt;
use kube::{
    Client, Error, Resource, Result,
    api::{DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions},
    client::AuthError,
    config::KubeconfigError,
    core::{self, ApiResource, Status},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Key, Raw, raw::Wire};

type Built = std::result::Result<Request<Vec<u8>>, core::request::Error>;

/// The objects of one kind, in any namespace. Every call goes to the API server.
#[derive(Clone)]
pub struct Objects {
    client: Client,
    resource: ApiResource,
}

/// What became of a deleted object.
#[derive(Debug)]
pub enum Deleted {
    /// It no longer exists, or its name now belongs to another object.
    Gone,
    /// The server accepted the deletion; a grace period or a finalizer may keep the object for now.
    Leaving(Box<Raw>),
}

impl Objects {
    /// The objects of a kind known at run time.
    pub fn new(client: Client, resource: ApiResource) -> Self {
        Self { client, resource }
    }

    /// The objects of kind `K`.
    pub fn of<K: Resource<DynamicType = ()>>(client: Client) -> Self {
        Self::new(client, ApiResource::erase::<K>(&()))
    }

    /// Reads an object, if it exists.
    pub async fn get(&self, key: &Key) -> Result<Option<Raw>> {
        self.read(key, self.within(key.namespace()).get(key.name(), &GetParams::default())).await
    }

    /// Reads only the metadata of an object, if it exists.
    pub async fn get_metadata(&self, key: &Key) -> Result<Option<Raw>> {
        self.read(key, self.within(key.namespace()).get_metadata(key.name(), &GetParams::default())).await
    }

    /// The key may be a user's text.
    async fn read(&self, key: &Key, request: Built) -> Result<Option<Raw>> {
        if key.is_addressable() { found(self.call(request).await) } else { Ok(None) }
    }

    /// The objects in a namespace that match a label selector, as they are now.
    pub async fn list(&self, namespace: &str, selector: &str) -> Result<Vec<Raw>> {
        self.items(self.within(namespace).list(&ListParams::default().labels(selector))).await
    }

    /// The metadata of the objects in a namespace, as they are now.
    pub async fn list_metadata(&self, namespace: &str) -> Result<Vec<Raw>> {
        self.items(self.within(namespace).list_metadata(&ListParams::default())).await
    }

    async fn items(&self, request: Built) -> Result<Vec<Raw>> {
        #[derive(Deserialize)]
        struct List {
            items: Option<Vec<Raw>>,
        }
        Ok(self.call::<List>(request).await?.items.unwrap_or_default())
    }

    /// Creates an object.
    pub async fn create(&self, namespace: &str, object: &impl Serialize) -> Result<Raw> {
        self.create_as(namespace, None, object).await
    }

    pub(crate) async fn create_as(
        &self,
        namespace: &str,
        manager: Option<&str>,
        object: &impl Serialize,
    ) -> Result<Raw> {
        let params = PostParams { field_manager: manager.map(str::to_owned), ..Default::default() };
        self.call(self.within(namespace).create(&params, encode(object)?)).await
    }

    /// Replaces an object's status. For a custom resource, `object` needs no more than its type, name,
    /// resourceVersion and status.
    pub async fn replace_status(&self, key: &Key, object: &impl Serialize) -> Result<Raw> {
        let requests = self.within(key.namespace());
        self.call(requests.replace_subresource("status", key.name(), &PostParams::default(), encode(object)?))
            .await
    }

    /// Replaces an object, on behalf of a field manager.
    pub async fn replace(&self, key: &Key, manager: &str, object: &impl Serialize) -> Result<Raw> {
        let params = PostParams { field_manager: Some(manager.to_owned()), ..Default::default() };
        self.call(self.within(key.namespace()).replace(key.name(), &params, encode(object)?)).await
    }

    /// Sends a JSON merge patch. A `metadata.resourceVersion` in it is a precondition.
    pub async fn merge(&self, key: &Key, patch: &impl Serialize) -> Result<Raw> {
        self.patch(key, &PatchParams::default(), &Patch::Merge(patch)).await
    }

    /// Applies an object on the server, taking over the fields of other managers.
    pub async fn apply(&self, key: &Key, manager: &str, object: &impl Serialize) -> Result<Raw> {
        self.patch(key, &PatchParams::apply(manager).force(), &Patch::Apply(object)).await
    }

    async fn patch(&self, key: &Key, params: &PatchParams, patch: &Patch<impl Serialize>) -> Result<Raw> {
        self.call(self.within(key.namespace()).patch(key.name(), params, patch)).await
    }

    /// Applies an object's status on the server, taking over the fields of other managers.
    pub async fn apply_status(&self, key: &Key, manager: &str, object: &impl Serialize) -> Result<Raw> {
        let (requests, params) = (self.within(key.namespace()), PatchParams::apply(manager).force());
        self.call(requests.patch_subresource("status", key.name(), &params, &Patch::Apply(object))).await
    }

    /// Deletes the object with this UID and, in the background, its dependents.
    pub async fn delete(&self, key: &Key, uid: &str, grace_seconds: Option<u32>) -> Result<Deleted> {
        let params = DeleteParams {
            grace_period_seconds: grace_seconds,
            preconditions: Some(Preconditions { uid: Some(uid.to_owned()), resource_version: None }),
            ..DeleteParams::background()
        };
        match self.call::<Raw>(self.within(key.namespace()).delete(key.name(), &params)).await {
            Ok(object) if object.uid() == uid && object.is_deleting() => {
                Ok(Deleted::Leaving(Box::new(object)))
            }
            // A Status or, for some kinds, the object that was removed.
            Ok(_) => Ok(Deleted::Gone),
            Err(error) if matches!(status_code(&error), Some(404 | 409)) => Ok(Deleted::Gone),
            Err(error) => Err(error),
        }
    }

    fn within(&self, namespace: &str) -> core::Request {
        core::Request::new(Wire::<false>::url_path(&self.resource, Some(namespace).filter(|n| !n.is_empty())))
    }

    /// Unlike `Client::request`, copies no body and logs none.
    async fn call<T: DeserializeOwned>(&self, request: Built) -> Result<T> {
        let response = self.client.send(request.map_err(Error::BuildRequest)?.map(Into::into)).await?;
        let code = response.status();
        let body = response.into_body().collect().await?.to_bytes();
        if code.is_success() {
            return serde_json::from_slice(&body).map_err(Error::SerdeError);
        }
        let status = serde_json::from_slice(&body)
            .unwrap_or_else(|_| Status::failure(String::from_utf8_lossy(&body).trim(), ""));
        Err(Error::Api(status.with_code(code.as_u16()).boxed()))
    }
}

fn encode(object: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(object).map_err(Error::SerdeError)
}

pub(crate) fn found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if status_code(&error) == Some(404) => Ok(None),
        other => other.map(Some),
    }
}

/// The HTTP status with which the API server refused a call; `None` if it gave no answer.
pub fn status_code(error: &Error) -> Option<u16> {
    match error {
        Error::Api(status) => Some(status.code),
        _ => None,
    }
}

/// An error as one line for a person: the API server's own message, or the root cause.
pub fn describe(error: &Error) -> String {
    match error {
        Error::Api(status) => status.message.clone(),
        _ => root_cause(error),
    }
}

/// The same for a call that carried a Secret. Any refusal may quote it, so only the code, the reason
/// and the fields are given.
pub fn describe_guardedly(error: &Error) -> String {
    match error {
        Error::Api(status) => {
            let causes = status.details.iter().flat_map(|details| &details.causes);
            let fields: String = causes.map(|cause| format!(" {}", cause.field)).collect();
            format!("{} {}{fields}", status.code, status.reason)
        }
        _ => describe(error),
    }
}

/// The last in a chain of errors, unless kube's text for one would quote credentials.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    match (error.downcast_ref(), error.downcast_ref(), error.source()) {
        (Some(AuthError::AuthExecRun { cmd, out }), ..) => {
            format!(
                "{cmd} gave no credentials ({}): {}",
                out.status,
                String::from_utf8_lossy(&out.stderr).trim()
            )
        }
        (Some(AuthError::AuthExecParse(_)), ..) => "the credential helper's output is malformed".into(),
        (_, Some(KubeconfigError::Parse(_)), _) => "the kubeconfig is malformed".into(),
        (_, Some(unreadable @ KubeconfigError::ReadConfig(..)), _) => unreadable.to_string(),
        (.., Some(cause)) => root_cause(cause),
        (.., None) => error.to_string(),
    }
}
