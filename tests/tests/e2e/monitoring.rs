//! The dashboard and the alerts, on a real Prometheus that scrapes the real binaries.

use std::{fs, process::Command};

use oarlock_testbed::{Process, free_port};
use oarlock_tests::{Cluster, Finished, Team, manifest::*};
use oarlock_xtask::{Binary, root, stack::http_get};
use serde_json::{Value, json};

async fn query(port: u16, expression: &str) -> Result<(), String> {
    let escaped: String = expression.bytes().map(|byte| format!("%{byte:02x}")).collect();
    let reply =
        http_get(port, &format!("/api/v1/query?query={escaped}")).await.map_err(|error| error.to_string())?;
    let samples = serde_json::from_str::<Value>(&reply).unwrap()["data"]["result"].take();
    (samples[0].is_object()).then_some(()).ok_or(reply)
}

#[tokio::test]
#[ignore = "needs prometheus and promtool"]
async fn each_panel_has_data_and_each_alert_reads_metrics_that_exist() {
    let folder = root().join("deploy/monitoring");
    for line in ["check rules alerts.yaml", "test rules alerts.test.yaml"] {
        let mut promtool = Command::new("promtool");
        promtool.args(line.split(' ')).current_dir(&folder);
        Finished::of(promtool, "").await.success();
    }

    let cluster = Cluster::running("").await;
    let plane = &cluster.stack.plane;
    let job = |(binary, port): (Binary, u16)| {
        json!({
            "job_name": format!("{}-metrics", binary.object_name()),
            "scheme": "https",
            "tls_config": {"insecure_skip_verify": true},
            "authorization": {"credentials_file": "token"},
            "static_configs": [{"targets": [format!("127.0.0.1:{port}")]}],
        })
    };
    let kubectl = async |line: &str| plane.kubectl(line.split(' ')).await.unwrap().success().unwrap();
    kubectl("create serviceaccount scraper").await;
    kubectl("create clusterrolebinding scraper --clusterrole=oarlock-metrics-reader --serviceaccount=default:scraper").await;
    fs::write(plane.dir().join("token"), kubectl("create token scraper").await).unwrap();
    let ports = cluster.replicas.iter().map(|replica| replica.metrics_port);
    let config = json!({
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [folder.join("alerts.yaml")],
        "scrape_configs": Binary::CORE.into_iter().zip(ports).map(job).collect::<Value>(),
    });
    fs::write(plane.dir().join("prometheus.yml"), config.to_string()).unwrap();
    let (port, mut command) = (free_port().unwrap(), Command::new("prometheus"));
    command.current_dir(plane.dir()).args(["--config.file=prometheus.yml", "--storage.tsdb.path=samples"]);
    command.arg(format!("--web.listen-address=127.0.0.1:{port}"));
    let prometheus = Process::spawn(&mut command, plane.dir().join("prometheus.log")).unwrap();
    let has_data =
        async |expression: &str| prometheus.wait_until(expression, || query(port, expression)).await.unwrap();

    let team = Team::on(&cluster).await;
    let running = team.run(&solo("it").impatient(1)).await;
    team.exit("it", 1).await;
    team.ready_after(team.ended(&running).await.revision, "it").await;

    let dashboard: Value = serde_json::from_slice(&fs::read(folder.join("dashboard.json")).unwrap()).unwrap();
    for panel in dashboard["panels"].as_array().unwrap() {
        let expression = panel["targets"][0]["expr"].as_str().unwrap();
        has_data(&expression.replace("$__rate_interval", "1m").replace("$namespace", &team.namespace)).await;
    }
    let alerts: Value =
        serde_saphyr::from_str(&fs::read_to_string(folder.join("alerts.yaml")).unwrap()).unwrap();
    for rule in alerts["groups"][0]["rules"].as_array().unwrap() {
        // Of the words in these expressions, only the names of metrics have an underscore.
        let mut metrics = rule["expr"].as_str().unwrap().split(|c: char| !c.is_ascii_lowercase() && c != '_');
        while let Some(metric) = metrics.find(|word| word.contains('_')) {
            has_data(metric).await;
        }
    }
    has_data("absent(ALERTS)").await;
    cluster.replicas[1].process.signal(oarlock_testbed::Signal::Kill).unwrap();
    let job = "oarlock-controller-appwrapper-metrics";
    has_data(&format!(r#"ALERTS{{alertname="OarlockHasNoLeader", job="{job}"}}"#)).await;
}
