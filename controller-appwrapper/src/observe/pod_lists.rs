//! Live lists of wrappers' pods, shared between the wrappers of a namespace.
//!
//! A list by label reads the whole namespace, so one for each of a thousand wrappers would cost the
//! square of their number. Those that ask while a list is under way share the next one.

use std::{collections::HashMap, sync::Arc};

use kube::Error;
use oarlock_api::workload::label;
use oarlock_controller_runtime::{Objects, Raw, describe};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::object::Object;

type Asked = Vec<(String, oneshot::Sender<kube::Result<Vec<Raw>>>)>;

#[derive(Clone)]
pub struct PodLists {
    pods: Objects,
    /// Has an entry for each namespace that is being listed.
    waiting: Arc<Mutex<HashMap<String, Asked>>>,
}

impl PodLists {
    pub fn new(pods: Objects) -> Self {
        Self { pods, waiting: Arc::default() }
    }

    /// The pods whose label has this value, from a list that begins after this call.
    pub async fn labelled(&self, namespace: &str, wrapper: &str) -> kube::Result<Vec<Raw>> {
        let (reply, listed) = oneshot::channel();
        let start = || {
            tokio::spawn(self.clone().serve(namespace.to_owned()));
            Asked::new()
        };
        self.waiting
            .lock()
            .entry(namespace.to_owned())
            .or_insert_with(start)
            .push((wrapper.to_owned(), reply));
        listed.await.map_err(|ended| Error::Service(ended.into()))?
    }

    async fn serve(self, namespace: String) {
        while let Some(asked) = self.next_batch(&namespace) {
            let names: Vec<_> = asked.iter().map(|(name, _)| name.as_str()).collect();
            let listed =
                self.pods.list(&namespace, &format!("{} in ({})", label::WRAPPER, names.join(","))).await;
            let by_wrapper = listed.map(|pods| {
                let mut by_wrapper = HashMap::<_, Vec<_>>::new();
                for pod in pods {
                    by_wrapper
                        .entry(Object::read(&pod, None).unwrap_or_default().wrapper)
                        .or_default()
                        .push(pod);
                }
                by_wrapper
            });
            for (name, reply) in asked {
                let _ = reply.send(match &by_wrapper {
                    Ok(by_wrapper) => Ok(by_wrapper.get(name.as_str()).cloned().unwrap_or_default()),
                    Err(Error::Api(status)) => Err(Error::Api(status.clone())),
                    Err(error) => Err(Error::Service(describe(error).into())),
                });
            }
        }
    }

    fn next_batch(&self, namespace: &str) -> Option<Asked> {
        let mut waiting = self.waiting.lock();
        let asked = waiting.remove(namespace).filter(|asked| !asked.is_empty())?;
        waiting.insert(namespace.to_owned(), Asked::new());
        Some(asked)
    }
}
