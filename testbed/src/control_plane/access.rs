//! Credentials, kubeconfigs and clients.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use hyper_rustls::HttpsConnector;
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::TokioExecutor,
};
use k8s_openapi::api::{
    authentication::v1::{TokenRequest, TokenRequestSpec},
    core::v1::ServiceAccount,
};
use kube::{
    Api, Client, Config,
    api::PostParams,
    client::{Body, ConfigExt},
};
use rcgen::{CertificateParams, CertifiedKey, DnType, KeyPair};
use rustls::crypto::CryptoProvider;
use serde_json::{Value, json};
use tower::ServiceBuilder;

use crate::{ControlPlane, Error, Result, error::During};

// All four may do anything; the names tell them apart in the audit log and in webhooks.
pub(super) const ADMIN_USER: &str = "admin";
pub(super) const CONTROLLER_MANAGER_USER: &str = "system:kube-controller-manager";
pub(crate) const NODE_USER: &str = "simulated-node";
pub(crate) const KUEUE_USER: &str = "kueue";

/// A bare HTTPS client that trusts the API server.
pub(crate) type Transport = legacy::Client<HttpsConnector<HttpConnector>, Body>;

#[allow(deprecated, reason = "kube and rcgen use ring, and loopback needs no post-quantum key exchange")]
pub(crate) fn crypto() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

pub(crate) struct Credentials {
    /// Self-signed for 127.0.0.1, and for the first address of a Service, by which real pods call.
    /// The key also signs service account tokens.
    pub serving: CertifiedKey<KeyPair>,
    secret: u128,
}

impl Credentials {
    pub fn generate() -> Result<Self> {
        let serving = rcgen::generate_simple_self_signed(["127.0.0.1", "10.96.0.1"].map(String::from))
            .during("make a key")?;
        let mut secret = [0; 16];
        let random = crypto().secure_random;
        random.fill(&mut secret).map_err(rustls::Error::from).during("make a token")?;
        Ok(Self { serving, secret: u128::from_le_bytes(secret) })
    }

    pub(super) fn token(&self, user: &str) -> String {
        format!("{:x}-{user}", self.secret)
    }
}

impl ControlPlane {
    /// The user of [`certificate_kubeconfig`](Self::certificate_kubeconfig), who has no rights until given some.
    pub const CERTIFIED_USER: &str = "certified";

    /// The admin's client configuration.
    pub fn config(&self) -> Config {
        self.config_of(ADMIN_USER)
    }

    /// A new admin client, which works for as long as the current runtime does.
    pub fn client(&self) -> Result<Client> {
        Ok(self.config().try_into()?)
    }

    /// A new client that impersonates a user. An empty `uid` means none.
    pub fn client_as(&self, user: &str, uid: &str, groups: &[&str]) -> Result<Client> {
        let mut config = self.config();
        config.auth_info.impersonate = Some(user.into());
        config.auth_info.impersonate_uid = (!uid.is_empty()).then(|| uid.into());
        config.auth_info.impersonate_groups = Some(groups.iter().map(ToString::to_string).collect());
        Ok(config.try_into()?)
    }

    /// The path of the admin's kubeconfig.
    pub fn kubeconfig(&self) -> PathBuf {
        self.dir().join("kubeconfig")
    }

    /// Writes a kubeconfig with a token of an existing ServiceAccount, and returns its path.
    pub async fn service_account_kubeconfig(&self, namespace: &str, name: &str) -> Result<PathBuf> {
        let spec = TokenRequestSpec { expiration_seconds: Some(365 * 24 * 3600), ..Default::default() };
        let request = TokenRequest { spec: Some(spec), ..Default::default() };
        let accounts = Api::<ServiceAccount>::namespaced(self.client()?, namespace);
        let reply = accounts.create_token_request(name, &PostParams::default(), &request).await?;
        let token = reply.status.and_then(|status| status.token);
        let token = token.ok_or_else(|| Error::Usage(format!("{namespace}/{name} was given no token")))?;
        write_kubeconfig(self.dir(), &self.kubeconfig_text(&token, namespace))
    }

    /// Writes a kubeconfig with a client certificate and no token, and returns its path.
    pub fn certificate_kubeconfig(&self) -> Result<PathBuf> {
        let [certificate, key] = ["client.crt", "client.key"].map(|file| self.dir().join(file));
        let user = json!({"client-certificate": certificate.display().to_string(), "client-key": key.display().to_string()});
        write_kubeconfig(self.dir(), &self.kubeconfig_with(user, "default"))
    }

    pub(crate) fn kubeconfig_of(&self, user: &str) -> Result<PathBuf> {
        write_kubeconfig(self.dir(), &self.kubeconfig_text(&self.credentials.token(user), "default"))
    }

    pub(crate) fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.api_port)
    }

    pub(crate) fn transport(&self) -> Result<Transport> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let tls = self.config().rustls_https_connector_with_connector(tcp)?;
        Ok(legacy::Client::builder(TokioExecutor::new()).build(tls))
    }

    /// A client for callers that expect outages: unlike kube's own, it neither logs nor retries them.
    pub(crate) fn quiet_client(&self, user: &str) -> Result<Client> {
        let config = self.config_of(user);
        let service = ServiceBuilder::new()
            .layer(config.base_uri_layer())
            .option_layer(config.auth_layer()?)
            .map_err(tower::BoxError::from)
            .service(self.transport()?);
        Ok(Client::new(service, config.default_namespace))
    }

    fn config_of(&self, user: &str) -> Config {
        let mut config = Config::new(self.url().parse().unwrap_or_default());
        config.root_cert = Some(vec![self.credentials.serving.cert.der().to_vec()]);
        config.auth_info.token = Some(self.credentials.token(user).into());
        config
    }

    pub(super) fn write_credentials(&self) -> Result<()> {
        let CertifiedKey { cert, signing_key } = &self.credentials.serving;
        self.write("tls.crt", cert.pem())?;
        self.write("tls.key", signing_key.serialize_pem())?;
        self.write("tls.pub", signing_key.public_key_pem())?;
        // It is its own CA.
        let (key, mut client) = (KeyPair::generate().during("make a key")?, CertificateParams::default());
        client.distinguished_name.push(DnType::CommonName, Self::CERTIFIED_USER);
        self.write("client.crt", client.self_signed(&key).during("make a certificate")?.pem())?;
        self.write("client.key", key.serialize_pem())?;
        let line = |user| format!("{},{user},{user},system:masters\n", self.credentials.token(user));
        self.write(
            "tokens.csv",
            [ADMIN_USER, CONTROLLER_MANAGER_USER, NODE_USER, KUEUE_USER].map(line).concat(),
        )?;
        let admin = self.kubeconfig_text(&self.credentials.token(ADMIN_USER), "default");
        fs::write(self.kubeconfig(), admin).during("write a kubeconfig")
    }

    pub(super) fn kubeconfig_text(&self, token: &str, namespace: &str) -> String {
        self.kubeconfig_with(json!({"token": token}), namespace)
    }

    fn kubeconfig_with(&self, user: Value, namespace: &str) -> String {
        let ca = self.dir().join("tls.crt").display().to_string();
        let name = "testbed";
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": name, "cluster": {"server": self.url(), "certificate-authority": ca}}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": namespace}}],
            "current-context": name,
        })
        .to_string()
    }
}

/// Makes a new file each time, since another test's program may be reading the last one.
pub(crate) fn write_kubeconfig(dir: &Path, text: &str) -> Result<PathBuf> {
    let file = tempfile::NamedTempFile::with_prefix_in("kubeconfig-", dir).during("create a kubeconfig")?;
    let (mut file, path) = file.keep().during("create a kubeconfig")?;
    file.write_all(text.as_bytes()).during("write a kubeconfig")?;
    Ok(path)
}
