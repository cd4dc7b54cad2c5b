//! The command line.

use oarlock_api::{binding::Component, quantity::Quantity};

/// The flags that only this binary has.
#[derive(Clone, Debug, clap::Args)]
pub struct Settings {
    /// The installation's DNS name. Pushers run only if this and their image are set
    #[arg(long, env = "VERRAZZANO_URI", value_name = "NAME", default_value = "")]
    pub verrazzano_uri: String,

    /// Image of the Prometheus pusher
    #[arg(long, env = "PROMETHEUS_PUSHER_IMAGE", value_name = "IMAGE", default_value = "")]
    pub pusher_image: String,

    /// Push every binding's metrics to the system's gateway
    #[arg(long, env = "USE_SYSTEM_VMI", value_parser = clap::builder::FalseyValueParser::new())]
    pub use_system_vmi: bool,

    /// Pull Secrets for the pushers and micro-operators, taken from each binding's namespace
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub pull_secrets: Vec<String>,

    /// Image of the WebLogic micro-operator
    #[arg(long, env = "WLS_MICRO_IMAGE", value_name = "IMAGE", default_value = "")]
    pub weblogic_image: String,

    /// Image of the Coherence micro-operator
    #[arg(long, env = "COH_MICRO_IMAGE", value_name = "IMAGE", default_value = "")]
    pub coherence_image: String,

    /// Image of the Helidon micro-operator. With none, Helidon applications run directly
    #[arg(long, env = "HELIDON_MICRO_IMAGE", value_name = "IMAGE", default_value = "")]
    pub helidon_image: String,

    /// Memory request of the WebLogic micro-operator
    #[arg(long, env = "WLS_MICRO_REQUEST_MEMORY", value_name = "AMOUNT", default_value = "32Mi", value_parser = amount)]
    pub weblogic_memory: String,

    /// Memory request of the Coherence micro-operator
    #[arg(long, env = "COH_MICRO_REQUEST_MEMORY", value_name = "AMOUNT", default_value = "28Mi", value_parser = amount)]
    pub coherence_memory: String,

    /// Memory request of the Helidon micro-operator
    #[arg(long, env = "HELIDON_MICRO_REQUEST_MEMORY", value_name = "AMOUNT", default_value = "24Mi", value_parser = amount)]
    pub helidon_memory: String,
}

fn amount(text: &str) -> Result<String, String> {
    text.parse::<Quantity>().map(|_| text.trim().to_owned())
}

/// The operator that all components of one type on a cluster share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MicroOperator<'a> {
    pub name: &'static str,
    pub image: &'a str,
    pub memory: &'a str,
}

impl Settings {
    /// Those of WebLogic, Coherence and Helidon, if they have an image.
    pub(crate) fn operators(&self) -> [Option<MicroOperator<'_>>; 3] {
        [
            ("verrazzano-wko-operator", &self.weblogic_image, &self.weblogic_memory),
            ("verrazzano-coh-cluster-operator", &self.coherence_image, &self.coherence_memory),
            ("verrazzano-helidon-app-operator", &self.helidon_image, &self.helidon_memory),
        ]
        .map(|(name, image, memory)| (!image.is_empty()).then_some(MicroOperator { name, image, memory }))
    }

    pub(crate) fn operator_of(&self, component: Component<'_>) -> Option<MicroOperator<'_>> {
        let [weblogic, coherence, helidon] = self.operators();
        match component {
            Component::Generic(_) => None,
            Component::WebLogic(_) => weblogic,
            Component::Coherence(_) => coherence,
            Component::Helidon(_) => helidon,
        }
    }

    /// Whether we make the component's own Deployment.
    pub(crate) fn runs(&self, component: Component<'_>) -> bool {
        matches!(component, Component::Generic(_) | Component::Helidon(_))
            && self.operator_of(component).is_none()
    }

    pub(crate) fn has_pushers(&self) -> bool {
        !self.verrazzano_uri.is_empty() && !self.pusher_image.is_empty()
    }
}
