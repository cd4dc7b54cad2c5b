//! The webhook's certificate, as the API server and `openssl` see it through rotation, loss and restarts.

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
use oarlock_testbed::{ControlPlane, Fault, FaultProxy, LoadBalancer, Rule, Signal, eventually};
use oarlock_tests::{History, Version, assert_mentions, manifest::solo};
use oarlock_xtask::{
    Binary, NAMESPACE,
    stack::{Replica, Stack, http_get, wrappers},
};
use serde_json::{Value, json};
use tokio::{process::Command, time::sleep};

const SECRET: &str = "appwrapper-webhook-server-cert";
const HOST: &str = "appwrapper-webhook-service.appwrapper-system.svc";
const OVERLAP: u64 = 2;
const DRAIN: u64 = 3;
const PACE: Duration = Duration::from_millis(50);

/// An installation with a balancer as the webhook's Service, and the history of Secret and bundles.
struct Site {
    stack: Stack,
    service: LoadBalancer,
    secrets: Api<DynamicObject>,
    stored: History,
    /// The mutating one, then the validating one.
    configurations: Vec<(Api<DynamicObject>, History)>,
    /// Times, each with a revision that etcd had not passed by then.
    clock: RefCell<Vec<(Instant, u64)>>,
    /// Each leaf that a handshake under traffic was given, with the replica's port.
    seen: RefCell<HashSet<(u16, String)>>,
}

/// The certificates in a text, each as PEM.
fn certificates(text: &str) -> Vec<String> {
    let blocks = text.split_inclusive("-----END CERTIFICATE-----");
    blocks.filter_map(|block| Some(format!("{}\n", &block[block.find("-----BEGIN CERT")?..]))).collect()
}

fn decode(base64: &Value) -> Vec<String> {
    let bytes: Option<ByteString> = serde_json::from_value(base64.clone()).unwrap();
    certificates(&String::from_utf8_lossy(&bytes.unwrap_or_default().0))
}

fn encode(text: &str) -> Value {
    json!(ByteString(text.into()))
}

fn leaf_in(secret: &Value) -> String {
    decode(&secret["data"]["tls.crt"]).concat()
}

fn cas_in(secret: &Value) -> Vec<String> {
    decode(&secret["data"]["ca.crt"])
}

/// The CAs that every entry of a configuration trusts.
fn trusted(configuration: &Value) -> Vec<String> {
    let entries = configuration["webhooks"].as_array().unwrap().iter();
    let bundles: Vec<_> = entries.map(|entry| decode(&entry["clientConfig"]["caBundle"])).collect();
    bundles[0].iter().filter(|ca| bundles.iter().all(|bundle| bundle.contains(ca))).cloned().collect()
}

async fn only_object(api: &Api<DynamicObject>) -> (Value, u64) {
    let list = api.list(&ListParams::default()).await.unwrap();
    (json!(list.items.first()), list.metadata.resource_version.unwrap().parse().unwrap())
}

async fn unready_because(replica: &Replica, reason: &str) {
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
    async fn new(cert_management: &str) -> Self {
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

    async fn configure(&self, cert_management: &str) {
        self.stack.configure(&format!("certManagement: {{{cert_management}}}")).await.unwrap();
    }

    async fn spawn(&self, proxy: Option<&FaultProxy>, drain: u64) -> Replica {
        let direct = self.stack.kubeconfig(Binary::Webhook).await.unwrap();
        let kubeconfig = proxy.map_or(direct.clone(), |proxy| proxy.kubeconfig_for(direct).unwrap());
        let args = ["--metrics-plain-http", &format!("--drain={drain}")];
        self.stack.spawn(Binary::Webhook, &kubeconfig, &args).unwrap()
    }

    /// Adds a replica to the Service once it is ready.
    async fn enlist(&self, replica: Replica) -> Replica {
        let replica = replica.ready().await.unwrap();
        self.service.add(replica.admission_port);
        replica
    }

    async fn start(&self, count: usize) -> Vec<Replica> {
        join_all((0..count).map(|_| async { self.enlist(self.spawn(None, DRAIN).await).await })).await
    }

    async fn route(&self) {
        self.stack.route_admission(self.service.port()).await.unwrap();
    }

    async fn secret(&self) -> Value {
        only_object(&self.secrets).await.0
    }

    /// Merges into the Secret's data, and returns the revision of that write.
    async fn store(&self, data: Value) -> u64 {
        let patch = Patch::Merge(json!({"data": data}));
        let written = self.secrets.patch(SECRET, &PatchParams::default(), &patch).await.unwrap();
        written.metadata.resource_version.unwrap().parse().unwrap()
    }

    async fn delete_secret(&self) -> u64 {
        let (_, before) = only_object(&self.secrets).await;
        self.secrets.delete(SECRET, &DeleteParams::default()).await.unwrap();
        self.stored.first(SECRET, |secret| secret.removed && secret.revision > before).await.revision
    }

    /// Puts a Secret of another issuer in place of any that exists.
    async fn replace_secret(&self, type_: &str, data: Value) {
        if !self.secret().await.is_null() {
            self.delete_secret().await;
        }
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": SECRET}, "type": type_, "data": data});
        self.secrets.create(&PostParams::default(), &serde_json::from_value(secret).unwrap()).await.unwrap();
    }

    /// Sets every `caBundle`.
    async fn inject(&self, bundle: &str) {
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
    async fn bundle(&self) -> Vec<String> {
        let asked = Instant::now();
        let (mutating, revision) = only_object(&self.configurations[0].0).await;
        self.clock.borrow_mut().push((asked, revision));
        let validating = trusted(&only_object(&self.configurations[1].0).await.0);
        trusted(&mutating).into_iter().filter(|ca| validating.contains(ca)).collect()
    }

    /// A time that is certainly before a write.
    fn before(&self, write: &Version) -> Instant {
        self.clock.borrow().iter().rfind(|(_, revision)| *revision < write.revision).unwrap().0
    }

    async fn openssl(&self, line: &str) -> Result<String, String> {
        let mut command = Command::new("openssl");
        command.args(line.split(' ')).current_dir(self.stack.plane.dir()).stdin(Stdio::null());
        let output = command.kill_on_drop(true).output().await.unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }

    /// Saves a text for `openssl`, and returns the file's name.
    fn file(&self, text: &str) -> String {
        let name = format!("{:x}.pem", RandomState::new().hash_one(text));
        std::fs::write(self.stack.plane.dir().join(&name), text).unwrap();
        name
    }

    /// The leaf of a new connection, if these CAs vouch for it under this name.
    async fn handshake(&self, replica: &Replica, host: &str, cas: &[String]) -> Result<String, String> {
        let (port, cas) = (replica.admission_port, self.file(&cas.concat()));
        let checks = format!("-CAfile {cas} -no-CApath -verify_hostname {host} -verify_return_error");
        let shown = self.openssl(&format!("s_client -connect 127.0.0.1:{port} {checks}")).await?;
        Ok(certificates(&shown).remove(0))
    }

    /// Waits until a replica serves this leaf, trusted by the current bundles.
    async fn serves(&self, replica: &Replica, host: &str, leaf: &str) {
        let served = || async {
            let served = self.handshake(replica, host, &self.bundle().await).await?;
            if served == leaf { Ok(()) } else { Err(served) }
        };
        replica.process.wait_until("the leaf to be served", served).await.unwrap();
    }

    /// Runs `work` beside admissions through the Service and handshakes with `replicas`. None may fail.
    async fn under_traffic(&self, replicas: &[Replica], work: impl Future<Output = ()>) {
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
    async fn assert_rolled_over(&self, old: &String, start: u64) {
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
    async fn rsa_ca(&self, name: &str) -> [String; 2] {
        let key = self.openssl("genrsa -traditional 2048").await.unwrap();
        assert_mentions(&key, &["BEGIN RSA PRIVATE KEY"]);
        let line = format!("req -x509 -key {} -subj /O=appwrapper/CN={name} -days 3650", self.file(&key));
        [self.openssl(&line).await.unwrap(), key]
    }

    /// The data of a Secret with a new RSA leaf from such a CA.
    async fn rsa_leaf(&self, [ca, ca_key]: &[String; 2], days: u32) -> Value {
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

    async fn assert_exports_expiry(&self, replica: &Replica, label: &str, certificate: &str) {
        let metrics = http_get(replica.metrics_port, "/metrics").await.unwrap();
        let series = format!("oarlock_certificate_expiration_timestamp_seconds{{certificate=\"{label}\"}} ");
        let second = metrics.lines().find_map(|line| line.strip_prefix(&series)).unwrap().parse().unwrap();
        let exported = Timestamp::from_second(second).unwrap().strftime("notAfter=%b %e %H:%M:%S %Y GMT\n");
        let real = self.openssl(&format!("x509 -noout -enddate -in {}", self.file(certificate))).await;
        assert_eq!(exported.to_string(), real.unwrap());
    }
}

#[tokio::test]
async fn two_replicas_renew_the_leaf_and_roll_the_ca_with_no_failed_call() {
    let site = Site::new(&format!("caLifetime: 22s, certificateLifetime: 12s, overlap: {OVERLAP}s")).await;
    let replicas = site.start(2).await;
    site.route().await;
    let first = site.stored.first(SECRET, |secret| !cas_in(&secret.object).is_empty()).await;
    let old = cas_in(&first.object).remove(0);
    site.under_traffic(&replicas, async {
        let renewed = site.stored.first(SECRET, |it| it.revision > first.revision).await;
        assert_ne!(leaf_in(&renewed.object), leaf_in(&first.object));
        assert_eq!(cas_in(&renewed.object), cas_in(&first.object));
        site.assert_rolled_over(&old, renewed.revision).await;
        for replica in &replicas {
            let leaves =
                || site.seen.borrow().iter().filter(|(port, _)| *port == replica.admission_port).count();
            eventually("three leaves from one process", || async { leaves() >= 3 }).await.unwrap();
        }
    })
    .await;
}

/// Three replicas race for the Secret, and are not ready until both configurations trust the winner's leaf.
async fn start_at_once(site: &Site, proxy: &FaultProxy) -> Vec<Replica> {
    let [secret, mutating, validating] = ["/secrets", "/mutating", "/validating"].map(|part| {
        let delay = Fault::Delay(Duration::from_secs(3600));
        proxy.add(Rule::new(delay, move |method, path, _| method != "GET" && path.contains(part)))
    });
    let replicas = join_all([(); 3].map(|()| site.spawn(Some(proxy), DRAIN))).await;
    eventually("three writes of the Secret", || async { proxy.hits(secret) >= 3 }).await.unwrap();
    for (rule, reason) in [
        (secret, "holds no certificate"),
        (mutating, "appwrapper-mutating-webhook-configuration does not trust"),
        (validating, "appwrapper-validating-webhook-configuration does not trust"),
    ] {
        join_all(replicas.iter().map(|replica| unready_because(replica, reason))).await;
        proxy.remove(rule);
    }
    let replicas = join_all(replicas.into_iter().map(|replica| site.enlist(replica))).await;
    let winner = site.stored.first(SECRET, |_| true).await.object;
    assert_eq!(site.secret().await["metadata"]["resourceVersion"], winner["metadata"]["resourceVersion"]);
    let cas = site.bundle().await;
    assert_eq!((cas.len(), &cas), (1, &cas_in(&winner)));
    for certificate in [&cas[0], &leaf_in(&winner)] {
        let text = site.openssl(&format!("x509 -noout -text -in {}", site.file(certificate))).await;
        assert_mentions(&text.unwrap(), &["P-256"]);
    }
    for replica in &replicas {
        assert_eq!(site.handshake(replica, HOST, &cas).await, Ok(leaf_in(&winner)));
        site.assert_exports_expiry(replica, "serving", &leaf_in(&winner)).await;
        site.assert_exports_expiry(replica, "ca", &cas[0]).await;
    }
    replicas
}

#[tokio::test]
async fn replicas_that_start_at_once_agree_then_heal_any_damage_and_follow_a_new_name() {
    let site = Site::new("").await;
    let proxy = FaultProxy::start(&site.stack.plane).await.unwrap();
    let replicas = start_at_once(&site, &proxy).await;
    site.route().await;
    let original = site.secret().await;
    let (leaf, ca) = (leaf_in(&original), cas_in(&original).remove(0));
    let healed = async |what: &str, since: Instant| {
        let whole = || async {
            let (secret, bundle) = (site.secret().await, site.bundle().await);
            let (data, junk) = (&secret["data"], encode("junk"));
            let has_signer = data["ca.key"].is_string() && data["ca.key"] != junk;
            let has_leaf = leaf_in(&secret) == leaf && data["tls.key"] == original["data"]["tls.key"];
            let has_rest = data["rotation.json"] != junk && bundle.contains(&ca) && bundle == cas_in(&secret);
            has_signer && has_leaf && has_rest
        };
        eventually(what, whole).await.unwrap();
        println!("{what}: healed in {:?}", since.elapsed());
    };

    site.under_traffic(&replicas, async {
        let keys = ["tls.crt", "tls.key", "ca.crt", "rotation.json", "ca.key"];
        let corrupted = keys.map(|key| (key, json!({key: encode("junk")})));
        for (what, data) in corrupted.into_iter().chain([("an emptied Secret", Value::Null)]) {
            let since = Instant::now();
            site.store(data).await;
            healed(what, since).await;
        }
        let since = Instant::now();
        site.delete_secret().await;
        healed("a deleted Secret", since).await;
    })
    .await;
    assert!(site.seen.borrow().iter().all(|(_, served)| *served == leaf));
    for (_, history) in &site.configurations {
        assert!(history.matching(|it| !trusted(&it.object).contains(&ca)).is_empty());
    }

    // Calls fail for as long as a bundle is empty, so these have no traffic.
    let since = Instant::now();
    site.inject("").await;
    healed("wiped bundles", since).await;
    let blind = proxy.add(Rule::new(Fault::HoldEvents, |_, _, _| true));
    site.delete_secret().await;
    site.inject("").await;
    let since = Instant::now();
    proxy.remove(blind);
    healed("Secret and bundles lost together", since).await;
    site.route().await;

    site.configure("webhookServiceName: renamed").await;
    let renamed = site.spawn(None, DRAIN).await.ready().await.unwrap();
    let reissued = leaf_in(&site.secret().await);
    assert_ne!(reissued, leaf);
    for replica in replicas.iter().chain([&renamed]) {
        for host in [HOST, "renamed.appwrapper-system.svc"] {
            site.serves(replica, host, &reissued).await;
        }
    }
}

#[tokio::test]
async fn neither_a_lost_secret_nor_a_rolling_restart_fails_an_admission() {
    let site = Site::new(&format!("overlap: {OVERLAP}s")).await;
    let old = site.start(2).await;
    site.route().await;
    let ca = site.bundle().await.remove(0);
    site.under_traffic(&old, async { site.assert_rolled_over(&ca, site.delete_secret().await).await }).await;

    let mut new = Vec::new();
    site.under_traffic(&[], async {
        let mut stopping = Vec::new();
        for replica in &old {
            new.push(site.enlist(site.spawn(None, 3600).await).await);
            stopping.push(Instant::now());
            replica.process.signal(Signal::Term).unwrap();
            // As in a cluster, the Service hears of it only afterwards, and open connections stay.
            unready_because(replica, "stopping").await;
            site.service.remove(replica.admission_port);
        }
        for (replica, signalled) in old.iter().zip(stopping) {
            assert!(replica.process.wait().await.unwrap().success());
            assert!(signalled.elapsed().as_secs() >= DRAIN);
        }
    })
    .await;

    // Replicas that drain go on taking new connections, though no other is left.
    for replica in &new {
        replica.process.signal(Signal::Term).unwrap();
        unready_because(replica, "stopping").await;
    }
    site.under_traffic(&new, async {}).await;
}

#[tokio::test]
async fn a_secret_of_the_go_operator_is_served_as_it_is_and_replaced_with_no_gap_when_due() {
    let site = Site::new(&format!("overlap: {OVERLAP}s")).await;
    let go = site.rsa_ca("appwrapper-ca").await;
    let mut data = site.rsa_leaf(&go, 3650).await;
    data["ca.key"] = encode(&go[1]);
    site.replace_secret("Opaque", data).await;
    site.inject(&go[0]).await;
    let left = site.secret().await;

    let replicas = site.start(2).await;
    site.route().await;
    site.under_traffic(&replicas, async {
        let expiring = site.rsa_leaf(&go, 10).await;
        assert_eq!(site.secret().await, left);
        assert!(site.seen.borrow().iter().all(|(_, served)| *served == leaf_in(&left)));
        site.assert_rolled_over(&go[0], site.store(expiring).await).await;
    })
    .await;
}

#[tokio::test]
async fn with_rotation_off_a_secret_of_cert_manager_is_served_and_reloaded_and_nothing_is_written() {
    let site = Site::new("rotate: false").await;
    let proxy = FaultProxy::start(&site.stack.plane).await.unwrap();
    let replica = site.spawn(Some(&proxy), DRAIN).await;
    unready_because(&replica, "holds no certificate").await;
    let (issuer, next_issuer) = (site.rsa_ca("issuer").await, site.rsa_ca("next-issuer").await);
    site.replace_secret("kubernetes.io/tls", site.rsa_leaf(&issuer, 90).await).await;
    unready_because(&replica, "does not trust").await;
    site.inject(&format!("{}{}", issuer[0], next_issuer[0])).await;
    let replicas = [site.enlist(replica).await];
    site.route().await;

    site.under_traffic(&replicas, async {
        for (ca, days) in [(&issuer, 91), (&next_issuer, 92)] {
            site.store(site.rsa_leaf(ca, days).await).await;
            let leaf = leaf_in(&site.secret().await);
            site.serves(&replicas[0], HOST, &leaf).await;
            site.assert_exports_expiry(&replicas[0], "serving", &leaf).await;
        }
        site.delete_secret().await;
    })
    .await;
    let mut writes = proxy.requests();
    writes.retain(|call| call.method != "GET" && !call.path.ends_with("/subjectaccessreviews"));
    assert_eq!(writes, []);
}
