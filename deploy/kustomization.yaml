# Written by `cargo xtask manifests`. Change its source in xtask/src/manifests, or patch it in an overlay.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- base/namespace.yaml
- base/crd.yaml
- base/roles.yaml
- base/admission.yaml
- base/webhook.yaml
- base/controller-appwrapper.yaml
- base/controller-workload.yaml
