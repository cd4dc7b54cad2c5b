//! Other clusters, reached through kubeconfigs that users supply.

use kube::{
    Client, Config,
    config::{AuthInfo, Cluster, KubeConfigOptions, Kubeconfig, KubeconfigError},
};

use crate::{Fence, Manager, client, root_cause};

/// Far above one with a chain of certificates.
const LARGEST_KUBECONFIG: usize = 256 * 1024;

/// Connects to other clusters on behalf of a manager.
#[derive(Clone)]
pub struct Remotes {
    binary: String,
    fence: Fence,
}

/// Another cluster. Like the manager's own client, its client writes only while this process leads.
#[derive(Clone)]
pub struct Remote {
    pub(crate) binary: String,
    client: Client,
}

impl Remote {
    /// The client.
    pub fn client(&self) -> Client {
        self.client.clone()
    }
}

impl Remotes {
    /// Takes the manager's name and its leadership.
    pub fn new(manager: &Manager) -> Self {
        Self { binary: manager.name().to_owned(), fence: manager.fence() }
    }

    /// Makes no call yet. Only inline credentials are accepted, since a file or a helper would be this
    /// process's own. The error quotes nothing of the kubeconfig.
    pub async fn connect(&self, kubeconfig: &[u8]) -> Result<Remote, String> {
        let config = read(kubeconfig).await?;
        let client = client::connect(&config, &self.binary, Some(self.fence.clone()))
            .map_err(|error| format!("has unusable credentials: {}", root_cause(&*error)))?;
        Ok(Remote { binary: self.binary.clone(), client })
    }
}

async fn read(kubeconfig: &[u8]) -> Result<Config, String> {
    if kubeconfig.len() > LARGEST_KUBECONFIG {
        return Err(format!("is larger than {LARGEST_KUBECONFIG} bytes"));
    }
    let text = std::str::from_utf8(kubeconfig).map_err(|_| "is not UTF-8 text")?;
    let mut file = Kubeconfig::from_yaml(text).map_err(|error| match error {
        KubeconfigError::Parse(cause) if let Some(place) = cause.location() => {
            format!("is malformed in line {}", place.line())
        }
        _ => "is malformed".into(),
    })?;
    let context = match (file.current_context.as_deref().unwrap_or_default(), &file.contexts[..]) {
        ("", [only]) => only,
        ("", _) => return Err("has no current-context".into()),
        (name, all) => all.iter().find(|it| it.name == name).ok_or("lacks its current context")?,
    };
    let options = KubeConfigOptions { context: Some(context.name.clone()), ..Default::default() };
    let context = context.context.clone().ok_or("has an empty context")?;
    // What is not checked is dropped.
    file.clusters.retain(|it| it.name == context.cluster);
    file.auth_infos.retain(|it| Some(&it.name) == context.user.as_ref());
    if file.clusters.is_empty() || file.auth_infos.is_empty() {
        return Err("lacks the cluster or the user of its current context".into());
    }
    file.clusters.iter().filter_map(|it| it.cluster.as_ref()).try_for_each(check_cluster)?;
    file.auth_infos.iter().filter_map(|it| it.auth_info.as_ref()).try_for_each(check_user)?;
    let config = Config::from_custom_kubeconfig(file, &options).await;
    let config = config.map_err(|_| "has a malformed server or certificate-authority-data")?;
    if config.cluster_url.scheme_str() != Some("https") {
        return Err("has a server that is not https".into());
    }
    Ok(config)
}

fn check_cluster(cluster: &Cluster) -> Result<(), String> {
    if cluster.proxy_url.as_ref().is_some_and(|url| !url.is_empty()) {
        return Err("has proxy-url, which is not supported".into());
    }
    refuse([("certificate-authority", cluster.certificate_authority.is_some())])
}

fn check_user(user: &AuthInfo) -> Result<(), String> {
    refuse([
        ("exec", user.exec.is_some()),
        ("auth-provider", user.auth_provider.is_some()),
        ("tokenFile", user.token_file.is_some()),
        ("client-certificate", user.client_certificate.is_some()),
        ("client-key", user.client_key.is_some()),
    ])
}

fn refuse<const N: usize>(fields: [(&str, bool); N]) -> Result<(), String> {
    let set = fields.into_iter().find(|(_, is_set)| *is_set);
    set.map_or(Ok(()), |(field, _)| Err(format!("has {field}, but may hold only inline credentials")))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: &str = "apiVersion: v1
kind: Config
current-context: a
contexts:
- {name: a, context: {cluster: a, user: a}}
clusters:
- {name: a, cluster: {server: 'https://127.0.0.1:1'}}
users:
- {name: unused, user: {tokenFile: /nowhere}}
- {name: a, user: {token: hunter2}}
";

    #[tokio::test]
    async fn a_kubeconfig_is_read_however_it_was_saved() {
        let texts = [
            PLAIN.to_owned(),
            PLAIN.replace('\n', "\r\n"),
            format!("\u{feff}{PLAIN}"),
            format!("# Mine\n---\n{PLAIN}\n\n"),
            PLAIN.replace("current-context: a", "current-context: ''"),
        ];
        for text in texts {
            assert_eq!(read(text.as_bytes()).await.unwrap().cluster_url, "https://127.0.0.1:1/", "{text}");
        }
    }

    #[tokio::test]
    async fn a_token_may_end_in_a_line_break_but_not_hold_one() {
        let remotes = Remotes { binary: "test".into(), fence: Fence::default() };
        for (token, is_usable) in [(r#""hunter2\n""#, true), (r#""hunter\n2""#, false), ("hünter2", false)] {
            let text =
                PLAIN.replace("hunter2", token).replace(":1'}", ":1', insecure-skip-tls-verify: true}");
            assert_eq!(remotes.connect(text.as_bytes()).await.is_ok(), is_usable, "{token}");
        }
    }

    #[tokio::test]
    async fn what_would_act_inside_this_process_is_refused_and_nothing_is_quoted() {
        let (token, server) = ("token: hunter2", "server: 'https://127.0.0.1:1'");
        let cases = [
            (token, "exec: {command: hunter2, apiVersion: v1}", "has exec"),
            (token, "auth-provider: {name: gcp, config: {cmd-path: hunter2}}", "has auth-provider"),
            (token, "tokenFile: hunter2", "has tokenFile"),
            (token, "client-certificate: hunter2", "has client-certificate"),
            (token, "client-key: hunter2", "has client-key"),
            (token, "token: [hunter2", "malformed in line 10"),
            (server, "server: 'https://a', certificate-authority: hunter2", "has certificate-authority"),
            (server, "server: 'https://a', certificate-authority-data: hunter2!", "malformed"),
            (server, "server: 'https://a', proxy-url: 'http://hunter2'", "has proxy-url"),
            (server, "server: 'http://hunter2'", "not https"),
            ("current-context: a", "current-context: hunter2", "lacks its current context"),
            ("user: a}", "user: hunter2}", "lacks the cluster or the user"),
        ];
        for (plain, instead, cause) in cases {
            let error = read(PLAIN.replace(plain, instead).as_bytes()).await.unwrap_err();
            assert!(error.contains(cause) && !error.contains("hunter2"), "{instead}: {error}");
        }
    }
}
