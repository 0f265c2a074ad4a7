# Workers for one study: set its name, the image and the count, then `kubectl apply -f k8s/worker.yaml`.
# The namespace needs the Secret hpo-database and the claims hpo-data and hpo-shared: see docs/how-to/cluster.md.
# `hpo launch --on kubernetes` submits this same file, with its options filled in.
apiVersion: batch/v1
kind: Job
metadata:
  name: hpo-worker
  labels:
    app.kubernetes.io/name: fairfront
    app.kubernetes.io/component: worker
spec:
  # No `completions`: the workers share one queue, and exit 0 only when the study is done.
  parallelism: 8
  # Crashes, of all workers together.
  backoffLimit: 32
  podFailurePolicy:
    rules:
      # Pre-emption and node drains cost no retry, nor does any other SIGTERM.
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
      - action: Ignore
        onExitCodes: {operator: In, values: [143]}
      # A wrong configuration is as wrong at the next try.
      - action: FailJob
        onExitCodes: {operator: In, values: [2]}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fairfront
        app.kubernetes.io/component: worker
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      # A Service named hpo-… would otherwise inject HPO_… variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: worker
          image: fairfront:0.3.0
          command: [python, -P, -m, hpo]
          # --workers sizes a new study's population. To scale a running Job, change only `parallelism`.
          args: [worker, --wait=600, --study=celeba_age, --workers=8]
          env:
            - name: HPO_STORAGE
              valueFrom:
                secretKeyRef: {name: hpo-database, key: url}
            # Apart from the URL, a password needs no escaping.
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: hpo-database, key: password, optional: true}
            - {name: HPO_DATA, value: /data}
            - {name: HPO_HOME, value: /shared}
            # Pretrained weights are downloaded once, for all workers.
            - {name: HF_HOME, value: /shared/huggingface}
            # A worker that cannot use its GPU fails. Remove this if you remove nvidia.com/gpu below.
            - {name: HPO_REQUIRE_GPU, value: "1"}
            # torch would otherwise start a thread for every core of the node.
            - name: OMP_NUM_THREADS
              valueFrom:
                resourceFieldRef: {resource: requests.cpu}
          # Anything else, such as HPO_ARTIFACTS=s3://… and its keys.
          envFrom:
            - secretRef: {name: hpo-environment, optional: true}
          resources:
            requests: {cpu: "8", memory: 24Gi}
            limits: {memory: 24Gi, nvidia.com/gpu: 1}
          # The last lines of a failed worker's log go into the Pod's status.
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data, readOnly: true}
            - {name: shared, mountPath: /shared}
            - {name: tmp, mountPath: /tmp}
            # Data loaders pass batches through /dev/shm, which is 64 MB unless mounted.
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: hpo-data, readOnly: true}
        - name: shared
          persistentVolumeClaim: {claimName: hpo-shared}
        - name: tmp
          emptyDir: {}
        - name: shm
          emptyDir: {medium: Memory, sizeLimit: 8Gi}
