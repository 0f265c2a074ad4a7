"""What a model estimates of the attributes. It is stored with each trial, so its fields are a format."""

from trainers.values import Value


class Disclosure(Value):
    """Of a model that estimates the sensitive or the private attribute from its inputs."""
