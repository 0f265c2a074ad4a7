# The database of studies. It has no default password, and does not start without the Secret hpo-database.
apiVersion: v1
kind: Service
metadata:
  name: hpo-postgres
spec:
  selector:
    app.kubernetes.io/name: fairfront
    app.kubernetes.io/component: database
  ports:
    - {name: postgres, port: 5432}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: hpo-postgres
spec:
  serviceName: hpo-postgres
  selector:
    matchLabels:
      app.kubernetes.io/name: fairfront
      app.kubernetes.io/component: database
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fairfront
        app.kubernetes.io/component: database
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        # The image's postgres user.
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: postgres
          image: postgres:17
          args: [-c, max_connections=400]
          env:
            - {name: POSTGRES_USER, value: hpo}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: hpo-database, key: password}
            # initdb refuses the root of a volume, which holds lost+found.
            - {name: PGDATA, value: /var/lib/postgresql/data/pgdata}
          ports:
            - {name: postgres, containerPort: 5432}
          readinessProbe:
            exec:
              command: [pg_isready, --host=127.0.0.1, --username=hpo]
            periodSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: database, mountPath: /var/lib/postgresql/data}
            - {name: socket, mountPath: /var/run/postgresql}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: socket
          emptyDir: {}
        - name: tmp
          emptyDir: {}
  # It takes the claim of volumes.yaml, which has the name that this would give.
  volumeClaimTemplates:
    - metadata:
        name: database
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
