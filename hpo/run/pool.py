"""The worker processes of one launch."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Self

from hpo.run.child import STOP_SECONDS, Event, Job
from hpo.workspace import Workspace
from trainers.errors import InputError


class WorkerPool:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._processes: dict[int, tuple[subprocess.Popen[bytes], threading.Thread]] = {}
        self.events: SimpleQueue[Event] = SimpleQueue()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Ask the workers to hand their trials back, and kill any that does not, or at a second Ctrl-C."""
        processes = [process for process, _ in self._processes.values()]
        deadline = time.monotonic() + STOP_SECONDS
        try:
            for process in processes:
                process.terminate()
            for process in processes:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(deadline - time.monotonic())
        finally:
            for process in processes:
                process.kill()
                process.wait()

    def __len__(self) -> int:
        return len(self._processes)

    def log(self, job: Job, slot: int) -> Path:
        return self._workspace.home / "logs" / f"{job.file.name}-{slot}.log"

    def start(self, job: Job, slot: int) -> None:
        # Other users of the machine can read a process's arguments, but not its environment.
        places = {"HPO_STORAGE": self._workspace.url or "", "HPO_HOME": str(self._workspace.home.absolute())}
        path = self.log(job, slot)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            log = path.open("ab")
        except OSError as error:
            raise InputError(
                f"Cannot write {path}: {error.strerror}. Set HPO_HOME to another folder."
            ) from None
        with log:
            process = subprocess.Popen(
                # -P keeps a `storage` or `trainers` in the user's folder from shadowing ours.
                [sys.executable, "-P", "-c", "from hpo.run.child import main; main()"],
                env=os.environ | places,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        listener = threading.Thread(target=self._listen, args=(process, job), daemon=True)
        self._processes[slot] = process, listener
        listener.start()

    def ended(self) -> dict[int, subprocess.Popen[bytes]]:
        """By slot, the workers that have exited since the last call. All their events have arrived."""
        ended = {
            slot: process for slot, (process, _) in self._processes.items() if process.poll() is not None
        }
        for slot in ended:
            self._processes.pop(slot)[1].join(timeout=5)
        return ended

    def _listen(self, process: subprocess.Popen[bytes], job: Job) -> None:
        assert process.stdin
        assert process.stdout
        # stdin stays open for as long as both live: a worker stops when it closes.
        with suppress(BrokenPipeError), process.stdin, process.stdout:
            process.stdin.write(f"{job.model_dump_json()}\n".encode())
            process.stdin.flush()
            for line in process.stdout:
                # Anything else was printed by a library while it was imported.
                with suppress(ValueError):
                    self.events.put(Event.model_validate_json(line))


def cause_of_death(status: int) -> str:
    if status == -signal.SIGKILL:
        return "was killed, perhaps for lack of memory"
    return f"ended by signal {-status}" if status < 0 else f"exited with status {status}"
