# Pods on many nodes mount these at once. If the default storage class cannot do that, add a storageClassName
# that can (NFS, CephFS, Filestore, EFS). The shared one must honour file locks.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: hpo-data
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 200Gi}
---
# Weights, checkpoints, cached features and pretrained backbones.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: hpo-shared
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 200Gi}
