# A Job of two workers. Its pod set is inferred, and its own verdict decides the AppWrapper's.
apiVersion: workload.codeflare.dev/v1beta2
kind: AppWrapper
metadata:
  name: job
  annotations:
    workload.codeflare.dev.appwrapper/terminalExitCodes: "2, 64-78"
    workload.codeflare.dev.appwrapper/successTTLDuration: 1h
spec:
  components:
  - template:
      apiVersion: batch/v1
      kind: Job
      metadata:
        name: job
      spec:
        parallelism: 2
        completions: 2
        backoffLimit: 0
        template:
          metadata:
            annotations:
              testbed.oarlock.dev/run-for: 1s # Only the demo's simulated node reads this.
          spec:
            restartPolicy: Never
            containers:
            - name: train
              image: busybox:1.36
              command: [sleep, "1"]
              resources:
                requests:
                  cpu: 100m
