"""What optuna-dashboard may change: notes, failing a trial, and deleting a study. It is refused all else."""

from pathlib import Path
from typing import Any

import bottle
import optuna_dashboard

STUDY, _TELL = "/api/studies/<study_id:int>", "/api/trials/<trial_id:int>/tell"
_REASONS = {
    f"{STUDY}/rename": "Renaming would part the study from its settings and its queue, and lose it.",
    _TELL: "Only a worker can complete a trial. To stop this one, mark it as failed.",
    "/api/studies": "Start a study with `hpo launch`.",
}
_OTHERWISE = (
    "Only workers change a trial's figures and weights. Write a note, or free weights with `hpo clean`."
)

# The page itself says only that a change failed, and not why.
_SCRIPT = """
const send = window.fetch;
window.fetch = async (...request) => {
  const response = await send(...request);
  if (response.status === 403) alert((await response.clone().json()).reason);
  return response;
};
"""
# A long attribute, such as the reason for a failure, would make the page as wide as itself.
_STYLE = """<style>
main p { white-space: normal; overflow-wrap: anywhere }
main td { white-space: pre-line }
main table { min-width: 0 !important }
</style>"""


def guard(app: Any) -> None:
    page = Path(optuna_dashboard.__file__).with_name("index.html").read_text(encoding="utf-8")

    def guarded(view: Any) -> Any:
        def answer(**arguments: Any) -> Any:
            rule = bottle.request.route.rule
            if not _allowed(bottle.request.method, rule):
                bottle.response.status = 403
                return {"reason": f"Nothing was changed. {_REASONS.get(rule, _OTHERWISE)}"}
            response = view(**arguments)
            if bottle.response.status_code == 204:
                # The page reads JSON from every answer, and takes an empty one for a failure.
                bottle.response.status = 200
            if rule.startswith("/dashboard"):
                response.close()
                scripted = page.replace("<head>", f'<head><script src="/refusals.js"></script>{_STYLE}')
                policy = "Content-Security-Policy"
                return bottle.HTTPResponse(scripted, headers={policy: response.get_header(policy)})
            return response

        return answer

    app.install(guarded)
    app.get("/refusals.js")(lambda: bottle.HTTPResponse(_SCRIPT, content_type="text/javascript"))


def _allowed(method: str, rule: str) -> bool:
    if rule == _TELL:
        return str((bottle.request.json or {}).get("state")).upper() == "FAIL"
    return method in ("GET", "HEAD") or rule.endswith("/note") or (method, rule) == ("DELETE", STUDY)
