//! From YAML as admins write it to a checked [`Config`].

use schemars::generate::SchemaSettings;
use serde_json::{Map, Value};

use super::{Autopilot, Config, FaultTolerance, Period};
use crate::{
    duration::Shown,
    names::{is_dns_subdomain, is_label_value},
    problem::{Problem, Quoted, nearest},
};

/// Keys under `appwrapper` from early releases of the Go operator, and where each is now.
const RENAMED: [(&str, &[&str]); 2] = [
    ("queueName", &["defaultQueueName"]),
    ("manageJobsWithoutQueueName", &["kueueJobReconciller", "manageJobsWithoutQueueName"]),
];

impl Config {
    /// Reads the YAML of the ConfigMap, whose keys may be in any letter case. Also returns a warning
    /// for each key that is unknown or retired.
    pub fn read(yaml: &str) -> Result<(Self, Vec<Problem>), Problem> {
        // Scalars stay text until the schema says what they are: a queue may be called `no` or `007`.
        let options = serde_saphyr::options! {
            strict_booleans: true,
            leading_zero_numbers_as_strings: true,
            with_snippet: false,
        };
        let mut document: Value = serde_saphyr::from_str_with_options(yaml, options)
            .map_err(|error| Problem::new("YAML", error))?;
        let mut warnings = Vec::new();
        if let Some(section) = entry(&mut document, "appwrapper").and_then(Value::as_object_mut) {
            unnest(section);
        }
        let settings = SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true);
        let schema = settings.into_generator().into_root_schema_for::<Self>().to_value();
        let retired = entry(&mut document, "appwrapper").and_then(Value::as_object_mut).map(take_retired);
        let mut document = conform(document, &schema, "", &mut warnings)?;
        for (old, new, value) in retired.into_iter().flatten() {
            warnings.push(Problem::new(
                format!("appwrapper.{old}"),
                format!("is retired; write {}", new.join(".")),
            ));
            let place = new.iter().try_fold(&mut document["appwrapper"], |parent, key| {
                (parent.is_object() || parent.is_null()).then(|| &mut parent[key])
            });
            if let Some(place) = place.filter(|place| place.is_null()) {
                *place = value;
            }
        }
        let mut config: Self = serde_path_to_error::deserialize(document)
            .map_err(|error| Problem::new(error.path(), error.inner()))?;
        for (resource, taints) in Autopilot::default().resource_taints {
            config.appwrapper.autopilot.resource_taints.entry(resource).or_insert(taints);
        }
        config.check()?;
        Ok((config, warnings))
    }

    /// The namespace and name of Kueue's ConfigMap.
    pub fn kueue_config_map(&self) -> (&str, &str) {
        match self.appwrapper.kueue_config_map.as_str() {
            "" => ("kueue-system", "kueue-manager-config"),
            named => named.split_once('/').unwrap_or(("kueue-system", named)),
        }
    }

    fn check(&self) -> Result<(), Problem> {
        let (wrappers, certificates) = (&self.appwrapper, &self.cert_management);
        let (kueue_namespace, kueue_name) = self.kueue_config_map();
        let names = [
            ("appwrapper.schedulerName", &*wrappers.scheduler_name, true),
            ("appwrapper.slackQueueName", &wrappers.slack_queue_name, true),
            ("appwrapper.kueueConfigMap", kueue_namespace, false),
            ("appwrapper.kueueConfigMap", kueue_name, false),
            ("certManagement.namespace", &certificates.namespace, true),
            ("certManagement.webhookServiceName", &certificates.webhook_service_name, false),
            ("certManagement.webhookSecretName", &certificates.webhook_secret_name, false),
            ("certManagement.mutatingWebhookConfigName", &certificates.mutating_webhook_config_name, false),
            (
                "certManagement.validatingWebhookConfigName",
                &certificates.validating_webhook_config_name,
                false,
            ),
        ];
        for (key, name, may_be_empty) in names {
            if !(is_dns_subdomain(name) || (may_be_empty && name.is_empty())) {
                return Err(Problem::new(key, format!("{} is not a legal name", Quoted(name))));
            }
        }
        if !is_label_value(&wrappers.default_queue_name) {
            return Err(Problem::new("appwrapper.defaultQueueName", "must be a legal label value"));
        }
        if !(1..=100).contains(&wrappers.autopilot.prefer_no_schedule_weight) {
            return Err(Problem::new("appwrapper.autopilot.preferNoScheduleWeight", "must be from 1 to 100"));
        }
        for (resource, taints) in &wrappers.autopilot.resource_taints {
            if let Some(index) =
                taints.iter().position(|taint| taint.key.is_empty() || !is_label_value(&taint.value))
            {
                let key = format!("appwrapper.autopilot.resourceTaints.{resource}[{index}]");
                return Err(Problem::new(key, "must have the key and value of a legal label"));
            }
        }
        wrappers.fault_tolerance.check()
    }
}

impl FaultTolerance {
    /// A default above its bound is capped; a value that was chosen and cannot apply is a mistake.
    fn check(&self) -> Result<(), Problem> {
        type Read = fn(&FaultTolerance) -> Period;
        let ceiling = ("gracePeriodCeiling", self.grace_period_ceiling);
        let bounded: [(&str, Read, _); 6] = [
            ("admissionGracePeriod", |of| of.admission_grace_period, ceiling),
            (
                "admissionGracePeriod",
                |of| of.admission_grace_period,
                ("warmupGracePeriod", self.warmup_grace_period),
            ),
            ("warmupGracePeriod", |of| of.warmup_grace_period, ceiling),
            ("failureGracePeriod", |of| of.failure_grace_period, ceiling),
            ("resetPause", |of| of.reset_pause, ceiling),
            ("deletionGracePeriod", |of| of.deletion_grace_period, ceiling),
        ];
        let wrong =
            |key, why: String| Err(Problem::new(format_args!("appwrapper.faultTolerance.{key}"), why));
        for (key, read, (bound_key, bound)) in bounded {
            if read(self) > bound && read(self) != read(&Self::default()) {
                return wrong(
                    key,
                    format!("{} is above {bound_key}, {}", Shown(read(self).0), Shown(bound.0)),
                );
            }
        }
        if self.reset_pause_factor < 1.0 {
            return wrong("resetPauseFactor", "must be at least 1".into());
        }
        if self.active_deadline.is_some_and(|period| period.0.is_zero()) {
            return wrong("activeDeadline", "must be above zero; leave it unset for none".into());
        }
        if self.success_ttl_ceiling.0.is_zero() {
            return wrong("successTTLCeiling", "must be above zero".into());
        }
        Ok(())
    }
}

fn entry<'a>(map: &'a mut Value, name: &str) -> Option<&'a mut Value> {
    map.as_object_mut()?.iter_mut().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

fn take(map: &mut Map<String, Value>, name: &str) -> Option<Value> {
    let key = map.keys().find(|key| key.eq_ignore_ascii_case(name))?.clone();
    map.remove(&key)
}

/// OpenShift AI keeps the settings under `appwrapper.Config`, beside a switch for its own operator.
fn unnest(section: &mut Map<String, Value>) {
    if let Some(Value::Object(nested)) = take(section, "config") {
        take(section, "enabled");
        section.extend(nested);
    }
}

fn take_retired(section: &mut Map<String, Value>) -> Vec<(&'static str, &'static [&'static str], Value)> {
    RENAMED
        .iter()
        .filter_map(|&(old, new)| Some((old, new, take(section, old).filter(|value| !value.is_null())?)))
        .collect()
}

/// Gives keys the schema's spelling and scalars its types, and drops nulls and unknown keys.
fn conform(value: Value, schema: &Value, path: &str, warnings: &mut Vec<Problem>) -> Result<Value, Problem> {
    let below = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
    Ok(match (value, schema["type"].as_str().unwrap_or_default()) {
        (Value::Null, "object") => Map::new().into(),
        (Value::Null, "array") => Value::Array(Vec::new()),
        (Value::Object(entries), "object") => {
            let mut conformed = Map::new();
            for (key, value) in entries {
                let Some(properties) = schema["properties"].as_object() else {
                    let value = conform(value, &schema["additionalProperties"], &below(&key), warnings)?;
                    conformed.insert(key, value);
                    continue;
                };
                match properties.iter().find(|(known, _)| known.eq_ignore_ascii_case(&key)) {
                    None => {
                        let nearest =
                            nearest(&key, properties.keys().map(String::as_str)).unwrap_or_default();
                        let field = below(&key.escape_debug().to_string());
                        warnings.push(Problem::new(
                            field,
                            format!("is unknown and ignored; the nearest key is {nearest}"),
                        ));
                    }
                    Some((known, _)) if conformed.contains_key(known) => {
                        return Err(Problem::new(below(known), "is set twice"));
                    }
                    Some(_) if value.is_null() => {}
                    Some((known, schema)) => drop(
                        conformed.insert(known.clone(), conform(value, schema, &below(known), warnings)?),
                    ),
                }
            }
            conformed.into()
        }
        (_, "object") => {
            return Err(Problem::new(
                if path.is_empty() { "YAML" } else { path },
                "must be a map of settings",
            ));
        }
        (Value::Array(items), "array") => {
            let each = |(index, item)| conform(item, &schema["items"], &format!("{path}[{index}]"), warnings);
            items.into_iter().enumerate().map(each).collect::<Result<_, _>>()?
        }
        (Value::Number(number), "string") if !number.is_f64() => number.to_string().into(),
        (Value::String(text), "integer") => text.parse::<i64>().map_or_else(|_| text.into(), Value::from),
        (Value::String(text), "boolean") => {
            serde_saphyr::from_str::<bool>(&text).map_or_else(|_| text.into(), Value::from)
        }
        (value, _) => value,
    })
}
