# Written by `cargo xtask manifests`. Change its source in xtask/src/manifests, or patch it in an overlay.
apiVersion: v2
appVersion: "0.1.0"
description: Runs Kubernetes jobs as queued, fault-tolerant gangs
name: oarlock
version: "0.1.0"
