"""A network whose features are kept uncorrelated with the private attribute."""

import torch
from torch import nn
from torch.nn import functional as F

import hpo


class Network(nn.Module):
    def __init__(self, inputs, width, classes):
        super().__init__()
        self.body = nn.Sequential(nn.BatchNorm1d(inputs), nn.Linear(inputs, width), nn.Tanh())
        self.head = nn.Linear(width, classes)

    def forward(self, x):
        features = self.body(x)
        return features, self.head(features)


def decorrelate(rows: hpo.Rows, beta, lr, width=hpo.Choice(8, 16)):
    x, y, private = torch.tensor(rows.x), torch.tensor(rows.y).long(), torch.tensor(rows.private).long()
    classes = F.one_hot(private + 1).float()  # an unknown class, −1, becomes one of its own
    network = Network(x.shape[1], width, int(y.max()) + 1)
    adam = torch.optim.Adam(network.parameters(), lr)
    for batch in torch.randint(len(x), (400, 256)):
        features, logits = network(x[batch])
        covariance = features.T @ (classes[batch] - classes[batch].mean(0)) / len(batch)
        adam.zero_grad()
        (F.cross_entropy(logits, y[batch]) + beta * covariance.square().sum()).backward()
        adam.step()
    return network
