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
    let mut base = vec![
        ("namespace", labelled("api", vec![namespace])),
        ("crd", labelled("api", vec![workload::crd()])),
        ("roles", labelled("api", roles::for_people())),
        ("admission", labelled("admission", admission::objects())),
    ];
    let mut files = vec![
        ("Chart.yaml".to_owned(), yaml(&[chart::description()])?),
        ("values.schema.json".to_owned(), format!("{:#}\n", chart::schema())),
        ("monitoring/dashboard.json".to_owned(), format!("{:#}\n", dashboard::dashboard())),
    ];
    for binary in Binary::ALL {
        let own = [roles::for_binary(binary), deployment::objects(binary)].concat();
        let Some((extension, crds)) = binary.extension() else {
            base.push((binary.name(), labelled(binary.name(), own)));
            continue;
        };
        let rest = [admission::for_extension(&extension), roles::for_extension(&extension), own].concat();
        let parts = vec![("crds", labelled(binary.name(), crds)), ("install", labelled(binary.name(), rest))];
        files.extend(kustomization(&format!("{}/", extension.name), "", parts)?);
    }
    files.extend(kustomization("", "base/", base)?);
    Ok(files)
}

/// A kustomization in `folder`, and its files in the folder `below` that.
fn kustomization(folder: &str, below: &str, parts: Vec<(&str, Vec<Value>)>) -> Result<Vec<(String, String)>> {
    let resources: Value = parts.iter().map(|(name, _)| format!("{below}{name}.yaml")).collect();
    let own = json!({"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": resources});
    let files = parts.into_iter().map(|(name, objects)| (format!("{below}{name}"), objects));
    files
        .chain([("kustomization".into(), vec![own])])
        .map(|(name, objects)| Ok((format!("{folder}{name}.yaml"), yaml(&objects)?)))
        .collect()
}

fn labelled(component: &str, mut objects: Vec<Value>) -> Vec<Value> {
    for object in &mut objects {
        for (key, value) in labels(component).as_object().into_iter().flatten() {
            object["metadata"]["labels"][key] = value.clone();
        }
    }
    objects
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
