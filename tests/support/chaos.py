"""Real `hpo worker` processes on a real Postgres, and a seeded run of faults to do to them."""

import multiprocessing
import os
import random
import signal
import time
from collections import Counter

from hpo.workspace import Workspace

FAULTS = "SIGKILL", "SIGTERM", "SIGSTOP", "restart"


def _work(environment, arguments):
    from hpo.cli.app import main

    os.environ.update(environment)
    main(["worker", "--wait", "60", *arguments])


class Chaos:
    """It replaces each worker that it ends, as a cluster would."""

    def __init__(self, postgres, name, arguments, workers, seed):
        self.postgres, self.name, self.arguments = postgres, name, [str(each) for each in arguments]
        self.random = random.Random(seed)
        # Forked from one process that has imported torch, a new worker starts in no time.
        self.context = multiprocessing.get_context("forkserver")
        self.context.set_forkserver_preload(
            ["hpo.api", "hpo.cli.app", "hpo.run.worker", "trainers.training.trainer", "trainers.data.load"]
        )
        self.workers = [self._start() for _ in range(workers)]
        self.ended, self.frozen, self.done = [], [], Counter()
        self.results = {}
        """Each trial's values and attributes when it was first seen to be complete."""

    def run(self, faults, seconds):
        """Spread `faults` over the first two thirds of the study, and wait for every worker to exit."""
        plan = [FAULTS[each % len(FAULTS)] for each in range(faults)]
        self.random.shuffle(plan)
        database, deadline = Workspace().database, time.monotonic() + seconds
        queue = None
        try:
            while any(worker.is_alive() for worker in self.workers):
                assert time.monotonic() < deadline, f"stuck at {queue and queue.counts()}"
                time.sleep(0.2)
                if not (queue := queue or database.open(self.name)):
                    continue
                for trial in queue.trials():
                    if trial.state.is_finished():
                        self.results.setdefault(trial.number, (trial.values, trial.user_attrs))
                self._thaw()
                due = len(self.results) >= (faults - len(plan)) / faults * queue.budget * 2 / 3
                if plan and due and self._inflict(plan[-1]):
                    self.done[plan.pop()] += 1
        finally:
            for worker in self.workers + [worker for worker, _ in self.ended]:
                worker.join(0 if worker in self.workers else 30)
                worker.kill()

    def _inflict(self, fault):
        """A signal goes to a worker that holds a trial."""
        if fault == "restart":
            self.postgres.restart(self.random.choice(["fast", "immediate"]))
            return True
        running = "SELECT worker FROM fairfront_leases JOIN trials USING (trial_id) WHERE state = 'RUNNING'"
        busy = [worker for worker in self._among(running) if worker not in self.frozen]
        if not busy or (len(self.frozen) + 1 == len(self.workers) and fault == "SIGSTOP"):
            return False
        victim = self.random.choice(busy)
        os.kill(victim.pid, signal.Signals[fault])
        if fault == "SIGSTOP":
            self.frozen.append(victim)
        else:
            self.ended.append((victim, fault))
            self.workers[self.workers.index(victim)] = self._start()
        return True

    def _thaw(self):
        """A frozen worker returns once its peers have given it up, or have all left."""
        known = self._among("SELECT worker FROM fairfront_workers")
        alone = not any(worker.is_alive() for worker in self.workers if worker not in self.frozen)
        for worker in [worker for worker in self.frozen if alone or worker not in known]:
            self.frozen.remove(worker)
            os.kill(worker.pid, signal.SIGCONT)

    def _among(self, query):
        names = str(self.postgres.sql(query))
        return [worker for worker in self.workers if f":{worker.pid}:" in names]

    def _start(self):
        environment = {name: value for name, value in os.environ.items() if name.startswith("HPO_")}
        worker = self.context.Process(target=_work, args=(environment, self.arguments))
        worker.start()
        return worker
