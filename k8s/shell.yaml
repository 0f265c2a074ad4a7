# A Pod that sees what the workers see, without a GPU. Copy data in through it, and run `hpo front`, `report` and
# `export` in it. `hpo launch --on kubernetes` reads progress here, so your machine needs no route to Postgres.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hpo-shell
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: fairfront
      app.kubernetes.io/component: shell
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fairfront
        app.kubernetes.io/component: shell
    spec:
      # The process is PID 1 and has nothing to save.
      terminationGracePeriodSeconds: 1
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: shell
          image: fairfront:0.3.0
          command: [sleep, infinity]
          workingDir: /shared
          env:
            - name: HPO_STORAGE
              valueFrom:
                secretKeyRef: {name: hpo-database, key: url}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: hpo-database, key: password, optional: true}
            - {name: HPO_HOME, value: /shared}
            - {name: HPO_DATA, value: /data}
            - {name: HF_HOME, value: /shared/huggingface}
          envFrom:
            - secretRef: {name: hpo-environment, optional: true}
          # fsGroup is not applied to most ReadWriteMany volumes. If this stays unready, see permissions.yaml.
          readinessProbe:
            exec:
              command: [sh, -c, 'test -w /shared || { echo "User 1000 cannot write /shared: apply permissions.yaml"; exit 1; }']
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: shared, mountPath: /shared}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: hpo-data}
        - name: shared
          persistentVolumeClaim: {claimName: hpo-shared}
        - name: tmp
          emptyDir: {}
