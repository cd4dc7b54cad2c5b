//! A local Kubernetes control plane and a simulated node, for testing controllers.
