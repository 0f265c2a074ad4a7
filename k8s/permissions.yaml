# Gives hpo-data and hpo-shared to user 1000, once: `kubectl apply -f k8s/permissions.yaml`.
# Kubernetes does not apply fsGroup to most ReadWriteMany volumes, so a new one is often root's alone.
# Only root can change that, so this Pod needs a namespace that admits the `baseline` Pod Security Standard.
apiVersion: batch/v1
kind: Job
metadata:
  name: hpo-permissions
  labels:
    app.kubernetes.io/name: fairfront
    app.kubernetes.io/component: permissions
spec:
  backoffLimit: 1
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fairfront
        app.kubernetes.io/component: permissions
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsUser: 0
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: chown
          image: busybox:1.37
          # The two top folders only: files that are already there keep their owners.
          command: [chown, "1000:1000", /data, /shared]
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [CHOWN]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: shared, mountPath: /shared}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: hpo-data}
        - name: shared
          persistentVolumeClaim: {claimName: hpo-shared}
