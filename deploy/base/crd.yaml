# Written by `cargo xtask manifests`. Change its source in xtask/src/manifests, or patch it in an overlay.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/component: api
    app.kubernetes.io/name: oarlock
  name: appwrappers.workload.codeflare.dev
spec:
  group: workload.codeflare.dev
  names:
    kind: AppWrapper
    listKind: AppWrapperList
    plural: appwrappers
    shortNames:
    - aw
    singular: appwrapper
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Status
      type: string
    - jsonPath: .status.conditions[?(@.type=="QuotaReserved")].status
      name: Quota Reserved
      type: string
    - jsonPath: .status.conditions[?(@.type=="ResourcesDeployed")].status
      name: Resources Deployed
      type: string
    - jsonPath: .status.conditions[?(@.type=="Unhealthy")].status
      name: Unhealthy
      type: string
    - jsonPath: .status.readyPods
      name: Ready
      type: string
    - jsonPath: .status.resettingCount
      name: Retries
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: Any Kubernetes resources, run as one queued, fault-tolerant gang.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The resources to run as one gang.
            properties:
              components:
                description: The wrapped resources. They cannot be changed after creation.
                items:
                  description: One wrapped resource.
                  properties:
                    annotations:
                      additionalProperties:
                        type: string
                      description: Free-form notes on the component.
                      type: object
                    podSetInfos:
                      description: What the queue adds to each pod set on admission, in the order of the pod sets.
                      items:
                        description: Additions to one pod template.
                        properties:
                          annotations:
                            additionalProperties:
                              type: string
                            description: Merged into its annotations.
                            type: object
                          labels:
                            additionalProperties:
                              type: string
                            description: Merged into its labels.
                            type: object
                          nodeSelector:
                            additionalProperties:
                              type: string
                            description: Merged into its node selector.
                            type: object
                          schedulingGates:
                            description: Added to its scheduling gates.
                            items:
                              description: Keeps a pod from being scheduled until it is removed.
                              properties:
                                name:
                                  description: The gate's name.
                                  type: string
                              required:
                              - name
                              type: object
                            type: array
                          tolerations:
                            description: Appended to its tolerations.
                            items:
                              description: A toleration, as in a pod.
                              properties:
                                effect:
                                  description: The taint's effect; any if empty.
                                  type: string
                                key:
                                  description: The taint's key; any if empty.
                                  type: string
                                operator:
                                  description: Exists, or Equal if empty.
                                  type: string
                                tolerationSeconds:
                                  description: How long a NoExecute taint is tolerated; for ever if unset.
                                  format: int64
                                  type: integer
                                value:
                                  description: The taint's value.
                                  type: string
                              type: object
                            type: array
                        type: object
                      type: array
                    podSets:
                      description: Where the resource keeps its pod templates. Not needed for the kinds that the controller knows.
                      items:
                        description: Pods made from one template.
                        properties:
                          annotations:
                            additionalProperties:
                              type: string
                            description: Free-form notes on the pod set.
                            type: object
                          path:
                            description: Where the pod template is, such as template.spec.template.
                            type: string
                          replicas:
                            description: How many of the pods run at a time; 1 if unset.
                            format: int32
                            type: integer
                        required:
                        - path
                        type: object
                      type: array
                    template:
                      description: The resource's manifest.
                      type: object
                      x-kubernetes-embedded-resource: true
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - template
                  type: object
                type: array
              managedBy:
                description: The controller that runs this AppWrapper, if not workload.codeflare.dev/appwrapper-controller.
                type: string
              suspend:
                description: While true, nothing is deployed.
                type: boolean
            required:
            - components
            type: object
          status:
            description: What has happened to the gang.
            properties:
              attempt:
                description: The number of the current or latest attempt, from 1. Each start is one, after a suspension too.
                format: int64
                type: integer
              attempts:
                description: The latest ten attempts that have ended, the oldest first.
                items:
                  description: One attempt that has ended.
                  properties:
                    attempt:
                      description: Its number, or 0 if the Go operator started it.
                      format: int64
                      type: integer
                    disrupted:
                      description: It ended for a disruption, and used up no retry.
                      type: boolean
                    endTime:
                      description: When it was ended.
                      format: date-time
                      type: string
                    message:
                      description: Why it ended, for people.
                      type: string
                    pod:
                      description: The first pod to fail or be disrupted, or one that never started.
                      properties:
                        container:
                          description: The container that ended first, or could not start.
                          type: string
                        exitCode:
                          description: That container's exit code.
                          format: int32
                          type: integer
                        message:
                          description: The container's termination message, or Kubernetes's explanation.
                          type: string
                        name:
                          description: The pod's name.
                          type: string
                        node:
                          description: Its node, if it had one.
                          type: string
                        reason:
                          description: Such as OOMKilled, Unschedulable, ImagePullBackOff or PreemptionByScheduler.
                          type: string
                      type: object
                    reason:
                      description: Succeeded, Suspended, or the reason that Unhealthy had.
                      type: string
                    startTime:
                      description: When its components began to be created.
                      format: date-time
                      type: string
                  required:
                  - attempt
                  - startTime
                  - endTime
                  - reason
                  type: object
                type: array
              componentStatus:
                description: One entry for each component, in the same order.
                items:
                  description: What has happened to one component.
                  properties:
                    apiVersion:
                      description: The resource's API version.
                      type: string
                    conditions:
                      description: ResourcesDeployed, and Succeeded once the resource has reported success.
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
                    kind:
                      description: The resource's kind.
                      type: string
                    name:
                      description: The resource's name in the latest attempt.
                      type: string
                    podSets:
                      description: Its pod sets, declared or inferred.
                      items:
                        description: Pods made from one template.
                        properties:
                          annotations:
                            additionalProperties:
                              type: string
                            description: Free-form notes on the pod set.
                            type: object
                          path:
                            description: Where the pod template is, such as template.spec.template.
                            type: string
                          replicas:
                            description: How many of the pods run at a time; 1 if unset.
                            format: int32
                            type: integer
                        required:
                        - path
                        type: object
                      type: array
                  required:
                  - apiVersion
                  - kind
                  - name
                  - podSets
                  type: object
                type: array
              conditions:
                description: QuotaReserved, ResourcesDeployed, PodsReady, Unhealthy and DeletingResources.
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
              deadlines:
                description: The periods that were running when the status was written, the first to end first.
                items:
                  description: The end of a period.
                  properties:
                    setting:
                      description: The setting that gives its length, such as warmupGracePeriodDuration.
                      type: string
                    time:
                      description: When it ends, unless an outage of the controller puts that off.
                      format: date-time
                      type: string
                  required:
                  - time
                  - setting
                  type: object
                type: array
              disruptionCount:
                description: How many resets were for disruptions, which use up no retry.
                format: int64
                type: integer
              lastDisruption:
                description: The latest disruption in the current attempt.
                properties:
                  pod:
                    description: Which pod, and why.
                    properties:
                      container:
                        description: The container that ended first, or could not start.
                        type: string
                      exitCode:
                        description: That container's exit code.
                        format: int32
                        type: integer
                      message:
                        description: The container's termination message, or Kubernetes's explanation.
                        type: string
                      name:
                        description: The pod's name.
                        type: string
                      node:
                        description: Its node, if it had one.
                        type: string
                      reason:
                        description: Such as OOMKilled, Unschedulable, ImagePullBackOff or PreemptionByScheduler.
                        type: string
                    type: object
                  time:
                    description: When.
                    format: date-time
                    type: string
                required:
                - time
                - pod
                type: object
              phase:
                description: Suspended, Resuming, Running, Resetting, Suspending, Succeeded, Failed or Terminating.
                type: string
              phaseTime:
                description: When the phase was entered.
                format: date-time
                type: string
              readyPods:
                description: The pods that run or have succeeded, of those expected, such as 3/4. It may lag by a minute.
                type: string
              readyPodsTime:
                description: When readyPods last changed.
                format: date-time
                type: string
              resettingCount:
                description: How many retries have been used.
                format: int32
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
