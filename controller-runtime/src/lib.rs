//! A runtime for Kubernetes controllers: caches, queues, election, probes and metrics.
