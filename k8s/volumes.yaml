# All that lasts. The three stand together, since a study is of no use without its weights.
#
# Pods on many nodes mount the first two at once. If the default storage class cannot do that, add a
# storageClassName that can (NFS, CephFS, Filestore, EFS). The shared one must honour file locks.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: hpo-data
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 200Gi}
---
# Weights, checkpoints, cached features, pretrained backbones, and your own code and packages.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: hpo-shared
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 200Gi}
---
# The studies. Leave it out if you have a Postgres of your own.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: database-hpo-postgres-0
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
