from torch import nn


def pooled():
    return nn.AdaptiveAvgPool2d(1), nn.Flatten()
