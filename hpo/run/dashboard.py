"""optuna-dashboard on a workspace. It has no login and can delete studies, so it serves this machine only."""

from collections.abc import Container, Iterable
from socketserver import ThreadingMixIn
from typing import Any
from urllib.parse import urlsplit
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server
from wsgiref.types import StartResponse, WSGIEnvironment

import optuna_dashboard
from optuna.storages import BaseStorage, InMemoryStorage
from optuna.trial import FrozenTrial, TrialState

from hpo.front.front import Front
from hpo.study.definition import Definition
from hpo.workspace import Workspace
from trainers.errors import InputError

HOST = "127.0.0.1"


@BaseStorage.register
class _Marked:
    """Optuna's storage, with the front's verdict on each trial. The verdict is never stored."""

    def __init__(self, workspace: Workspace) -> None:
        self._database = workspace.database

    def __getattr__(self, name: str) -> Any:
        # A database without Optuna's tables is left without them, until a study is launched.
        return getattr(self._database.optuna if self._database.names() else InMemoryStorage(), name)

    def get_all_trials(
        self, study_id: int, deepcopy: bool = True, states: Container[TrialState] | None = None
    ) -> list[FrozenTrial]:
        trials: list[FrozenTrial] = self._database.optuna.get_all_trials(study_id, False)
        if queue := self._database.open(self.get_study_name_from_id(study_id)):
            front = Front.of(trials, Definition.of(queue))
            members = {record.trial for record in front.members}
            for record in front.records:
                trial, useless = trials[record.trial], front.useless(record)
                verdict = "useless" if useless else "on the front" if record.trial in members else "dominated"
                trial.user_attrs = {"front": verdict, **trial.user_attrs}
                # The dashboard greys out a trial that breaks a constraint, and keeps it off its own front.
                trial.system_attrs["constraints"] = [float(useless)]
        return [trial for trial in trials if states is None or trial.state in states]


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class _Quiet(WSGIRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        """A page asks for news every few seconds."""


def dashboard(workspace: Workspace, port: int) -> WSGIServer:
    """A server that is listening; call its `serve_forever`. Port 0 takes any that is free."""
    app = optuna_dashboard.wsgi(_Marked(workspace), workspace.artifacts.store)

    def local_only(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        # A page on another site can reach 127.0.0.1 through the user's browser, under a name of its own.
        if urlsplit(f"//{environ.get('HTTP_HOST')}").hostname in (HOST, "localhost", "::1"):
            return app(environ, start_response)
        start_response("403 Forbidden", [("Content-Type", "text/plain")])
        return [b"Open the dashboard as 127.0.0.1 or localhost."]

    try:
        return make_server(HOST, port, local_only, _Server, _Quiet)
    except OSError as error:
        raise InputError(f"Cannot listen on port {port}: {error.strerror}. Choose another --port.") from None
