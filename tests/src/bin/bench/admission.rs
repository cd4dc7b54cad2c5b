//! Admission requests straight at the webhook.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use futures::future::try_join_all;
use http_body_util::{BodyExt, Full};
use hyper::{Request, client::conn::http1, header};
use hyper_util::rt::TokioIo;
use oarlock_api::{config::CertManagement, workload};
use oarlock_controller_runtime::crypto_provider;
use oarlock_tests::manifest::Edit;
use oarlock_webhook::{MUTATE_APPWRAPPER, VALIDATE_APPWRAPPER};
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::{
    load::{Load, NAMESPACE, gang_name, gangs, key},
    report::Figure,
    rig::{Operator, Rig},
};

const CONNECTIONS: usize = 16;
const DURATION: Duration = Duration::from_secs(5);

pub async fn throughput(operator: &Operator) -> Result<Vec<Figure>> {
    let rig = Rig::running(operator).await?;
    let load = Load::on(&rig).await?;
    load.run(gangs(0..1)).await?;
    let stored: Value = load.wrappers.get(&key(&gang_name(0))).await?.context("no wrapper")?.decode()?;
    let new = gangs(0..1).next().context("no gang")?.with("/metadata/namespace", NAMESPACE);
    let suspended = stored.clone().with("/spec/suspend", true);
    Ok(vec![
        Figure::new(
            "Admission: defaulting a create",
            rate(&rig, MUTATE_APPWRAPPER, review("CREATE", new, Value::Null)).await?,
            "/s",
        ),
        Figure::new(
            "Admission: validating an update",
            rate(&rig, VALIDATE_APPWRAPPER, review("UPDATE", suspended, stored)).await?,
            "/s",
        ),
    ])
}

fn review(operation: &str, object: Value, old_object: Value) -> Bytes {
    let wrappers = workload::resource();
    let request = json!({
        "uid": "5f2b0c1e-7d54-4c3a-9a1e-3b6f8d2c4e70",
        "kind": {"group": wrappers.group, "version": wrappers.version, "kind": wrappers.kind},
        "resource": {"group": wrappers.group, "version": wrappers.version, "resource": wrappers.plural},
        "name": object["metadata"]["name"],
        "namespace": NAMESPACE,
        "operation": operation,
        "userInfo": {"username": "admin", "uid": "1", "groups": ["system:masters", "system:authenticated"]},
        "object": object,
        "oldObject": old_object,
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
        .to_string()
        .into()
}

async fn rate(rig: &Rig<'_>, path: &str, review: Bytes) -> Result<f64> {
    let mut roots = RootCertStore::empty();
    for (_, pem) in rig.certificate_files().await?.iter().filter(|(name, _)| name == "ca.crt") {
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem).flatten());
    }
    let tls = ClientConfig::builder_with_provider(crypto_provider()).with_safe_default_protocol_versions()?;
    let tls = TlsConnector::from(Arc::new(tls.with_root_certificates(roots).with_no_client_auth()));
    let host = format!("{}.{}.svc", CertManagement::default().webhook_service_name, oarlock_xtask::NAMESPACE);
    let request = Request::post(path)
        .header(header::HOST, &host)
        .header(header::CONTENT_TYPE, "application/json")
        .body(Full::new(review))?;
    let began = Instant::now();
    let connection = async |_| {
        let stream = TcpStream::connect(("127.0.0.1", rig.admission_port())).await?;
        stream.set_nodelay(true)?;
        let (mut sender, driver) =
            http1::handshake(TokioIo::new(tls.connect(host.clone().try_into()?, stream).await?)).await?;
        tokio::spawn(driver);
        let mut answered = 0_u32;
        while began.elapsed() < DURATION {
            sender.ready().await?;
            let reply = sender.send_request(request.clone()).await?.into_body().collect().await?.to_bytes();
            let reply = std::str::from_utf8(&reply)?;
            ensure!(reply.contains(r#""allowed":true"#), "refused: {reply}");
            answered += 1;
        }
        Ok(answered)
    };
    let answered: u32 = try_join_all((0..CONNECTIONS).map(connection)).await?.into_iter().sum();
    Ok(f64::from(answered) / began.elapsed().as_secs_f64())
}
