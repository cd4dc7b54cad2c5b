//! `controller-gateway`.

mod faults;
mod planes;
mod rights;
mod upstream;

use oarlock_api::gateway::{GRANT, GROUP};
use oarlock_tests::{Cluster, Operator, Space, Team, manifest::*};
use oarlock_xtask::Binary;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const READY: &str = "True Ready";
const CLUSTER_SCOPED: [(&str, &str); 3] = [
    (RBAC, "ClusterRole"),
    (RBAC, "ClusterRoleBinding"),
    ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"),
];

/// On the shared cluster, where one controller serves every test.
async fn shared() -> Team {
    static OPERATOR: OnceCell<Operator> = OnceCell::const_new();
    let team = Team::extended().await;
    OPERATOR.get_or_init(|| Operator::start(&team.cluster, Binary::Gateway, &[])).await;
    team
}

async fn own(args: &[&str]) -> (Team, Operator) {
    let team = Team::on(&Cluster::extended(&[Binary::Gateway], async |_| {}).await).await;
    let operator = Operator::start(&team.cluster, Binary::Gateway, args).await;
    (team, operator)
}

fn grant(to: &str) -> Value {
    custom(GRANT, "grant", json!({"from": [{"group": GROUP, "kind": "ControlPlane", "namespace": to}]}))
}

/// The objects of a kind, anywhere, that are labelled as being for a ControlPlane of this namespace.
async fn made_for(space: &Space, (api_version, kind): (&str, &str)) -> Vec<Value> {
    let mut all = space.at("").list(api_version, kind).await;
    all.retain(|it| it["metadata"]["labels"][format!("{GROUP}/managed-by-namespace")] == *space.namespace);
    all
}

/// Whether OpenSSL accepts the certificate in one Secret, as `sslclient` or `sslserver`, by the CAs in another.
async fn is_trusted(leaf: &Value, by: &Value, purpose: &str, name: &str) -> bool {
    let bundle = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&bundle, secret_text(by, "ca.crt")).unwrap();
    let mut openssl = std::process::Command::new("openssl");
    openssl.args(["verify", "-purpose", purpose, "-verify_hostname", name, "-CAfile"]).arg(bundle.path());
    oarlock_tests::Finished::of(openssl, secret_text(leaf, "tls.crt")).await.code == 0
}
