"""Run a study on this machine: start workers, follow them, and replace those that die.

The launcher loads neither the data nor torch. Its first worker checks the input and creates the study, and
only then do the others start, so that a mistake is reported once.
"""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Self

from hpo.config.definition import Definition
from hpo.config.file import StudyFile
from hpo.config.request import Request
from hpo.config.space import spaces_of
from hpo.machine import Machine
from hpo.run.child import ERRORS, STOP_SECONDS, Assignment, Event
from hpo.run.progress import Display, duration
from hpo.run.schedule import Schedule
from hpo.signals import cause_of_death
from hpo.study.stored import StoredStudy
from hpo.workspace import Workspace
from storage import Queue
from trainers.errors import InputError

WORKER = "import hpo.process; hpo.process.set_up(); import hpo.run.child; hpo.run.child.main()"
LOOK_SECONDS = 0.5
"""Between two looks at the database and at what the workers have reported."""
SPARE_DEATHS = 4
"""How many more deaths than there are workers may pass with no trial finished between them."""


class WorkersDied(Exception):
    """The message says how the last one died, and where its log is."""


def launch(
    request: Request | str,
    workspace: Workspace | None = None,
    workers: int | None = None,
    display: Display | None = None,
) -> StoredStudy:
    """Create or resume a study, and return it once it is at its budget. No worker outlives this call."""
    request = request if isinstance(request, Request) else Request(request)
    workspace, machine = workspace or Workspace(), Machine.this()
    if workers is not None and workers < 1:
        raise InputError(f"{workers} workers cannot run a study. Ask for 1 or more.")
    file = request.resolve(workspace.database)
    lowers = request.trials is not None or "search.trials" in request.settings
    queue = workspace.database.open(file.name)
    schedule = Schedule(file, Definition.of(queue).methods if queue else spaces_of(file, file.search))
    useful, default = _useful_workers(file, queue, lowers=lowers), schedule.workers(machine)
    # Whoever asks for one worker is promised a study that repeats.
    assignment = Assignment(file=file, workers=min(workers or default, useful), repeatable=workers == 1)

    with display or Display() as shown, WorkerPool(workspace) as pool:
        shown.say(f"Checking the data of {file.name}.")
        pool.start(assignment.model_copy(update={"lower_budget": lowers, "reset_failures": True}), slot=0)
        try:
            _Supervisor(assignment, workspace, pool, shown, None if workers else machine).run()
        except (KeyboardInterrupt, SystemExit):
            shown.say("Waiting for the workers to hand their trials back. Another Ctrl-C kills them.")
            raise
    return StoredStudy.open(file.name, workspace, request.data)


def _useful_workers(file: StudyFile, queue: Queue | None, *, lowers: bool) -> int:
    """Any more would only wait."""
    if queue is None:
        return file.search.trials
    left = max(file.search.trials, 0 if lowers else queue.budget) - queue.counts().finished
    return max(1, left if file.search.mode == "grid" else min(left, Definition.of(queue).population))


class WorkerPool:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._processes: dict[int, tuple[subprocess.Popen[bytes], threading.Thread]] = {}
        self.events: SimpleQueue[Event] = SimpleQueue()
        self._exited = threading.Event()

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

    def log(self, assignment: Assignment, slot: int) -> Path:
        return self._workspace.logs / f"{assignment.file.name}-{slot}.log"

    def start(self, assignment: Assignment, slot: int) -> None:
        path = self.log(assignment, slot)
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
                [sys.executable, "-P", "-c", WORKER],
                env=os.environ | self._workspace.variables(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        listener = threading.Thread(target=self._listen, args=(process, assignment), daemon=True)
        self._processes[slot] = process, listener
        listener.start()

    def wait(self, seconds: float) -> None:
        """So long, or until a worker exits."""
        if self._exited.wait(seconds):
            self._exited.clear()

    def ended(self) -> dict[int, subprocess.Popen[bytes]]:
        """By slot, the workers that have exited since the last call. All their events have arrived."""
        ended = {
            slot: process for slot, (process, _) in self._processes.items() if process.poll() is not None
        }
        for slot in ended:
            self._processes.pop(slot)[1].join(timeout=5)
        return ended

    def _listen(self, process: subprocess.Popen[bytes], assignment: Assignment) -> None:
        assert process.stdin
        assert process.stdout
        # stdin stays open for as long as both live: a worker stops when it closes.
        with suppress(BrokenPipeError), process.stdin, process.stdout:
            process.stdin.write(f"{assignment.model_dump_json()}\n".encode())
            process.stdin.flush()
            for line in process.stdout:
                # Anything else was printed by a library while it was imported.
                with suppress(ValueError):
                    self.events.put(Event.model_validate_json(line))
        process.wait()
        self._exited.set()


class _Supervisor:
    def __init__(
        self,
        assignment: Assignment,
        workspace: Workspace,
        pool: WorkerPool,
        display: Display,
        machine: Machine | None,
    ) -> None:
        """Given a `machine`, it starts no more workers than fit into its memory."""
        self.machine = machine
        self.assignment, self.workspace, self.pool, self.display = assignment, workspace, pool, display
        self.queue: Queue | None = None
        self.finished = self.deaths = 0
        self.warned: dict[str, float] = {}
        self.training = False

    def run(self) -> None:
        started = time.monotonic()
        while True:
            ended = self.pool.ended()
            self._handle_events()
            if self.queue and self.workspace.database.answers() and self._is_done(self.queue):
                break
            for slot, process in ended.items():
                self._replace(slot, process.pid, process.returncode)
            self.pool.wait(LOOK_SECONDS)
        if self.training:
            self.display.say(
                f"{self.finished} trials are done, after {duration(time.monotonic() - started)}."
            )

    def _handle_events(self) -> None:
        while not self.pool.events.empty():
            event = self.pool.events.get()
            match event.kind:
                case "error":
                    raise ERRORS[event.error](event.text)
                case "progress":
                    self.display(event.text, event.done, event.total)
                # In an outage, every worker says the same.
                case "warning" if time.monotonic() > self.warned.get(event.text, 0):
                    self.warned[event.text] = time.monotonic() + 30
                    self.display.say(event.text)
                case "joined" if self.queue is None:
                    self._begin(event.total)

    def _begin(self, needed: int) -> None:
        study = StoredStudy.open(self.assignment.file.name, self.workspace)
        self.queue = queue = study.queue
        if self.machine:
            fitting = Schedule(study.file, study.definition.methods).workers(self.machine, needed)
            self.assignment = self.assignment.model_copy(
                update={"workers": min(self.assignment.workers, fitting)}
            )
        self.finished, workers = queue.counts().finished, self.assignment.workers
        if self.finished >= queue.budget:
            self.display.say(
                f"{queue.name} has all of its {queue.budget} trials. A higher --trials adds more."
            )
            return
        left = f"{queue.budget - self.finished} more of " if self.finished else ""
        self.display.say(
            f"Running {left}{queue.budget} trials on {workers} worker{'s' * (workers > 1)}, "
            f"in {self.workspace.database.label}."
        )
        for slot in range(1, workers):
            self.pool.start(self.assignment, slot)

    def _is_done(self, queue: Queue) -> bool:
        counts, budget = queue.counts(), queue.budget
        if counts.finished > self.finished:
            self.finished, self.deaths = counts.finished, 0
        # The time left is reckoned from the first trial's start, and so leaves out the feature cache.
        self.training = self.training or counts.running > 0
        if self.training:
            self.display.trials(counts, budget)
        return counts.finished >= budget

    def _replace(self, slot: int, pid: int, status: int) -> None:
        self.deaths += 1
        death = f"Worker {slot} {cause_of_death(status)}; see {self.pool.log(self.assignment, slot)}."
        if self.queue:
            self.queue.requeue_dead(pid)
        if self.queue is None or self.deaths > self.assignment.workers + SPARE_DEATHS:
            log = self.pool.log(self.assignment, slot).read_text(errors="replace").strip()
            last = f" It ends: {log.splitlines()[-1]}" if log and status == 1 else ""
            raise WorkersDied(f"{death}{last}")
        self.display.say(f"{death} Starting another.")
        self.pool.start(self.assignment, slot)
