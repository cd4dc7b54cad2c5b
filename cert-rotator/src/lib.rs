//! Issues, rotates and publishes the serving certificate of a Kubernetes webhook.
