"""Ports for servers that cannot be told to choose their own."""

import os
import random
import socket
from contextlib import suppress

PORTS = range(20000, 29000)
"""Below those that the system hands out, so that no other socket gets one before its server listens."""

_worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_unused = list(PORTS[_worker :: int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))])
random.SystemRandom().shuffle(_unused)  # two runs on one machine then seldom meet


def free_port():
    """One that nothing listens on, and that no test of this run has been given."""
    while True:
        port = _unused.pop()
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
