# The servers, for the current namespace: `kubectl apply -k k8s`.
# volumes.yaml stands apart, so that `kubectl delete -k k8s` deletes no data and waits for no claim.
# worker.yaml stands apart, since it would take GPUs before there is any data, and a Job cannot be updated.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - postgres.yaml
  - dashboard.yaml
  - shell.yaml
images:
  - name: fairfront
    # Where you pushed the image of k8s/Dockerfile.
    newName: fairfront
    newTag: 0.3.0
