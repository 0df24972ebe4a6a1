# Three pods of four ranks. A pod that is lost is replaced by one with the same index, which finds
# the running job and gets its ranks' state from the others. It needs Kubernetes 1.29 or later.
#
#   kubectl create secret generic train-key --from-literal=key="$(openssl rand -hex 32)"
#   kubectl apply -f deploy/kubernetes.yaml
apiVersion: v1
kind: Service
metadata:
  name: train
spec:
  clusterIP: None # Gives the pod with index N the name train-N.train.
  publishNotReadyAddresses: true
  selector:
    batch.kubernetes.io/job-name: train
  ports:
    - name: rendezvous
      port: 29400
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  completionMode: Indexed
  completions: 3 # With fewer, the job does not outlive the loss of its first pod.
  parallelism: 3
  backoffLimitPerIndex: 3
  maxFailedIndexes: 0
  # A pod on a dead node stays Terminating for long, so its successor does not wait for that.
  podReplacementPolicy: TerminatingOrFailed
  template:
    spec:
      subdomain: train
      restartPolicy: Never
      # Give up a node that has gone silent after 20 s, in place of the usual five minutes.
      tolerations:
        - { key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 20 }
        - { key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 20 }
      affinity:
        podAntiAffinity: # One node must not take two pods with it.
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  batch.kubernetes.io/job-name: train
      containers:
        - name: train
          image: your-image # With Standfast and your script.
          command: [standfast, run]
          args:
            - --nproc-per-node=4
            - --nnodes=3
            - --node-rank=$(INDEX)
            - --rdzv-endpoint=train-0.train:29400,train-1.train:29400,train-2.train:29400
            - --rdzv-id=$(JOB_UID)
            - --rejoin-timeout=10m # To notice the loss, place a pod and pull its image.
            - train.py
          env:
            - name: INDEX
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            - name: JOB_UID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['batch.kubernetes.io/controller-uid']
            - name: STANDFAST_KEY
              valueFrom:
                secretKeyRef: { name: train-key, key: key }
          resources:
            requests: { cpu: 4, memory: 8Gi }
