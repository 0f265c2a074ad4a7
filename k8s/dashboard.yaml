# optuna-dashboard has no authentication and can delete studies. So it has no Service and listens on the Pod's
# own loopback, which only `kubectl port-forward deployment/hpo-dashboard 8080` reaches.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hpo-dashboard
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: fairfront
      app.kubernetes.io/component: dashboard
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fairfront
        app.kubernetes.io/component: dashboard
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
        - name: dashboard
          image: fairfront:0.3.0
          command: [python, -P, -m, hpo]
          args: [dashboard, --port=8080]
          env:
            - name: HPO_STORAGE
              valueFrom:
                secretKeyRef: {name: hpo-database, key: url}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: hpo-database, key: password, optional: true}
            - {name: HPO_HOME, value: /shared}
          envFrom:
            - secretRef: {name: hpo-environment, optional: true}
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: shared, mountPath: /shared}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: shared
          persistentVolumeClaim: {claimName: hpo-shared}
        - name: tmp
          emptyDir: {}
