"""A real Slurm of one node that is up and one that is down, on loopback. It needs no root."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import psutil

from tests.support.kubernetes import eventually
from tests.support.needs import missing, program
from tests.support.ports import free_port

AS_LOCALHOST = {"LD_PRELOAD": "libnss_wrapper.so", "NSS_WRAPPER_HOSTNAME": "localhost"}
"""The daemons listen on the address of the host's name, whatever slurm.conf gives as theirs."""
CONFIG = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={controller_port}
SlurmdPort={node_port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=2000
SchedulerParameters=sched_interval=1,batch_sched_delay=0
MessageTimeout=60
BatchStartTimeout=120
MinJobAge=3600
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=8 RealMemory=32000 Gres=gpu:2
NodeName=other NodeAddr=127.0.0.1 Port={other_port} CPUs=8 RealMemory=32000 State=DOWN
PartitionName=elsewhere Nodes=other
PartitionName=main Nodes=node Default=YES MaxTime=60
PartitionName=urgent Nodes=node PriorityTier=2
"""


class Slurm:
    """Its node claims eight cores and two GPUs, and sets up no cgroup to hold a job to its share."""

    def __init__(self):
        self.programs = {name: program(name, "/usr/sbin") for name in ("munged", "slurmctld", "slurmd")}
        program("sbatch")
        named = subprocess.run(program("hostname"), env=AS_LOCALHOST, capture_output=True, text=True)
        if named.stdout != "localhost\n":
            missing("libnss-wrapper is not installed")
        # Not pytest's folder: munged wants a short path that everyone may enter.
        self.folder = Path(tempfile.mkdtemp(prefix="slurm-", dir="/tmp"))
        self.variables = {"SLURM_CONF": str(self.folder / "slurm.conf")}
        self.daemons = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            if len(self.daemons) == len(self.programs):
                self.cancel_all()
        finally:
            for daemon in reversed(self.daemons):
                daemon.kill()
                daemon.wait()
            # A job leaves slurmd's tree of processes, but its slurmstepd stays in our folder.
            for step in psutil.process_iter():
                with suppress(psutil.Error):
                    if step.name() == "slurmstepd" and Path(step.cwd()).is_relative_to(self.folder):
                        for process in *step.children(recursive=True), step:
                            process.kill()
            shutil.rmtree(self.folder, ignore_errors=True)

    def start(self):
        folder = self.folder
        folder.chmod(0o755)
        for name in "state", "spool":
            (folder / name).mkdir()
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "gres.conf").write_text("Name=gpu File=/dev/null\nName=gpu File=/dev/zero\n")
        # For version 2, slurmd would ask systemd for a scope, though no plugin here uses a cgroup.
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        ports = {f"{name}_port": free_port() for name in ("controller", "node", "other")}
        names = {"user": getpass.getuser(), "host": socket.gethostname().partition(".")[0]}
        (folder / "slurm.conf").write_text(CONFIG.format(folder=folder, **ports, **names))

        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        self._start(
            "munged", "--foreground", *(f"--{key}={folder}/munge.{end}" for key, end in files.items())
        )
        eventually((folder / "munge.socket").exists)
        self._start("slurmctld", "-D")
        eventually(self.addresses)
        self._start("slurmd", "-D", "-N", "node")
        eventually(lambda: self.run("sinfo", "--noheader", "--partition=main", "--format=%t") == "idle")

    def run(self, *words):
        environment = os.environ | self.variables
        return subprocess.run(
            words, env=environment, stdout=subprocess.PIPE, text=True, check=True
        ).stdout.strip()

    def jobs(self, fields="%i", states="PD,R,CG"):
        return self.run(
            "squeue", "--noheader", "--array", f"--states={states}", f"--format={fields}"
        ).splitlines()

    def hurry(self):
        """A requeued job would wait for two minutes."""
        for job, start, reason in (line.split(",", 2) for line in self.jobs("%i,%S,%r", "PD")):
            if (
                reason == "BeginTime"
                and start != "N/A"
                and datetime.fromisoformat(start).timestamp() > time.time() + 30
            ):
                self.run("scontrol", "update", f"JobId={job}", "StartTime=now+2")

    def cancel_all(self):
        self.run("scancel", "--me")
        eventually(lambda: not self.jobs())

    def addresses(self):
        """All that the daemons listen on."""
        sockets = [each for daemon in self.daemons for each in daemon.net_connections()]
        return [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN]

    def _start(self, name, *arguments):
        with (self.folder / f"{name}.log").open("w") as log:
            self.daemons.append(
                psutil.Popen(
                    [self.programs[name], *arguments],
                    env=os.environ | self.variables | AS_LOCALHOST,
                    cwd=self.folder,
                    stdout=log,
                    stderr=log,
                )
            )
