//! Oarlock's admission webhook.
