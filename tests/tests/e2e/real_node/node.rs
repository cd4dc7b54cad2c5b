//! containerd, a kubelet, kube-proxy and a scheduler, inside `tests/isolate.sh`.

use std::{env, fs, net::Ipv4Addr, path::Path, process::Command};

use oarlock_testbed::{ControlPlane, Process, Tools};
use oarlock_tests::Finished;
use oarlock_xtask::image::Buildah;
use serde_json::json;

/// What `deploy/examples` runs. Here it is Debian's static build, since nothing can be pulled.
pub const BUSYBOX: &str = "busybox:1.36";
const ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 200, 0, 1);
const PODS: &str = "10.244.0.0/24";

pub struct RealNode {
    _daemons: Vec<Process>,
    pub plane: ControlPlane,
}

async fn run(line: &str) -> Finished {
    let (program, args) = line.split_once(' ').unwrap();
    let mut command = Command::new(program);
    command.args(args.split(' '));
    Finished::of(command, "").await
}

impl RealNode {
    /// Starts a cluster of one node that has this image and busybox.
    pub async fn start(archive: &Path) -> Self {
        assert!(
            env::var_os("OARLOCK_ISOLATED").is_some(),
            "this would change the machine; run `cargo xtask real-node`"
        );
        for line in [
            "link add node type bridge".to_owned(),
            format!("address add {ADDRESS}/24 dev node"),
            "link set node up".to_owned(),
            format!("route add {} dev node", ControlPlane::SERVICES),
        ] {
            run(&format!("ip {line}")).await.success();
        }
        let plane = ControlPlane::builder().real_node(ADDRESS).start().await.unwrap();
        let dir = plane.dir();
        let spawn = |program: &Path, args: &str| {
            let (mut command, log) = (Command::new(program), dir.join(program.file_name().unwrap()));
            Process::spawn(command.current_dir(dir).args(args.split(' ')), log.with_extension("log")).unwrap()
        };
        write_configuration(dir);
        let containerd = spawn("containerd".as_ref(), "--config=containerd.toml");
        containerd.wait_until("containerd", || async { run("ctr version").await.code == 0 }).await.unwrap();
        for archive in [archive, &busybox_archive(dir)] {
            let mut import = Command::new("ctr");
            import.args(["--namespace=k8s.io", "images", "import"]).arg(archive);
            Finished::of(import, "").await.success();
        }

        let kubernetes = |program: &str, args: &str| {
            spawn(&Tools::for_real_node(program).unwrap(), &format!("--kubeconfig=kubeconfig {args}"))
        };
        // By default it would change limits of the whole machine.
        let modest = "--oom-score-adj=0 --conntrack-max-per-core=0 --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0";
        let kubelet = kubernetes(
            "kubelet",
            &format!("--config=kubelet.json --hostname-override=real --node-ip={ADDRESS}"),
        );
        let is_ready = || async {
            plane.kubectl(["wait", "--for=condition=Ready", "node/real", "--timeout=0"]).await?.success()
        };
        kubelet.wait_until("the node to be ready", is_ready).await.unwrap();
        let daemons = vec![
            kubernetes("kube-scheduler", "--leader-elect=false --secure-port=0"),
            kubernetes("kube-proxy", &format!("--hostname-override=real --cluster-cidr={PODS} {modest}")),
            kubelet,
            containerd,
        ];
        Self { _daemons: daemons, plane }
    }
}

fn write_configuration(dir: &Path) {
    // Without CAP_SYS_RESOURCE, a negative OOM score is refused.
    let containerd = format!(
        r#"version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{BUSYBOX}"
restrict_oom_score_adj = true
cni = {{ bin_dir = "/usr/lib/cni", conf_dir = {:?} }}
"#,
        dir.join("cni")
    );
    let bridge = json!({"type": "bridge", "bridge": "pods", "isDefaultGateway": true, "hairpinMode": true, "ipam": {"type": "host-local", "subnet": PODS}});
    let kubelet = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
        "authorization": {"mode": "AlwaysAllow"},
        "cgroupDriver": "cgroupfs",
        "failSwapOn": false,
        "oomScoreAdj": 0,
        "maxOpenFiles": 4096,
        "resolvConf": "",
        "volumePluginDir": dir.join("volume-plugins"),
        // An image that was collected could not be pulled again.
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"memory.available": "100Mi"},
    });
    fs::create_dir(dir.join("cni")).unwrap();
    for (name, text) in [
        ("containerd.toml", containerd),
        (
            "cni/pods.conflist",
            json!({"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]}).to_string(),
        ),
        ("kubelet.json", kubelet.to_string()),
    ] {
        fs::write(dir.join(name), text).unwrap();
    }
}

/// Left to itself it sleeps, so it also serves as each pod's sandbox.
fn busybox_archive(dir: &Path) -> std::path::PathBuf {
    let (context, archive) = (dir.join("busybox"), dir.join("busybox.tar"));
    fs::create_dir_all(context.join("bin")).unwrap();
    fs::copy("/bin/busybox", context.join("bin/busybox")).unwrap();
    for program in ["sh", "sleep"] {
        std::os::unix::fs::symlink("busybox", context.join("bin").join(program)).unwrap();
    }
    let dockerfile = context.join("Dockerfile");
    fs::write(&dockerfile, "FROM scratch\nCOPY bin /bin\nENV PATH=/bin\nCMD [\"sleep\", \"2147483647\"]\n")
        .unwrap();
    let buildah = Buildah::new().unwrap();
    buildah.save(&buildah.build(&dockerfile, &context, &[]).unwrap(), BUSYBOX, &archive).unwrap();
    archive
}
