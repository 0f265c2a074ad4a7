"""A method that stays in mid-trial until it is told to go on, and a metric."""

import socket
import time
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

import hpo


def fit(rows, c=hpo.Range(0.1, 1)):
    Path("/shared/busy", socket.gethostname()).touch()
    while not Path("/shared/go-on").exists():
        time.sleep(0.5)
    return LogisticRegression(C=c).fit(rows.x, rows.y)


def hits(y_true, y_pred, sample_weight):
    return np.average(y_true == y_pred, weights=sample_weight)
