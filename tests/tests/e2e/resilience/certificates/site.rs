//! An installation whose Secret, CA bundles and handshakes a test can watch and damage.

use std::{
    cell::{Cell, RefCell},
    collections::HashSet,
    hash::{BuildHasher, RandomState},
    process::Stdio,
    time::{Duration, Instant},
};

use futures::future::join_all;
use k8s_openapi::{
    ByteString,
    api::{
        admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration},
        core::v1::Secret,
    },
    jiff::Timestamp,
};
use kube::{
    Api,
    api::{ApiResource, DeleteParams, DynamicObject, ListParams, Patch, PatchParams, PostParams},
};
use oarlock_testbed::{ControlPlane, FaultProxy, LoadBalancer, eventually};
use oarlock_tests::{History, Version, assert_mentions, manifest::solo};
use oarlock_xtask::{
    Binary, NAMESPACE,
    stack::{Replica, Stack, http_get, wrappers},
};
use serde_json::{Value, json};
use tokio::{process::Command, time::sleep};

pub const SECRET: &str = "appwrapper-webhook-server-cert";
pub const HOST: &str = "appwrapper-webhook-service.appwrapper-system.svc";
pub const OVERLAP: u64 = 2;
pub const DRAIN: u64 = 3;
pub const PACE: Duration = Duration::from_millis(50);

/// An installation with a balancer as the webhook's Service, and the history of Secret and bundles.
pub struct Site {
    pub stack: Stack,
    pub service: LoadBalancer,
    pub secrets: Api<DynamicObject>,
    pub stored: History,
    /// The mutating one, then the validating one.
    pub configurations: Vec<(Api<DynamicObject>, History)>,
    /// Times, each with a revision that etcd had not passed by then.
    pub clock: RefCell<Vec<(Instant, u64)>>,
    /// Each leaf that a handshake under traffic was given, with the replica's port.
    pub seen: RefCell<HashSet<(u16, String)>>,
}

/// The certificates in a text, each as PEM.
pub fn certificates(text: &str) -> Vec<String> {
    let blocks = text.split_inclusive("-----END CERTIFICATE-----");
    blocks.filter_map(|block| Some(format!("{}\n", &block[block.find("-----BEGIN CERT")?..]))).collect()
}

pub fn decode(base64: &Value) -> Vec<String> {
    let bytes: Option<ByteString> = serde_json::from_value(base64.clone()).unwrap();
    certificates(&String::from_utf8_lossy(&bytes.unwrap_or_default().0))
}

pub fn encode(text: &str) -> Value {
    json!(ByteString(text.into()))
}

pub fn leaf_in(secret: &Value) -> String {
    decode(&secret["data"]["tls.crt"]).concat()
}

pub fn cas_in(secret: &Value) -> Vec<String> {
    decode(&secret["data"]["ca.crt"])
}

/// The CAs that every entry of a configuration trusts.
pub fn trusted(configuration: &Value) -> Vec<String> {
    let entries = configuration["webhooks"].as_array().unwrap().iter();
    let bundles: Vec<_> = entries.map(|entry| decode(&entry["clientConfig"]["caBundle"])).collect();
    bundles[0].iter().filter(|ca| bundles.iter().all(|bundle| bundle.contains(ca))).cloned().collect()
}

pub async fn only_object(api: &Api<DynamicObject>) -> (Value, u64) {
    let list = api.list(&ListParams::default()).await.unwrap();
    (json!(list.items.first()), list.metadata.resource_version.unwrap().parse().unwrap())
}

pub async fn unready_because(replica: &Replica, reason: &str) {
    let refused = || async {
        let report = replica.probe("/readyz?verbose").await.map_err(|report| report.to_string());
        if report.as_ref().is_err_and(|report| report.contains(reason)) {
            Ok(())
        } else {
            Err(format!("{report:?}"))
        }
    };
    replica.process.wait_until(reason, refused).await.unwrap();
}

impl Site {
    pub async fn new(cert_management: &str) -> Self {
        let plane = ControlPlane::builder().controller_manager(false).start().await.unwrap();
        let (client, stack) = (plane.client().unwrap(), Stack::install(plane).await.unwrap());
        let mut configurations = Vec::new();
        for resource in [
            ApiResource::erase::<MutatingWebhookConfiguration>(&()),
            ApiResource::erase::<ValidatingWebhookConfiguration>(&()),
        ] {
            let api = Api::all_with(client.clone(), &resource);
            configurations.push((api.clone(), History::record(api).await));
        }
        let secrets = Api::namespaced_with(client, NAMESPACE, &ApiResource::erase::<Secret>(&()));
        let (stored, service) =
            (History::record(secrets.clone()).await, LoadBalancer::start().await.unwrap());
        let (clock, seen) = (RefCell::new(vec![(Instant::now(), 0)]), RefCell::default());
        let site = Self { stack, service, secrets, stored, configurations, clock, seen };
        site.configure(cert_management).await;
        site
    }

    pub async fn configure(&self, cert_management: &str) {
        self.stack.configure(&format!("certManagement: {{{cert_management}}}")).await.unwrap();
    }

    pub async fn spawn(&self, proxy: Option<&FaultProxy>, drain: u64) -> Replica {
        let direct = self.stack.kubeconfig(Binary::Webhook).await.unwrap();
        let kubeconfig = proxy.map_or(direct.clone(), |proxy| proxy.kubeconfig_for(direct).unwrap());
        let args = ["--metrics-plain-http", &format!("--drain={drain}")];
        self.stack.spawn(Binary::Webhook, &kubeconfig, &args).unwrap()
    }

    /// Adds a replica to the Service once it is ready.
    pub async fn enlist(&self, replica: Replica) -> Replica {
        let replica = replica.ready().await.unwrap();
        self.service.add(replica.admission_port);
        replica
    }

    pub async fn start(&self, count: usize) -> Vec<Replica> {
        join_all((0..count).map(|_| async { self.enlist(self.spawn(None, DRAIN).await).await })).await
    }

    pub async fn route(&self) {
        self.stack.route_admission(self.service.port()).await.unwrap();
    }

    pub async fn secret(&self) -> Value {
        only_object(&self.secrets).await.0
    }

    /// Merges into the Secret's data, and returns the revision of that write.
    pub async fn store(&self, data: Value) -> u64 {
        let patch = Patch::Merge(json!({"data": data}));
        let written = self.secrets.patch(SECRET, &PatchParams::default(), &patch).await.unwrap();
        written.metadata.resource_version.unwrap().parse().unwrap()
    }

    pub async fn delete_secret(&self) -> u64 {
        let (_, before) = only_object(&self.secrets).await;
        self.secrets.delete(SECRET, &DeleteParams::default()).await.unwrap();
        self.stored.first(SECRET, |secret| secret.removed && secret.revision > before).await.revision
    }

    /// Puts a Secret of another issuer in place of any that exists.
    pub async fn replace_secret(&self, type_: &str, data: Value) {
        if !self.secret().await.is_null() {
            self.delete_secret().await;
        }
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": SECRET}, "type": type_, "data": data});
        self.secrets.create(&PostParams::default(), &serde_json::from_value(secret).unwrap()).await.unwrap();
    }

    /// Sets every `caBundle`.
    pub async fn inject(&self, bundle: &str) {
        for (api, _) in &self.configurations {
            let (found, _) = only_object(api).await;
            let entries: Value = (found["webhooks"].as_array().unwrap().iter())
                .map(|entry| json!({"name": entry["name"], "clientConfig": {"caBundle": encode(bundle)}}))
                .collect();
            let (name, patch) = (found["metadata"]["name"].as_str().unwrap(), json!({"webhooks": entries}));
            api.patch(name, &PatchParams::default(), &Patch::Strategic(patch)).await.unwrap();
        }
    }

    /// The CAs that both configurations trust now.
    pub async fn bundle(&self) -> Vec<String> {
        let asked = Instant::now();
        let (mutating, revision) = only_object(&self.configurations[0].0).await;
        self.clock.borrow_mut().push((asked, revision));
        let validating = trusted(&only_object(&self.configurations[1].0).await.0);
        trusted(&mutating).into_iter().filter(|ca| validating.contains(ca)).collect()
    }

    /// A time that is certainly before a write.
    pub fn before(&self, write: &Version) -> Instant {
        self.clock.borrow().iter().rfind(|(_, revision)| *revision < write.revision).unwrap().0
    }

    pub async fn openssl(&self, line: &str) -> Result<String, String> {
        let mut command = Command::new("openssl");
        command.args(line.split(' ')).current_dir(self.stack.plane.dir()).stdin(Stdio::null());
        let output = command.kill_on_drop(true).output().await.unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }

    /// Saves a text for `openssl`, and returns the file's name.
    pub fn file(&self, text: &str) -> String {
        let name = format!("{:x}.pem", RandomState::new().hash_one(text));
        std::fs::write(self.stack.plane.dir().join(&name), text).unwrap();
        name
    }

    /// The leaf of a new connection, if these CAs vouch for it under this name.
    pub async fn handshake(&self, replica: &Replica, host: &str, cas: &[String]) -> Result<String, String> {
        let (port, cas) = (replica.admission_port, self.file(&cas.concat()));
        let checks = format!("-CAfile {cas} -no-CApath -verify_hostname {host} -verify_return_error");
        let shown = self.openssl(&format!("s_client -connect 127.0.0.1:{port} {checks}")).await?;
        Ok(certificates(&shown).remove(0))
    }

    /// Waits until a replica serves this leaf, trusted by the current bundles.
    pub async fn serves(&self, replica: &Replica, host: &str, leaf: &str) {
        let served = || async {
            let served = self.handshake(replica, host, &self.bundle().await).await?;
            if served == leaf { Ok(()) } else { Err(served) }
        };
        replica.process.wait_until("the leaf to be served", served).await.unwrap();
    }

    /// Runs `work` beside admissions through the Service and handshakes with `replicas`. None may fail.
    pub async fn under_traffic(&self, replicas: &[Replica], work: impl Future<Output = ()>) {
        let (done, admitted, shaken) = (Cell::new(false), Cell::new(0), Cell::new(0));
        let api = wrappers(self.stack.plane.client().unwrap(), "default");
        let dry_run = PostParams { dry_run: true, ..Default::default() };
        let wrapper = serde_json::from_value(solo("traffic")).unwrap();
        let admissions = async {
            while !done.get() {
                let made = api.create(&dry_run, &wrapper).await.unwrap();
                assert!(made.metadata.finalizers.is_some(), "the webhook was not asked");
                admitted.set(admitted.get() + 1);
                sleep(PACE / 2).await;
            }
        };
        let handshakes = async {
            for replica in replicas.iter().cycle().take_while(|_| !done.get()) {
                let cas = self.bundle().await;
                let served = self.handshake(replica, HOST, &cas).await;
                // A handshake can be judged only by a bundle that was current all through it.
                if self.bundle().await == cas {
                    let leaf = served.unwrap_or_else(|why| panic!("{why}\n{}", replica.process.logs()));
                    self.seen.borrow_mut().insert((replica.admission_port, leaf));
                    shaken.set(shaken.get() + 1);
                }
                sleep(PACE).await;
            }
        };
        let more_traffic = async || {
            let (admissions, handshakes) = (admitted.get() + 2, shaken.get() + replicas.len());
            let passed = || async { admitted.get() >= admissions && shaken.get() >= handshakes };
            eventually("traffic", passed).await.unwrap();
        };
        tokio::join!(admissions, handshakes, async {
            more_traffic().await;
            work.await;
            more_traffic().await;
            done.set(true);
        });
        println!("{} admissions and {} handshakes", admitted.get(), shaken.get());
    }

    /// Waits until `old` has left the bundles, and checks the order and pace of the steps since `start`.
    pub async fn assert_rolled_over(&self, old: &String, start: u64) {
        let next = async |after: u64, test: &dyn Fn(&Value) -> bool| {
            self.stored.first(SECRET, |it| it.revision > after && !it.removed && test(&it.object)).await
        };
        let both = next(start, &|secret| cas_in(secret).len() == 2).await;
        let new = cas_in(&both.object).into_iter().find(|ca| ca != old).unwrap();
        let switched = next(both.revision, &|secret| leaf_in(secret) != leaf_in(&both.object)).await;
        let (ca, leaf) = (self.file(&new), self.file(&leaf_in(&switched.object)));
        self.openssl(&format!("verify -no_check_time -CAfile {ca} {leaf}")).await.unwrap();
        for (api, history) in &self.configurations {
            let (found, _) = only_object(api).await;
            let name = found["metadata"]["name"].as_str().unwrap();
            let published = history.first(name, |it| trusted(&it.object).contains(&new)).await;
            let retired =
                history.first(name, |it| it.revision > start && !trusted(&it.object).contains(old)).await;
            assert!(published.revision < switched.revision && switched.revision < retired.revision);
            switched.assert_waited(self.before(&published), OVERLAP);
            retired.assert_waited(self.before(&switched), OVERLAP);
            assert_eq!(trusted(&retired.object), std::slice::from_ref(&new));
        }
    }

    /// A CA with an RSA key in PKCS#1, as certificate and key.
    pub async fn rsa_ca(&self, name: &str) -> [String; 2] {
        let key = self.openssl("genrsa -traditional 2048").await.unwrap();
        assert_mentions(&key, &["BEGIN RSA PRIVATE KEY"]);
        let line = format!("req -x509 -key {} -subj /O=appwrapper/CN={name} -days 3650", self.file(&key));
        [self.openssl(&line).await.unwrap(), key]
    }

    /// The data of a Secret with a new RSA leaf from such a CA.
    pub async fn rsa_leaf(&self, [ca, ca_key]: &[String; 2], days: u32) -> Value {
        let key = self.openssl("genrsa -traditional 2048").await.unwrap();
        let [ca_file, ca_key_file, key_file] = [ca, ca_key, &key].map(|text| self.file(text));
        let line = format!(
            "req -x509 -key {key_file} -CA {ca_file} -CAkey {ca_key_file} -subj /CN={HOST} -days {days} \
             -addext subjectAltName=DNS:{HOST} -addext basicConstraints=critical,CA:FALSE \
             -addext extendedKeyUsage=serverAuth"
        );
        let leaf = self.openssl(&line).await.unwrap();
        json!({"ca.crt": encode(ca), "tls.crt": encode(&leaf), "tls.key": encode(&key)})
    }

    pub async fn assert_exports_expiry(&self, replica: &Replica, label: &str, certificate: &str) {
        let metrics = http_get(replica.metrics_port, "/metrics").await.unwrap();
        let series = format!("oarlock_certificate_expiration_timestamp_seconds{{certificate=\"{label}\"}} ");
        let second = metrics.lines().find_map(|line| line.strip_prefix(&series)).unwrap().parse().unwrap();
        let exported = Timestamp::from_second(second).unwrap().strftime("notAfter=%b %e %H:%M:%S %Y GMT\n");
        let real = self.openssl(&format!("x509 -noout -enddate -in {}", self.file(certificate))).await;
        assert_eq!(exported.to_string(), real.unwrap());
    }
}
