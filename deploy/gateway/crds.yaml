# Written by `cargo xtask manifests`. Change its source in xtask/src/manifests, or patch it in an overlay.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/component: controller-gateway
    app.kubernetes.io/name: oarlock
  name: controlplanes.gateway-operator.konghq.com
spec:
  group: gateway-operator.konghq.com
  names:
    kind: ControlPlane
    listKind: ControlPlaneList
    plural: controlplanes
    shortNames:
    - kocp
    singular: controlplane
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Provisioned")].status
      name: Provisioned
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: A Kong Ingress Controller, which configures a DataPlane.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The controller to run, and what it may see.
            properties:
              dataplane:
                description: The DataPlane in this namespace to configure. No pod runs without one.
                type: string
              deployment:
                description: The pods. Their main container is named controller.
                properties:
                  podTemplateSpec:
                    description: Merged over the generated template, as a strategic merge patch. It must name the main container's image.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  replicas:
                    description: How many; 1 if unset.
                    format: int32
                    minimum: 0
                    type: integer
                  rollout:
                    description: Not supported.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  scaling:
                    description: Not supported.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              extensions:
                description: Not supported.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              gatewayClass:
                description: "Has no effect, as status says: a GatewayClass chooses by its controllerName."
                type: string
              ingressClass:
                description: The class of the Ingresses that it serves; kong if unset.
                type: string
              watchNamespaces:
                description: Where it looks for routes and Secrets; everywhere if unset.
                properties:
                  list:
                    description: Each needs a WatchNamespaceGrant.
                    items:
                      type: string
                    type: array
                  type:
                    description: All of them, the ControlPlane's own, or that and those in the list.
                    enum:
                    - all
                    - own
                    - list
                    type: string
                required:
                - type
                type: object
            type: object
          status:
            description: How it is doing.
            properties:
              conditions:
                description: Provisioned, WatchNamespaceGrantValid and Ready.
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The generation of the object on which it was based.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: Why, in one CamelCase word for programs.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect, in CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/component: controller-gateway
    app.kubernetes.io/name: oarlock
  name: dataplanes.gateway-operator.konghq.com
spec:
  group: gateway-operator.konghq.com
  names:
    kind: DataPlane
    listKind: DataPlaneList
    plural: dataplanes
    shortNames:
    - kodp
    singular: dataplane
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.service
      name: Service
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: A Kong proxy with no database.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The proxy to run.
            properties:
              deployment:
                description: The pods. Their main container is named proxy.
                properties:
                  podTemplateSpec:
                    description: Merged over the generated template, as a strategic merge patch. It must name the main container's image.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  replicas:
                    description: How many; 1 if unset.
                    format: int32
                    minimum: 0
                    type: integer
                  rollout:
                    description: Not supported.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  scaling:
                    description: Not supported.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              extensions:
                description: Not supported.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              network:
                description: How traffic reaches it.
                properties:
                  konnectCertificate:
                    description: Not supported.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  services:
                    description: Its Services.
                    properties:
                      ingress:
                        description: The one that takes traffic.
                        properties:
                          annotations:
                            additionalProperties:
                              type: string
                            description: The Service's annotations.
                            type: object
                          externalTrafficPolicy:
                            description: Cluster or Local.
                            type: string
                          name:
                            description: In place of the generated name.
                            type: string
                          ports:
                            description: In place of 80 and 443.
                            items:
                              description: A port of the Service.
                              properties:
                                name:
                                  description: The port's number is added to one that is missing or taken.
                                  type: string
                                nodePort:
                                  description: Its number on each node.
                                  format: int32
                                  type: integer
                                port:
                                  description: Its number.
                                  format: int32
                                  type: integer
                                targetPort:
                                  description: The number or name of the pods' port; 8000 if unset.
                                  x-kubernetes-int-or-string: true
                              type: object
                            type: array
                          type:
                            description: LoadBalancer if unset.
                            enum:
                            - LoadBalancer
                            - NodePort
                            - ClusterIP
                            type: string
                        type: object
                    type: object
                type: object
              pluginsToInstall:
                description: Not supported.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              resources:
                description: Not supported.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
          status:
            description: How it is doing.
            properties:
              addresses:
                description: Those of the load balancer, then those within the cluster.
                items:
                  description: Where a proxy is reached.
                  properties:
                    sourceType:
                      description: PublicLoadBalancer, PrivateLoadBalancer or PrivateIP.
                      type: string
                    type:
                      description: IPAddress or Hostname.
                      type: string
                    value:
                      description: The address.
                      type: string
                  type: object
                type: array
              conditions:
                description: Ready.
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The generation of the object on which it was based.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: Why, in one CamelCase word for programs.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect, in CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              readyReplicas:
                description: How many of them are ready.
                format: int32
                type: integer
              replicas:
                description: How many pods there are.
                format: int32
                type: integer
              selector:
                description: The value of the label gateway-operator.konghq.com/selector on its pods. Set once.
                type: string
              service:
                description: The name of the Service that takes traffic.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.deployment.replicas
        statusReplicasPath: .status.replicas
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/component: controller-gateway
    app.kubernetes.io/name: oarlock
  name: watchnamespacegrants.gateway-operator.konghq.com
spec:
  group: gateway-operator.konghq.com
  names:
    kind: WatchNamespaceGrant
    listKind: WatchNamespaceGrantList
    plural: watchnamespacegrants
    singular: watchnamespacegrant
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Lets ControlPlanes of other namespaces watch this one.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Who may watch this namespace.
            properties:
              from:
                description: Each of them may.
                items:
                  description: The objects of a kind in a namespace.
                  properties:
                    group:
                      description: Their API group.
                      enum:
                      - gateway-operator.konghq.com
                      type: string
                    kind:
                      description: Their kind.
                      enum:
                      - ControlPlane
                      type: string
                    namespace:
                      description: Their namespace.
                      type: string
                  required:
                  - group
                  - kind
                  - namespace
                  type: object
                type: array
            type: object
        type: object
    served: true
    storage: true
