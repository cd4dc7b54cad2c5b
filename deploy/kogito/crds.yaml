# Written by `cargo xtask manifests`. Change its source in xtask/src/manifests, or patch it in an overlay.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/component: controller-kogito
    app.kubernetes.io/name: oarlock
  name: kogitoruntimes.app.kiegroup.org
spec:
  group: app.kiegroup.org
  names:
    kind: KogitoRuntime
    listKind: KogitoRuntimeList
    plural: kogitoruntimes
    singular: kogitoruntime
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.replicas
      name: Replicas
      type: integer
    - jsonPath: .status.image
      name: Image
      type: string
    - jsonPath: .status.externalURI
      name: Endpoint
      type: string
    - jsonPath: .status.conditions[?(@.type=="Deployed")].status
      name: Deployed
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: A Kogito application.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What to run.
            properties:
              config:
                additionalProperties:
                  type: string
                description: Application properties, given as environment variables.
                type: object
              deploymentLabels:
                additionalProperties:
                  type: string
                description: Labels for the Deployment and its pods.
                type: object
              disableRoute:
                description: Makes no Route on OpenShift.
                type: boolean
              enableIstio:
                description: Asks for Istio's sidecar.
                type: boolean
              env:
                description: The container's environment variables.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              image:
                description: The image. A bare name is looked for in the controller's registry.
                type: string
              infra:
                description: The names of KogitoInfra objects in this namespace.
                items:
                  type: string
                type: array
              insecureImageRegistry:
                description: Lets OpenShift import the image without checking the registry's certificate.
                type: boolean
              monitoring:
                description: Where Prometheus finds the metrics.
                properties:
                  path:
                    description: /q/metrics if unset, or /actuator/prometheus for Spring Boot.
                    type: string
                  scheme:
                    description: http or https; http if unset.
                    type: string
                type: object
              probes:
                description: The container's probes. What is left out is filled in.
                properties:
                  livenessProbe:
                    description: Restarts the container when it fails.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  readinessProbe:
                    description: Takes the pod out of the Service when it fails.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  startupProbe:
                    description: Holds the other two back until it passes.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              propertiesConfigMap:
                description: A ConfigMap whose keys become files in /home/kogito/config.
                type: string
              replicas:
                description: How many pods; 1 if unset.
                format: int32
                minimum: 0
                type: integer
              resources:
                description: The container's requests and limits.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              runtime:
                description: The application's framework; quarkus if unset.
                enum:
                - quarkus
                - springboot
                - null
                type: string
              serviceLabels:
                additionalProperties:
                  type: string
                description: Labels for the Service.
                type: object
              trustStoreSecret:
                description: A Secret with a Java trust store under cacerts and, if it has one, its keyStorePassword.
                type: string
            type: object
          status:
            description: How it is doing.
            properties:
              conditions:
                description: Deployed, Provisioning and, once anything has gone wrong, Failed.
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
              deploymentConditions:
                description: Those of the Deployment.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              externalURI:
                description: The address of the Route.
                type: string
              image:
                description: The image that the Deployment runs.
                type: string
              routeConditions:
                description: Whether a router has admitted the Route.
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
    app.kubernetes.io/component: controller-kogito
    app.kubernetes.io/name: oarlock
  name: kogitosupportingservices.app.kiegroup.org
spec:
  group: app.kiegroup.org
  names:
    kind: KogitoSupportingService
    listKind: KogitoSupportingServiceList
    plural: kogitosupportingservices
    singular: kogitosupportingservice
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.replicas
      name: Replicas
      type: integer
    - jsonPath: .status.image
      name: Image
      type: string
    - jsonPath: .status.externalURI
      name: Endpoint
      type: string
    - jsonPath: .status.conditions[?(@.type=="Deployed")].status
      name: Deployed
      type: string
    - jsonPath: .spec.serviceType
      name: Service Type
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: A service that the Kogito applications of a namespace share.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What to run.
            properties:
              config:
                additionalProperties:
                  type: string
                description: Application properties, given as environment variables.
                type: object
              deploymentLabels:
                additionalProperties:
                  type: string
                description: Labels for the Deployment and its pods.
                type: object
              disableRoute:
                description: Makes no Route on OpenShift.
                type: boolean
              env:
                description: The container's environment variables.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              image:
                description: The image. A bare name is looked for in the controller's registry.
                type: string
              infra:
                description: The names of KogitoInfra objects in this namespace.
                items:
                  type: string
                type: array
              insecureImageRegistry:
                description: Lets OpenShift import the image without checking the registry's certificate.
                type: boolean
              monitoring:
                description: Where Prometheus finds the metrics.
                properties:
                  path:
                    description: /q/metrics if unset, or /actuator/prometheus for Spring Boot.
                    type: string
                  scheme:
                    description: http or https; http if unset.
                    type: string
                type: object
              probes:
                description: The container's probes. What is left out is filled in.
                properties:
                  livenessProbe:
                    description: Restarts the container when it fails.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  readinessProbe:
                    description: Takes the pod out of the Service when it fails.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  startupProbe:
                    description: Holds the other two back until it passes.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              propertiesConfigMap:
                description: A ConfigMap whose keys become files in /home/kogito/config.
                type: string
              replicas:
                description: How many pods; 1 if unset.
                format: int32
                minimum: 0
                type: integer
              resources:
                description: The container's requests and limits.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              serviceLabels:
                additionalProperties:
                  type: string
                description: Labels for the Service.
                type: object
              serviceType:
                description: Which service this is. A namespace has at most one of each type.
                enum:
                - DataIndex
                - Explainability
                - JobsService
                - MgmtConsole
                - TaskConsole
                - TrustyAI
                - TrustyUI
                - null
                type: string
              trustStoreSecret:
                description: A Secret with a Java trust store under cacerts and, if it has one, its keyStorePassword.
                type: string
            required:
            - serviceType
            type: object
          status:
            description: How it is doing.
            properties:
              conditions:
                description: Deployed, Provisioning and, once anything has gone wrong, Failed.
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
              deploymentConditions:
                description: Those of the Deployment.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              externalURI:
                description: The address of the Route.
                type: string
              image:
                description: The image that the Deployment runs.
                type: string
              routeConditions:
                description: Whether a router has admitted the Route.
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
    app.kubernetes.io/component: controller-kogito
    app.kubernetes.io/name: oarlock
  name: kogitoinfras.app.kiegroup.org
spec:
  group: app.kiegroup.org
  names:
    kind: KogitoInfra
    listKind: KogitoInfraList
    plural: kogitoinfras
    singular: kogitoinfra
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.resource.name
      name: Resource Name
      type: string
    - jsonPath: .spec.resource.kind
      name: Kind
      type: string
    - jsonPath: .status.conditions[?(@.type=="Configured")].status
      name: Status
      type: string
    - jsonPath: .status.conditions[?(@.type=="Configured")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: Settings that connect Kogito services to a broker or a database.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What to connect to, and what else to give to the services that name this.
            properties:
              configMapEnvFromReferences:
                description: ConfigMaps whose keys become environment variables.
                items:
                  type: string
                type: array
              configMapVolumeReferences:
                description: ConfigMaps whose keys become files.
                items:
                  description: A ConfigMap or Secret as files.
                  properties:
                    fileMode:
                      description: Their permissions; 0644 if unset.
                      format: int32
                      type: integer
                    mountPath:
                      description: The folder of the files; /home/kogito/config if unset.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    optional:
                      description: Lets it be missing.
                      type: boolean
                  type: object
                type: array
              envs:
                description: Environment variables.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              infraProperties:
                additionalProperties:
                  type: string
                description: Application properties. A MongoDB needs username and database here, and takes auth-database.
                type: object
              resource:
                description: A Kafka, Infinispan or MongoDB whose address and credentials are looked up.
                properties:
                  apiVersion:
                    description: Such as kafka.strimzi.io/v1beta2.
                    type: string
                  kind:
                    description: Kafka, Infinispan or MongoDB.
                    type: string
                  name:
                    description: Its name.
                    type: string
                  namespace:
                    description: Its namespace, if that is another.
                    type: string
                type: object
              secretEnvFromReferences:
                description: Secrets whose keys become environment variables.
                items:
                  type: string
                type: array
              secretVolumeReferences:
                description: Secrets whose keys become files.
                items:
                  description: A ConfigMap or Secret as files.
                  properties:
                    fileMode:
                      description: Their permissions; 0644 if unset.
                      format: int32
                      type: integer
                    mountPath:
                      description: The folder of the files; /home/kogito/config if unset.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    optional:
                      description: Lets it be missing.
                      type: boolean
                  type: object
                type: array
            type: object
          status:
            description: What the services that name this are given.
            properties:
              conditions:
                description: Configured.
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
              configMapEnvFromReferences:
                description: ConfigMaps whose keys become environment variables.
                items:
                  type: string
                type: array
              configMapVolumeReferences:
                description: ConfigMaps whose keys become files.
                items:
                  description: A ConfigMap or Secret as files.
                  properties:
                    fileMode:
                      description: Their permissions; 0644 if unset.
                      format: int32
                      type: integer
                    mountPath:
                      description: The folder of the files; /home/kogito/config if unset.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    optional:
                      description: Lets it be missing.
                      type: boolean
                  type: object
                type: array
              env:
                description: Environment variables.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              secretEnvFromReferences:
                description: Secrets whose keys become environment variables.
                items:
                  type: string
                type: array
              secretVolumeReferences:
                description: Secrets whose keys become files.
                items:
                  description: A ConfigMap or Secret as files.
                  properties:
                    fileMode:
                      description: Their permissions; 0644 if unset.
                      format: int32
                      type: integer
                    mountPath:
                      description: The folder of the files; /home/kogito/config if unset.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    optional:
                      description: Lets it be missing.
                      type: boolean
                  type: object
                type: array
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
