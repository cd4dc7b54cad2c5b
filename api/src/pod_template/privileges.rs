//! What would let a pod out of its namespace: the controls of the `baseline` Pod Security level.

use serde_json::Value;

use super::containers;
use crate::{json::items, problem::Findings};

const WHY: &str = "is beyond the baseline Pod Security level";
/// Those that container runtimes give by default, less NET_RAW.
const CAPABILITIES: [&str; 13] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];
const SELINUX_TYPES: [&str; 5] =
    ["", "container_t", "container_init_t", "container_kvm_t", "container_engine_t"];

/// For pods that are made where their author may have no rights, and no admission may check them. Unsafe
/// sysctls are left to the kubelet, which refuses them.
pub(crate) fn check_privileges(spec: &Value, field: &str, found: &mut Findings) {
    for host in ["hostNetwork", "hostPID", "hostIPC"].into_iter().filter(|host| spec[host] == true) {
        found.refuse(format_args!("{field}.{host}"), WHY);
    }
    for (index, _) in items(&spec["volumes"]).iter().enumerate().filter(|(_, it)| !it["hostPath"].is_null()) {
        found.refuse(format_args!("{field}.volumes[{index}].hostPath"), WHY);
    }
    check_context(&spec["securityContext"], field, found);
    for (list, index, container) in containers(spec) {
        let field = format!("{field}.{list}[{index}]");
        check_context(&container["securityContext"], &field, found);
        if items(&container["ports"])
            .iter()
            .any(|port| port["hostPort"].as_i64().is_some_and(|port| port != 0))
        {
            found.refuse(format_args!("{field}.ports"), format_args!("hostPort {WHY}"));
        }
        let hooks =
            ["livenessProbe", "readinessProbe", "startupProbe", "lifecycle/postStart", "lifecycle/preStop"];
        let hosts =
            hooks.iter().flat_map(|hook| ["httpGet", "tcpSocket"].map(|how| format!("/{hook}/{how}/host")));
        for path in hosts.filter(|path| container.pointer(path).is_some_and(is_set)) {
            found.refuse(format_args!("{field}{}", path.replace('/', ".")), WHY);
        }
    }
}

fn check_context(context: &Value, field: &str, found: &mut Findings) {
    let (added, selinux) = (items(&context["capabilities"]["add"]), &context["seLinuxOptions"]);
    let unknown = |value: &Value, known: &[&str]| !known.contains(&value.as_str().unwrap_or_default());
    let breaches = [
        ("privileged", context["privileged"] == true),
        ("capabilities.add", added.iter().any(|capability| unknown(capability, &CAPABILITIES))),
        ("procMount", unknown(&context["procMount"], &["", "Default"])),
        ("seccompProfile", context["seccompProfile"]["type"] == "Unconfined"),
        ("appArmorProfile", context["appArmorProfile"]["type"] == "Unconfined"),
        (
            "seLinuxOptions",
            unknown(&selinux["type"], &SELINUX_TYPES) || is_set(&selinux["user"]) || is_set(&selinux["role"]),
        ),
        ("windowsOptions.hostProcess", context["windowsOptions"]["hostProcess"] == true),
    ];
    for (name, _) in breaches.into_iter().filter(|(_, is_breach)| *is_breach) {
        found.refuse(format_args!("{field}.securityContext.{name}"), WHY);
    }
}

fn is_set(text: &Value) -> bool {
    text.as_str().is_some_and(|text| !text.is_empty())
}
