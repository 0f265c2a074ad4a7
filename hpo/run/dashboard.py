"""optuna-dashboard on a workspace. It has no login and can delete studies, so it serves this machine only."""

from collections.abc import Callable, Iterable
from socketserver import ThreadingMixIn
from types import SimpleNamespace
from typing import Any, cast
from urllib.parse import urlsplit
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server
from wsgiref.types import StartResponse, WSGIEnvironment

import bottle
import optuna_dashboard

from hpo.config.definition import UNREADABLE
from hpo.run.dashboard_guard import STUDY, guard
from hpo.run.dashboard_storage import ShownStorage
from hpo.run.dashboard_summary import study_attributes
from hpo.workspace import Workspace
from trainers.errors import InputError

HOST = "127.0.0.1"


def _with_fronts(storage: ShownStorage) -> Callable[..., Any]:
    """A Bottle plugin, for what the dashboard works out by itself and does not read from its storage."""

    def plugin(view: Callable[..., Any]) -> Callable[..., Any]:
        def answer(**arguments: Any) -> Any:
            request = bottle.request
            if (request.method, request.route.rule) == ("GET", STUDY):
                # The page asks only for the trials that are new to it, and the best may be older.
                after, request.params["after"] = int(request.params.get("after", 0)), "0"
                if isinstance(study := view(**arguments), dict) and "trials" in study:
                    _describe(study, storage)
                    del study["trials"][:after]
                return study
            response = view(**arguments)
            if (request.method, request.route.rule) == ("GET", "/api/studies") and isinstance(response, dict):
                # The page would show these in place of the attributes that come with a study's trials.
                for study in response["study_summaries"]:
                    del study["user_attrs"]
            return response

        return answer

    return plugin


def _describe(study: dict[str, Any], storage: ShownStorage) -> None:
    try:
        if not (storage.open(study["name"]) and (front := storage.fronts.get(study["name"]))):
            return
        members, attributes = front.members, study_attributes(front)
    except UNREADABLE as error:
        members, attributes = (), {"Unreadable": str(error)}
    # The dashboard's own list has useless models, and all of those that tie.
    complete = {trial["number"]: trial for trial in study["trials"] if trial["state"] == "Complete"}
    study["best_trials"] = [complete[record.trial] for record in members if record.trial in complete]
    study["user_attrs"][:0] = [{"key": key, "value": value} for key, value in attributes.items()]


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class _Quiet(WSGIRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        """A page asks for news every few seconds."""


def dashboard(workspace: Workspace, port: int) -> WSGIServer:
    """A server that is listening; call its `serve_forever`. Port 0 takes any that is free."""
    storage, artifacts = ShownStorage(workspace), workspace.artifacts
    # The store's own `remove` fails on weights that are lost, and would leave a study half deleted.
    store = SimpleNamespace(open_reader=artifacts.store.open_reader, remove=artifacts.remove)
    app = optuna_dashboard.wsgi(storage, store)
    cast(Any, app).install(_with_fronts(storage))
    guard(app)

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
