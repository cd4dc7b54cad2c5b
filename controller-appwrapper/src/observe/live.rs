//! Snapshots from the API server itself.

use std::sync::Arc;

use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Event;
use kube::{Api, api::ListParams, core::ApiResource};
use oarlock_api::{
    names::{is_addressable, is_label_value},
    problem::cut,
    workload::{ComponentStatus, Evidence, Phase, condition},
};
use oarlock_controller_runtime::{Key, Raw, status_code};

use super::{
    Observer, Snapshot, is_pod,
    object::{LONGEST_DETAIL, Life, Object},
    pod::{Pod, PodPhase, Trouble, TroubleKind},
};
use crate::wrapper::{Wrapper, may_exist};

impl Observer {
    /// A snapshot from the API server. Pods are read last: once their makers are gone, none is added.
    pub async fn live(&self, wrapper: &Wrapper) -> kube::Result<Snapshot> {
        let entries = &wrapper.status.component_status;
        let makers = entries.iter().map(async |entry| {
            match self.read(wrapper, entry, !is_pod(&entry.api_version, &entry.kind)).await? {
                Some(raw) => {
                    decoded(Object::read(&raw, self.config.kinds.find(&entry.api_version, &entry.kind)))
                        .map(Some)
                }
                None => Ok(None),
            }
        });
        let mut components = try_join_all(makers).await?;
        let mut pods = self.live_pods(wrapper).await?;
        let bare_pods =
            entries.iter().zip(&mut components).filter(|(entry, _)| is_pod(&entry.api_version, &entry.kind));
        let unlisted = try_join_all(bare_pods.map(async |(entry, component)| {
            let listed = pods.iter().find(|(key, _)| key.name() == entry.name).map(|(_, pod)| pod.clone());
            let unlisted =
                self.read(wrapper, entry, listed.is_none()).await?.map(|raw| self.pod(&raw)).transpose()?;
            *component =
                listed.as_ref().or(unlisted.as_ref().map(|(_, pod)| pod)).map(|pod| pod.object.clone());
            Ok::<_, kube::Error>(unlisted)
        }));
        let unlisted = unlisted.await?;
        pods.extend(unlisted.into_iter().flatten());
        let mut snapshot = self.snapshot(wrapper, components, pods);
        snapshot.lost_nodes = self.nodes.confirm_missing(snapshot.lost_nodes).await?;
        if wrapper.status.phase == Some(Phase::Running)
            && !wrapper.spec.suspend
            && !wrapper.metadata.is_deleting()
        {
            let unready = snapshot.pods.iter().filter(|(_, pod)| pod.is_unready && !pod.node.is_empty());
            snapshot.unreachable_nodes =
                self.nodes.unreachable(unready.map(|(_, pod)| &*pod.node).collect()).await?;
            self.explain_a_pending_pod(&mut snapshot.pods).await;
        }
        Ok(snapshot)
    }

    /// If no pending pod says why it is, asks the Events of one. A volume that cannot be mounted shows only there.
    async fn explain_a_pending_pod(&self, pods: &mut [(Key, Arc<Pod>)]) {
        let is_pending = |pod: &Pod| pod.phase == PodPhase::Pending && pod.object.life == Life::Alive;
        if pods.iter().any(|(_, pod)| is_pending(pod) && !pod.troubles.is_empty()) {
            return;
        }
        let Some((key, pod)) = pods.iter_mut().find(|(_, pod)| is_pending(pod)) else { return };
        let about_it =
            ListParams::default().fields(&format!("involvedObject.uid={},type=Warning", pod.object.uid));
        // Only evidence, so the verdict does not wait for a second try.
        let events = Api::<Event>::namespaced(self.client.clone(), key.namespace()).list(&about_it).await;
        if let Some(event) = events.into_iter().flatten().max_by_key(|event| event.last_timestamp.clone()) {
            let [reason, message] = [event.reason, event.message]
                .map(|text| cut(&text.unwrap_or_default(), LONGEST_DETAIL).to_owned());
            let evidence = Evidence { reason, message, ..Evidence::default() };
            Arc::make_mut(pod).troubles =
                [Trouble { kind: TroubleKind::Blocked, time: None, evidence }].into();
        }
    }

    async fn live_pods(&self, wrapper: &Wrapper) -> kube::Result<Vec<(Key, Arc<Pod>)>> {
        let name = &wrapper.metadata.name;
        if !is_label_value(name) {
            return Ok(Vec::new());
        }
        let listed = self.pod_lists.labelled(&wrapper.metadata.namespace, name).await?;
        listed.iter().map(|raw| self.pod(raw)).collect()
    }

    fn pod(&self, raw: &Raw) -> kube::Result<(Key, Arc<Pod>)> {
        Ok((raw.key(), decoded(Pod::read(raw, &self.config))?))
    }

    /// Reads a component if it is `wanted` and can exist. A kind that is not served has no objects.
    async fn read(
        &self,
        wrapper: &Wrapper,
        entry: &ComponentStatus,
        wanted: bool,
    ) -> kube::Result<Option<Raw>> {
        let key = wrapper.key_of(&entry.name);
        if !wanted
            || !is_addressable(&entry.name)
            || !(may_exist(entry) || self.cached_component(entry, &key).is_some())
        {
            return Ok(None);
        }
        let created = entry.conditions.is_true(condition::RESOURCES_DEPLOYED);
        let read = async {
            match self
                .discovery
                .resolve(&entry.api_version, &entry.kind)
                .await?
                .filter(|served| served.namespaced)
            {
                Some(served) => self.get(&served.resource, &key).await,
                None => Ok(None),
            }
        };
        let is_aside =
            entry.pod_sets.is_empty() && self.config.kinds.find(&entry.api_version, &entry.kind).is_none();
        match read.await {
            // An aggregated API that is down must not hold a wrapper for what it never confirmed. Should
            // the object exist after all, it has no pods, and goes with its owner.
            Err(error) if !created && is_aside && status_code(&error) == Some(503) => Ok(None),
            // Nothing is created of a kind that we may not watch, or under a name that is not legal.
            Err(error) if !created && matches!(status_code(&error), Some(400 | 403 | 405)) => Ok(None),
            other => other,
        }
    }

    /// Reads as much of an object as its view needs.
    pub async fn get(&self, resource: &ApiResource, key: &Key) -> kube::Result<Option<Raw>> {
        let whole = self
            .config
            .kinds
            .find(&resource.api_version, &resource.kind)
            .is_some_and(|kind| kind.has_verdict());
        if whole {
            self.objects(resource).get(key).await
        } else {
            self.objects(resource).get_metadata(key).await
        }
    }
}

fn decoded<T>(result: serde_json::Result<T>) -> kube::Result<Arc<T>> {
    result.map(Arc::new).map_err(kube::Error::SerdeError)
}
