"""The studies of a comparison: one for each data set, method and seed."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from hpo.config.definition import FREE, code_digests, dotted
from hpo.config.limits import Limits
from hpo.config.request import Request
from hpo.config.unused import refuse_unused
from hpo.front.pick import checked_limits
from hpo.machine import take_share
from hpo.study.stored import StoredStudy
from hpo.workspace import Workspace
from storage import Database
from trainers.errors import InputError
from trainers.values import Progress, derive_seed

SEEDS = 5
VARIED = {"train.method": "--method", "data.seed": "--seeds", "search.seed": "--seeds"}


def plan(
    sources: Sequence[Request], methods: Sequence[str], seeds: int | None, limits: Limits, database: Database
) -> list[Request]:
    """Seed by seed. Whatever is wrong in the settings is found here, before the first study runs."""
    if len(set(methods)) < max(len(methods), 2):
        raise InputError("Name at least two methods, each of them once, and each with its own --method.")
    if (seeds := SEEDS if seeds is None else seeds) < 1:
        raise InputError(f"Nothing can be compared over {seeds} seeds. Ask for 1 or more.")
    names = [replace(source, name=None).stored_name for source in sources]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"Two of the data sets are called {twice!r}. Give each study file its own name.")
    series = [
        request
        for source, name in zip(sources, names, strict=True)
        for request in _series(source, name, methods, limits, database)
    ]
    return [
        replace(
            each,
            name=f"{each.name}-{seed}",
            settings={**each.settings, "data.seed": seed, "search.seed": seed},
        )
        for seed in range(seeds)
        for each in series
    ]


def run(
    requests: Sequence[Request], workspace: Workspace, workers: int, progress: Progress
) -> list[StoredStudy]:
    """A finished study is joined too, which refuses data that has changed since."""
    from hpo.run.launch import launch
    from hpo.run.worker import work

    finished: list[StoredStudy] = []
    progress("Studies", 0, len(requests))
    for request in requests:
        if workers == 1:
            with take_share():
                finished.append(work(request, workspace, progress))
        else:
            finished.append(launch(request, workspace, workers))
        progress("Studies", len(finished), len(requests))
    return finished


def _series(
    source: Request, name: str, methods: Sequence[str], limits: Limits, database: Database
) -> Iterator[Request]:
    """For each method, the request that its seeds share.

    Its name holds a checksum of the settings and the user's code. So the same command resumes, and after an
    edit only the studies that it bears on begin anew.
    """
    for key in VARIED.keys() & source.settings.keys():
        raise InputError(f"A comparison sets {key} itself. Leave it out, and use {VARIED[key]}.")
    for method in methods:
        stem = "-".join([name[:50], re.sub(r"[^\w.]", ".", method)[-32:]])
        settings = {**source.settings, "train.method": method}
        request = replace(source, name=f"{stem}-{0:08x}", settings=settings, strict=False)
        file = request.resolve(database)
        # A setting may be for only some of the methods.
        together = file.train.model_copy(update={"method": tuple(methods)})
        refuse_unused(file.model_copy(update={"train": together}), source.stated_keys)
        checked_limits(file, limits)
        if file.data.is_named_set and file.data.split is None:
            request = replace(request, settings=settings | {"data.split": ""})
        content = {key: value for key, value in dotted(file.tables()).items() if key not in FREE}
        identity = [content, file.search.trials, code_digests(file), *filter(None, [source.name])]
        yield replace(request, name=f"{stem}-{derive_seed(json.dumps(identity, sort_keys=True)):08x}")
