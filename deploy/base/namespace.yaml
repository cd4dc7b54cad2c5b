# Written by `cargo xtask manifests`. Change its source in xtask/src/manifests, or patch it in an overlay.
apiVersion: v1
kind: Namespace
metadata:
  labels:
    app.kubernetes.io/component: api
    app.kubernetes.io/name: oarlock
    pod-security.kubernetes.io/enforce: restricted
  name: appwrapper-system
