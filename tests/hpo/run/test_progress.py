from io import StringIO
from types import SimpleNamespace

import pytest
from rich.console import Console

from hpo.run import progress
from storage import Counts


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(progress, "time", clock)
    return clock


def test_the_time_left_comes_from_this_runs_pace_alone(clock):
    with progress.Display(Console(file=(text := StringIO()))) as display:
        display.trials(Counts(complete=50, running=2), 100)
        clock.now = 600
        display.trials(Counts(complete=58, pruned=2, running=2, failed=1), 100)
    assert text.getvalue() == "Trials: 60 of 100, 2 running, 2 pruned, 1 failed, about 40 min left\n"


def test_a_day_without_news_takes_few_lines(clock):
    with progress.Display(Console(file=(text := StringIO()))) as display:
        for clock.now in range(0, 86400, 5):
            display.trials(Counts(running=1), 8)
    assert 24 < text.getvalue().count("\n") < 40


def test_a_terminal_shows_a_bar_whose_text_stays_text(clock):
    console = Console(file=(text := StringIO()), force_terminal=True, force_interactive=True)
    with progress.Display(console) as display:
        display("reading [/bold] images", 1000, 30000)
    assert "Reading [/bold] images" in text.getvalue()
    assert "1,000 of 30,000" in text.getvalue()
