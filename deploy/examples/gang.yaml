# Two pods and the Service through which they find each other. If either pod fails, all three are
# deleted and made again. The periods are short, so that this is quick to watch.
apiVersion: workload.codeflare.dev/v1beta2
kind: AppWrapper
metadata:
  name: gang
  annotations:
    workload.codeflare.dev.appwrapper/failureGracePeriodDuration: 1s
    workload.codeflare.dev.appwrapper/retryPausePeriodDuration: 2s
    workload.codeflare.dev.appwrapper/retryLimit: "2"
spec:
  components:
  - template:
      apiVersion: v1
      kind: Service
      metadata:
        name: gang
      spec:
        clusterIP: None
        selector:
          workload.codeflare.dev/appwrapper: gang
  - template:
      apiVersion: v1
      kind: Pod
      metadata:
        name: gang-worker-0
      spec:
        hostname: worker-0
        subdomain: gang
        restartPolicy: Never
        containers:
        - name: train
          image: busybox:1.36
          command: [sleep, "600"]
          resources:
            requests:
              cpu: 100m
  - template:
      apiVersion: v1
      kind: Pod
      metadata:
        name: gang-worker-1
      spec:
        hostname: worker-1
        subdomain: gang
        restartPolicy: Never
        containers:
        - name: train
          image: busybox:1.36
          command: [sleep, "600"]
          resources:
            requests:
              cpu: 100m
