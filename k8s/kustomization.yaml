# All that workers need, for the current namespace: `kubectl apply -k k8s`.
# worker.yaml stands apart, since it would take GPUs before there is any data, and a Job cannot be updated.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - volumes.yaml
  - postgres.yaml
  - dashboard.yaml
  - shell.yaml
images:
  - name: fairfront
    # Where you pushed the image of k8s/Dockerfile.
    newName: fairfront
    newTag: 0.3.0
