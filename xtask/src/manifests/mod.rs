//! The install in `deploy/`, generated from the types and from the rights that each binary declares.

mod admission;
mod chart;
mod dashboard;
mod deployment;
mod roles;

use anyhow::{Context, Result};
use oarlock_api::workload;
use serde_json::{Value, json};

use crate::{Binary, NAMESPACE, root};

const HEADER: &str = "# Written by `cargo xtask manifests`. Change its source in xtask/src/manifests, or patch it in an overlay.\n";

/// Writes every generated file.
pub fn write() -> Result<()> {
    for (name, text) in files()? {
        std::fs::write(root().join("deploy").join(&name), text)
            .with_context(|| format!("cannot write deploy/{name}"))?;
    }
    Ok(())
}

/// The name and text of each generated file.
fn files() -> Result<Vec<(String, String)>> {
    let namespace = json!({
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {"name": NAMESPACE, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}},
    });
    // The component label lets a takeover apply these one after another.
    let mut groups = vec![
        ("namespace", "api", vec![namespace]),
        ("crd", "api", vec![workload::crd()]),
        ("roles", "api", roles::for_people()),
        ("admission", "admission", admission::objects()),
    ];
    for binary in Binary::ALL {
        groups.push((
            binary.name(),
            binary.name(),
            [roles::for_binary(binary), deployment::objects(binary)].concat(),
        ));
    }
    let kustomization = json!({
        "apiVersion": "kustomize.config.k8s.io/v1beta1",
        "kind": "Kustomization",
        "resources": groups.iter().map(|(name, ..)| format!("base/{name}.yaml")).collect::<Value>(),
    });
    let mut files = vec![
        ("kustomization.yaml".to_owned(), yaml(&[kustomization])?),
        ("Chart.yaml".to_owned(), yaml(&[chart::description()])?),
        ("values.schema.json".to_owned(), format!("{:#}\n", chart::schema())),
        ("monitoring/dashboard.json".to_owned(), format!("{:#}\n", dashboard::dashboard())),
    ];
    for (name, component, mut objects) in groups {
        for object in &mut objects {
            for (key, value) in labels(component).as_object().into_iter().flatten() {
                object["metadata"]["labels"][key] = value.clone();
            }
        }
        files.push((format!("base/{name}.yaml"), yaml(&objects)?));
    }
    Ok(files)
}

fn labels(component: &str) -> Value {
    json!({"app.kubernetes.io/name": "oarlock", "app.kubernetes.io/component": component})
}

/// An object of a kind, with the fields of `body`. `namespaced` puts it in ours.
fn object(api_version: &str, kind: &str, name: &str, namespaced: bool, mut body: Value) -> Value {
    body["apiVersion"] = api_version.into();
    body["kind"] = kind.into();
    body["metadata"]["name"] = name.into();
    if namespaced {
        body["metadata"]["namespace"] = NAMESPACE.into();
    }
    body
}

fn yaml(objects: &[Value]) -> Result<String> {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    let documents: Result<Vec<_>, _> =
        objects.iter().map(|object| serde_saphyr::to_string_with_options(object, options.clone())).collect();
    Ok(format!("{HEADER}{}", documents?.join("---\n")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn deploy_is_what_the_sources_generate() {
        for (name, text) in super::files().unwrap() {
            let stored =
                std::fs::read_to_string(crate::root().join("deploy").join(&name)).unwrap_or_default();
            assert!(stored == text, "deploy/{name} is out of date; run `cargo xtask manifests`");
        }
    }
}
