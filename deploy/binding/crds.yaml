# Written by `cargo xtask manifests`. Change its source in xtask/src/manifests, or patch it in an overlay.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/component: controller-binding
    app.kubernetes.io/name: oarlock
  name: verrazzanomodels.verrazzano.io
spec:
  group: verrazzano.io
  names:
    kind: VerrazzanoModel
    listKind: VerrazzanoModelList
    plural: verrazzanomodels
    shortNames:
    - vm
    - vms
    singular: verrazzanomodel
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: The components of an application.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The components of an application. Each has a name of its own.
            properties:
              coherenceClusters:
                description: Not run; only their micro-operator is.
                items:
                  description: A Coherence cluster.
                  properties:
                    cacheConfig:
                      description: Its cache configuration.
                      type: string
                    connections:
                      description: What it talks to.
                      items:
                        description: Connections by their type.
                        properties:
                          coherence:
                            description: Not set up.
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          database:
                            description: Not set up.
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          ingress:
                            description: Not set up.
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          rest:
                            description: To other components.
                            items:
                              description: Tells every container where another component is.
                              properties:
                                environmentVariableForHost:
                                  description: The variable that gets its host.
                                  type: string
                                environmentVariableForPort:
                                  description: The variable that gets its port.
                                  type: string
                                target:
                                  description: That component.
                                  type: string
                              type: object
                            type: array
                        type: object
                      type: array
                    fluentdEnabled:
                      description: No log sidecar is run, as the binding's status says.
                      type: boolean
                    image:
                      description: Its image.
                      type: string
                    imagePullSecrets:
                      description: Secrets in this namespace.
                      items:
                        description: A reference by name.
                        properties:
                          name:
                            description: The name.
                            type: string
                        type: object
                      type: array
                    logging:
                      description: Settings of that sidecar.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    metrics:
                      description: Where its metrics are.
                      properties:
                        authSecret:
                          description: Not used.
                          type: string
                        endpoint:
                          description: The path; /metrics if unset.
                          type: string
                        interval:
                          description: Not used.
                          type: string
                      type: object
                    name:
                      description: The name of its Deployment and Service.
                      type: string
                    pofConfig:
                      description: Its POF configuration.
                      type: string
                    ports:
                      description: Its ports.
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                  type: object
                type: array
              description:
                description: For people.
                type: string
              genericComponents:
                description: Any pods.
                items:
                  description: A component of any pods.
                  properties:
                    connections:
                      description: What it talks to.
                      items:
                        description: Connections by their type.
                        properties:
                          coherence:
                            description: Not set up.
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          database:
                            description: Not set up.
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          ingress:
                            description: Not set up.
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          rest:
                            description: To other components.
                            items:
                              description: Tells every container where another component is.
                              properties:
                                environmentVariableForHost:
                                  description: The variable that gets its host.
                                  type: string
                                environmentVariableForPort:
                                  description: The variable that gets its port.
                                  type: string
                                target:
                                  description: That component.
                                  type: string
                              type: object
                            type: array
                        type: object
                      type: array
                    deployment:
                      description: A pod's spec, within the baseline Pod Security level.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    fluentdEnabled:
                      description: No log sidecar is run, as the binding's status says.
                      type: boolean
                    logging:
                      description: Settings of that sidecar.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    metrics:
                      description: Where its metrics are.
                      properties:
                        authSecret:
                          description: Not used.
                          type: string
                        endpoint:
                          description: The path; /metrics if unset.
                          type: string
                        interval:
                          description: Not used.
                          type: string
                      type: object
                    name:
                      description: The name of its Deployment and Service.
                      type: string
                    replicas:
                      description: How many pods; 1 if unset.
                      format: int32
                      minimum: 0
                      type: integer
                  type: object
                type: array
              helidonApplications:
                description: Run as generic components, unless the controller has an image for their micro-operator.
                items:
                  description: A Helidon application.
                  properties:
                    connections:
                      description: What it talks to.
                      items:
                        description: Connections by their type.
                        properties:
                          coherence:
                            description: Not set up.
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          database:
                            description: Not set up.
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          ingress:
                            description: Not set up.
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          rest:
                            description: To other components.
                            items:
                              description: Tells every container where another component is.
                              properties:
                                environmentVariableForHost:
                                  description: The variable that gets its host.
                                  type: string
                                environmentVariableForPort:
                                  description: The variable that gets its port.
                                  type: string
                                target:
                                  description: That component.
                                  type: string
                              type: object
                            type: array
                        type: object
                      type: array
                    env:
                      description: Environment variables.
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    fluentdEnabled:
                      description: No log sidecar is run, as the binding's status says.
                      type: boolean
                    image:
                      description: Its image.
                      type: string
                    imagePullSecrets:
                      description: Secrets in this namespace.
                      items:
                        description: A reference by name.
                        properties:
                          name:
                            description: The name.
                            type: string
                        type: object
                      type: array
                    logging:
                      description: Settings of that sidecar.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    metrics:
                      description: Where its metrics are.
                      properties:
                        authSecret:
                          description: Not used.
                          type: string
                        endpoint:
                          description: The path; /metrics if unset.
                          type: string
                        interval:
                          description: Not used.
                          type: string
                      type: object
                    name:
                      description: The name of its Deployment and Service.
                      type: string
                    port:
                      description: The Service's port; 8080 if unset.
                      format: int32
                      type: integer
                    targetPort:
                      description: The container's port; 8080 if unset.
                      format: int32
                      type: integer
                  type: object
                type: array
              weblogicDomains:
                description: Not run; only their micro-operator is.
                items:
                  description: A WebLogic domain.
                  properties:
                    adminPort:
                      description: The port of its admin server.
                      format: int32
                      type: integer
                    connections:
                      description: What it talks to.
                      items:
                        description: Connections by their type.
                        properties:
                          coherence:
                            description: Not set up.
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          database:
                            description: Not set up.
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          ingress:
                            description: Not set up.
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          rest:
                            description: To other components.
                            items:
                              description: Tells every container where another component is.
                              properties:
                                environmentVariableForHost:
                                  description: The variable that gets its host.
                                  type: string
                                environmentVariableForPort:
                                  description: The variable that gets its port.
                                  type: string
                                target:
                                  description: That component.
                                  type: string
                              type: object
                            type: array
                        type: object
                      type: array
                    domainCRValues:
                      description: The spec of its Domain.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    fluentdEnabled:
                      description: No log sidecar is run, as the binding's status says.
                      type: boolean
                    logging:
                      description: Settings of that sidecar.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    metrics:
                      description: Where its metrics are.
                      properties:
                        authSecret:
                          description: Not used.
                          type: string
                        endpoint:
                          description: The path; /metrics if unset.
                          type: string
                        interval:
                          description: Not used.
                          type: string
                      type: object
                    name:
                      description: The name of its Deployment and Service.
                      type: string
                    t3Port:
                      description: Its T3 port.
                      format: int32
                      type: integer
                  type: object
                type: array
            type: object
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/component: controller-binding
    app.kubernetes.io/name: oarlock
  name: verrazzanobindings.verrazzano.io
spec:
  group: verrazzano.io
  names:
    kind: VerrazzanoBinding
    listKind: VerrazzanoBindingList
    plural: verrazzanobindings
    shortNames:
    - vb
    - vbs
    singular: verrazzanobinding
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.modelName
      name: Model
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: Places the components of a model on managed clusters.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Where the components of a model run.
            properties:
              coherenceBindings:
                description: Coherence clusters. Their micro-operator runs only for those named here.
                items:
                  description: A component and its size.
                  properties:
                    name:
                      description: The component.
                      type: string
                    replicas:
                      description: How many pods; 1 if unset.
                      format: int32
                      minimum: 0
                      type: integer
                  type: object
                type: array
              databaseBindings:
                description: Checked, and listed in status.notRun.
                items:
                  description: A database that components connect to.
                  properties:
                    credentials:
                      description: A Secret in this namespace.
                      type: string
                    name:
                      description: The target of their connections.
                      type: string
                    url:
                      description: Its JDBC URL.
                      type: string
                  type: object
                type: array
              description:
                description: For people.
                type: string
              helidonBindings:
                description: The replicas of Helidon applications.
                items:
                  description: A component and its size.
                  properties:
                    name:
                      description: The component.
                      type: string
                    replicas:
                      description: How many pods; 1 if unset.
                      format: int32
                      minimum: 0
                      type: integer
                  type: object
                type: array
              ingressBindings:
                description: Checked, and listed in status.notRun.
                items:
                  description: The host of an ingress connection.
                  properties:
                    dnsName:
                      description: A host name, which may begin with a wildcard, or *.
                      type: string
                    name:
                      description: The connection.
                      type: string
                  type: object
                type: array
              modelName:
                description: The VerrazzanoModel in this namespace.
                type: string
              placement:
                description: A component that is not placed is not run.
                items:
                  description: What runs on one cluster.
                  properties:
                    name:
                      description: The VerrazzanoManagedCluster in this namespace.
                      type: string
                    namespaces:
                      description: Namespaces there, which no other binding may use.
                      items:
                        description: What runs in one namespace.
                        properties:
                          components:
                            description: Components of the model.
                            items:
                              description: A reference by name.
                              properties:
                                name:
                                  description: The name.
                                  type: string
                              type: object
                            type: array
                          name:
                            description: It is created if it does not exist.
                            type: string
                        type: object
                      type: array
                  type: object
                type: array
              weblogicBindings:
                description: WebLogic domains.
                items:
                  description: A component and its size.
                  properties:
                    name:
                      description: The component.
                      type: string
                    replicas:
                      description: How many pods; 1 if unset.
                      format: int32
                      minimum: 0
                      type: integer
                  type: object
                type: array
            type: object
          status:
            description: How it is doing.
            properties:
              clusters:
                description: Each cluster that may have objects of this binding. It is listed before any is made there.
                items:
                  description: How a binding is doing on one cluster.
                  properties:
                    message:
                      description: Why, for people.
                      type: string
                    name:
                      description: The managed cluster.
                      type: string
                    state:
                      description: Pending until it is first tried, and Progressing until its pods are available or its objects gone.
                      enum:
                      - Ready
                      - Progressing
                      - Pending
                      - Unreachable
                      - Failed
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
              notRun:
                description: What the model or the binding asks for that nothing runs.
                items:
                  type: string
                type: array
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
    app.kubernetes.io/component: controller-binding
    app.kubernetes.io/name: oarlock
  name: verrazzanomanagedclusters.verrazzano.io
spec:
  group: verrazzano.io
  names:
    kind: VerrazzanoManagedCluster
    listKind: VerrazzanoManagedClusterList
    plural: verrazzanomanagedclusters
    shortNames:
    - vmc
    - vmcs
    singular: verrazzanomanagedcluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: A cluster that the bindings of this namespace can place components on.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: How a cluster is reached.
            properties:
              description:
                description: For people.
                type: string
              kubeconfigSecret:
                description: A Secret in this namespace with the key kubeconfig, whose credentials must be inline.
                type: string
              serverAddress:
                description: For people. It is never dialled.
                type: string
              type:
                description: For people.
                type: string
            type: object
          status:
            description: How it is doing.
            properties:
              conditions:
                description: "Ready: it is connected, and has the system binding."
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
