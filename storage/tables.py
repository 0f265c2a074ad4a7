"""What the queue keeps beside Optuna's tables, and the columns of those that it reads."""

from uuid import uuid4

from sqlalchemy import Column, Double, Integer, MetaData, Table, Text, case, cast, column, table

FORMAT = 1

metadata = MetaData()

studies = Table(
    "fairfront_studies",
    metadata,
    Column("study_id", Integer, primary_key=True, autoincrement=False),
    Column("format", Integer, nullable=False),
    # Tells a study from one that was deleted before it: SQLite reuses ids.
    Column("uuid", Text, nullable=False, default=lambda: uuid4().hex),
    Column("definition", Text, nullable=False),
    Column("budget", Integer, nullable=False),
    # Failed trials that no longer count against the bound, since the user launched again.
    Column("forgiven", Integer, nullable=False, default=0),
    # The seconds for which workers have been in touch, and the database's time at the last touch.
    Column("clock", Double, nullable=False, default=0),
    Column("touched", Double, nullable=False, default=0),
)

leases = Table(
    "fairfront_leases",
    metadata,
    Column("study_id", Integer, primary_key=True),
    Column("proposal", Integer, primary_key=True),
    Column("trial_id", Integer, nullable=False, index=True),
    Column("worker", Text),
    # New at every claim, so that a worker which lost the trial cannot write to it.
    Column("token", Text),
    Column("deaths", Integer, nullable=False, default=0),
    Column("checkpoint", Text),
    Column("failure", Text),
)

workers = Table(
    "fairfront_workers",
    metadata,
    Column("study_id", Integer, primary_key=True),
    Column("worker", Text, primary_key=True),
    Column("heard", Double, nullable=False),
)

optuna_studies = table("studies", column("study_id"), column("study_name"))
optuna_trials = table("trials", column("trial_id"), column("study_id"), column("number"), column("state"))
optuna_system_attrs = table(
    "trial_system_attributes", column("trial_id"), column("key"), column("value_json")
)
optuna_user_attrs = table("trial_user_attributes", column("trial_id"), column("key"), column("value_json"))
optuna_params = table(
    "trial_params", *map(column, ("trial_id", "param_name", "param_value", "distribution_json"))
)
optuna_values = table("trial_values", column("trial_id"), column("objective"), column("value"))
optuna_study_attrs = table("study_system_attributes", column("study_id"), column("key"), column("value_json"))

# The dashboard deletes a study from Optuna's tables alone.
existing_studies = studies.join(optuna_studies, studies.c.study_id == optuna_studies.c.study_id)

RECORDED = "fairfront:recorded"
"""The system attribute of a trial that a worker completed. In format 1, the user attribute `result` tells."""

_trial, _system, _user = optuna_trials.c, optuna_system_attrs.c, optuna_user_attrs.c

# With EXISTS for these joins, Postgres expects a slow query in a long study, and compiles it each time.
trials_with_leases = (
    optuna_trials.outerjoin(leases, leases.c.trial_id == _trial.trial_id)
    .outerjoin(optuna_system_attrs, (_system.trial_id == _trial.trial_id) & (_system.key == RECORDED))
    .outerjoin(optuna_user_attrs, (_user.trial_id == _trial.trial_id) & (_user.key == "result"))
)
_unrecorded = _system.key.is_(None) & _user.key.is_(None)

enqueued = leases.c.trial_id.is_(None) & (_trial.state == "WAITING")
"""Through Optuna. The next worker proposes it."""

from_outside = (leases.c.trial_id.is_(None) & ~enqueued) | ((_trial.state == "COMPLETE") & _unrecorded)
"""Anyone can add or complete a trial through Optuna. No worker has measured it, so it has no result."""

trial_state = case(
    (from_outside, "FAIL"),
    # Optuna's `ask` takes a trial that waits for a worker, and marks it as running.
    ((_trial.state == "RUNNING") & leases.c.worker.is_(None), "WAITING"),
    else_=cast(_trial.state, Text),
).label("state")
"""The state that the queue goes by. Optuna's own record of a trial from outside is left as it is."""
