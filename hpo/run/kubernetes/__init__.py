"""Run a study on a Kubernetes cluster. This machine needs kubectl, and neither the data nor the database."""
