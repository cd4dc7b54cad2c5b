# Takes all the quota in queue.yaml, so it waits while another gang has any.
apiVersion: workload.codeflare.dev/v1beta2
kind: AppWrapper
metadata:
  name: queued-second
  labels:
    kueue.x-k8s.io/queue-name: gpus
spec:
  components:
  - template:
      apiVersion: v1
      kind: Pod
      metadata:
        name: queued-second
      spec:
        restartPolicy: Never
        containers:
        - name: train
          image: busybox:1.36
          command: [sleep, "60"]
          resources:
            limits:
              nvidia.com/gpu: 8
