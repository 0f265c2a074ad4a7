"""A cluster of one node that has the image: from kind where Docker runs, and otherwise from node.sh.

The latter needs conda-forge's etcd, kubernetes-client, kubernetes-node and kubernetes-server in .tools, and
Debian's buildah, catatonit, conntrack, containerd, containernetworking-plugins, curl, dnsmasq-base, iproute2,
iptables, mmdebstrap and runc.
"""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from subprocess import PIPE, check_call

from tests.cluster.images import STAND_INS, Images
from tests.support.kubernetes import eventually
from tests.support.needs import ROOT, missing, program

IMAGE = f"localhost/fairfront-check:{version('fairfront')}"
FOLDER = ROOT / "build" / "cluster"
PROGRAMS = """buildah catatonit conntrack containerd dnsmasq etcd ip iptables kube-apiserver kubectl kubelet
    mmdebstrap openssl runc /usr/lib/cni/ptp"""


@dataclass(frozen=True)
class Cluster:
    environment: dict
    """With it, kubectl knows this cluster and no other."""
    as_user: tuple
    """Goes before a command that must reach the API server."""
    on_node: tuple
    """Goes before a command that is to run on the node, as root."""


def one_node():
    has_kind = shutil.which("kind") and shutil.which("docker")
    return (
        _kind() if has_kind and subprocess.run(["docker", "info"], stdout=PIPE).returncode == 0 else _node()
    )


@contextmanager
def _kind():
    name, environment = f"fairfront-check-{os.getpid()}", _environment(FOLDER / "kind")
    for_docker = os.environ | {"KUBECONFIG": environment["KUBECONFIG"]}
    check_call(["docker", "build", "--file=k8s/Dockerfile", f"--tag={IMAGE}", "."], cwd=ROOT)
    try:
        check_call(["kind", "create", "cluster", f"--name={name}", "--wait=5m"], env=for_docker)
        check_call(["kind", "load", "docker-image", f"--name={name}", IMAGE], env=for_docker)
        # Its own class has no ReadWriteMany, and the checks bring their volumes.
        check_call([program("kubectl"), "delete", "storageclass", "--all"], env=environment)
        yield Cluster(environment, (), ("docker", "exec", f"{name}-control-plane"))
    finally:
        subprocess.run(["kind", "delete", "cluster", f"--name={name}"], env=for_docker)
        subprocess.run(["docker", "rmi", IMAGE])


@contextmanager
def _node():
    if os.geteuid() or not Path("/sys/fs/cgroup/memory").is_dir():
        missing("The check needs Docker and kind, or else root on Debian with cgroup v1.")
    for name in PROGRAMS.split():
        program(name)
    images, folder = Images(FOLDER / "images"), FOLDER / "node"
    assert not folder.exists(), f"Another check is running. If not, remove {folder}."
    images.build(IMAGE)
    environment, script = _environment(folder), Path(__file__).with_name("node.sh")
    # Leaving this block closes its standard input, and waits until it has removed itself.
    with subprocess.Popen(
        ["bash", script, "outside", folder], env=environment, stdin=PIPE, start_new_session=True
    ) as node:
        eventually(lambda: (folder / "log/kubelet.log").exists() or node.poll() is not None, 600)
        enter = "nsenter", f"--target={(folder / 'pid').read_text().strip()}", "--net"
        cluster = Cluster(environment, enter, (*enter, "--mount"))
        for name in IMAGE, *STAND_INS.values():
            images.save(name, folder / "images")
        _load(cluster, folder / "images")
        yield cluster


def _load(cluster, layout):
    names = [path.name for path in layout.iterdir()]
    with subprocess.Popen(["tar", "--create", "--remove-files", *names], cwd=layout, stdout=PIPE) as tar:
        check_call([*cluster.on_node, "ctr", "--namespace=k8s.io", "images", "import", "-"], stdin=tar.stdout)


def _environment(folder):
    """Nothing of the caller's clusters, studies or credentials."""
    programs = Path(sys.executable).parent, Path(program("kubectl")).parent, os.environ["PATH"]
    return {
        "HOME": str(folder),
        "KUBECONFIG": str(folder / "kubeconfig"),
        "LANG": "C.UTF-8",
        "PATH": os.pathsep.join(map(str, programs)),
        "PYTHONPATH": str(ROOT),
    }
