use super::*;

fn read(yaml: &str) -> Config {
    let (config, warnings) = Config::read(yaml).unwrap();
    assert_eq!(warnings, [], "{yaml}");
    config
}

#[test]
fn nothing_set_is_the_default() {
    for yaml in
        ["", "# nothing\n", "---\n", "{}", "appwrapper:\n", "appwrapper:\n  autopilot:\n  schedulerName:\n"]
    {
        assert_eq!(read(yaml), Config::default(), "{yaml:?}");
    }
}

#[test]
fn spellings_of_one_configuration_are_equal() {
    let mut expected = Config::default();
    expected.appwrapper.default_queue_name = "no".into();
    expected.appwrapper.user_rbac_admission_check = Some(false);
    expected.appwrapper.fault_tolerance.reset_pause = Period(Duration::from_secs(30));
    expected.appwrapper.fault_tolerance.retry_limit = 5;
    let plain = "appwrapper:\n  defaultQueueName: no\n  userRBACAdmissionCheck: false\n  faultTolerance:\n    resetPause: 30s\n    retryLimit: 5\n";
    let spellings = [
        plain.to_owned(),
        format!("\u{feff}{}", plain.replace('\n', "\r\n")),
        plain.to_lowercase(),
        plain.replace("30s", "30000000000"),
        plain.replace("30s", "3e+10"),
        plain.replace("false", "off").replace('5', "\"5\""),
        plain.replace("\n ", "\n   ").replace("appwrapper:", "appwrapper:\n  enabled: true\n  Config:"),
    ];
    for yaml in spellings {
        assert_eq!(read(&yaml), expected, "{yaml}");
    }
}

#[test]
fn a_resource_keeps_its_default_taints_unless_it_is_named() {
    let resources = |yaml: &str| {
        let taints = read(&format!("appwrapper: {{autopilot: {{resourceTaints: {yaml}}}}}"))
            .appwrapper
            .autopilot
            .resource_taints;
        taints.into_iter().map(|(name, taints)| format!("{name}={}", taints.len())).collect::<Vec<_>>()
    };
    assert_eq!(
        resources("{AMD.com/gpu: [{Key: k, value: 1, effect: NoExecute}]}"),
        ["AMD.com/gpu=1", "nvidia.com/gpu=3"]
    );
    assert_eq!(resources("{nvidia.com/gpu: null}"), ["nvidia.com/gpu=0"]);
}

#[test]
fn unknown_and_retired_keys_are_named() {
    let (config, warnings) =
        Config::read("appwrapper: {queueName: old, schedularName: s}\nkuberay: {}").unwrap();
    let warnings: Vec<_> = warnings.iter().map(ToString::to_string).collect();
    assert_eq!(
        warnings[0],
        "appwrapper.schedularName: is unknown and ignored; the nearest key is schedulerName"
    );
    assert!(warnings[1].starts_with("kuberay: is unknown"));
    assert_eq!(warnings[2], "appwrapper.queueName: is retired; write defaultQueueName");
    assert_eq!(config.appwrapper.default_queue_name, "old");
}

#[test]
fn a_mistake_names_its_key_and_reason() {
    let tolerance = |yaml: &str| format!("appwrapper: {{faultTolerance: {{{yaml}}}}}");
    let cases = [
        (tolerance("resetPause: 90"), "appwrapper.faultTolerance.resetPause: a bare 90 means nanoseconds"),
        (
            tolerance("resetPause: -90000000000"),
            "appwrapper.faultTolerance.resetPause: \"-90000000000ns\" is negative",
        ),
        (
            tolerance("resetPause: 25h"),
            "appwrapper.faultTolerance.resetPause: 25h is above gracePeriodCeiling, 24h",
        ),
        (
            tolerance("admissionGracePeriod: 6m"),
            "appwrapper.faultTolerance.admissionGracePeriod: 6m is above warmup",
        ),
        (tolerance("retryLimit: -1"), "appwrapper.faultTolerance.retryLimit: invalid value"),
        (
            tolerance("successTTLCeiling: 0"),
            "appwrapper.faultTolerance.successTTLCeiling: must be above zero",
        ),
        (tolerance("retryLimit: 1, RetryLimit: 2"), "appwrapper.faultTolerance.retryLimit: is set twice"),
        (
            "appwrapper: {schedulerName: My Scheduler}".into(),
            "appwrapper.schedulerName: \"My Scheduler\" is not",
        ),
        (
            "appwrapper: {autopilot: {resourceTaints: {gpu: [{key: k, effect: Evict}]}}}".into(),
            "appwrapper.autopilot.resourceTaints.gpu[0].effect",
        ),
        ("appwrapper: [1]".into(), "appwrapper: must be a map"),
        ("appwrapper:\n\tschedulerName: s".into(), "YAML: "),
    ];
    for (yaml, expected) in cases {
        let error = Config::read(&yaml).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{yaml}: {error}");
    }
}
