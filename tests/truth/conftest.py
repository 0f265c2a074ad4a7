import pandas as pd


def pytest_terminal_summary(terminalreporter):
    """The long form's counts. They travel in the tests' reports, and so come back from xdist's workers."""
    reports = terminalreporter.getreports("passed") + terminalreporter.getreports("failed")
    rows = [
        row for report in reports for key, rows in report.user_properties if key == "claims" for row in rows
    ]
    if not rows:
        return
    counts = pd.DataFrame(rows, columns=["population", "subject", "claim", "errors", "made"])
    for subject, part in counts.groupby("subject"):
        both = pd.concat([part.sort_values("population", kind="stable"), part.assign(population="all")])
        sums = both.groupby(["population", "claim"], sort=False)[["errors", "made"]].sum().astype(str)
        table = (sums["errors"] + "/" + sums["made"]).unstack(sort=False).fillna("")
        terminalreporter.section(f"{subject}: errors/claims made")
        terminalreporter.line(table.rename_axis(index=None, columns=None).to_string())
