import base64
import csv
import io
import json
from dataclasses import replace
from urllib.parse import unquote

import numpy as np
import pytest
from PIL import Image

from hpo.front.pick import pick
from hpo.report.page import report
from hpo.show.summary import Summary
from hpo.study.stored import StoredStudy
from tests.support.command import hpo
from tests.support.worked import baseline, figures, samples, store, trial
from trainers.data.checks.leakage import LEAKED_TARGET, LEAKED_TARGET_ADVICE
from trainers.errors import InputError
from trainers.metrics.certificate import Certificate
from trainers.metrics.results import AttackerCurve, AttributeEstimate, Chart, Curve, Disclosure, Gallery

pytestmark = pytest.mark.slow

TAG, FORMULA, SCRIPT = "<b>x</b>", "=1+1", "</script><img src=x>'"
DATA = samples(target=(SCRIPT, "-1"), groups=(TAG, FORMULA), name="<u>s</u>")
GROUPS = {TAG: (0.8, 0.7, 0.1), FORMULA: (0.9, 0.9, 0.1)}

WORDS_IN_SIGHT = """() => {
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), words = [];
  while (texts.nextNode()) {
    const text = texts.currentNode, range = document.createRange();
    range.selectNode(text);
    const box = range.getBoundingClientRect();
    if (box.height && box.left >= 0 && box.top < innerHeight && text.parentElement.checkVisibility())
      words.push(...text.data.split(/\\s+/).filter(Boolean));
  }
  return words;
}"""


@pytest.fixture
def study():
    """Thirty models of every kind of output, whose test figures are not their validation figures."""
    curve = AttackerCurve(rows=(100, 200), accuracies=(0.5, 0.52), rising=True)
    random, trials = np.random.default_rng(0), [baseline(attacker_curve=curve)]
    for number in range(30):
        gap, leak = random.random(2)
        point = np.array([0.8 + 0.05 * (gap + leak), 0.02 + 0.15 * gap, 0.52 + 0.2 * leak])
        points = point.tolist(), (point + random.normal(0, 0.004, 3)).tolist()
        if kind := ["decision", "code 1x4", None][number % 3]:
            certificate = Certificate(best_on_sample=points[1][2], squared_weights=1e-4)
            trials.append(trial(*points, bottleneck=kind, certificate=certificate))
        else:
            trials.append(trial(*points, attacker_curve=curve))
    return store(trials, decision=(0.9, 0.2, 0.65))


def visit(page, path, width=1280):
    page.set_viewport_size({"width": width, "height": 800})
    page.on("console", lambda message: message.type == "error" and page.errors.append(message.text))
    page.on("request", lambda request: request.url != path.as_uri() and page.outside.append(request.url))
    page.goto(path.as_uri())
    assert (page.errors, page.outside) == ([], [])


def unfold(page):
    """Every plot is drawn, with no error and no request."""
    page.locator("#more details").evaluate_all("folds => folds.forEach(fold => fold.open = true)")
    page.locator("#more .plot:not(:has(.main-svg))").first.wait_for(state="detached")
    assert (page.errors, page.outside) == ([], [])


def assert_shows(part, number):
    """The figures of `hpo front` for that trial."""
    rows = json.loads(hpo("front", "--study", "worked", "--format", "json").out)
    test = next(row["test"] for row in rows if row["trial"] == number)
    for name, (low, high) in test["intervals"].items():
        cell = part.locator(f"[data-objective={name}] td").first
        assert cell.inner_text().split() == [f"{test[name]:.3f}", f"{low:.3f}–{high:.3f}"]
    bound = test["attacker_bound"]
    if "--trial" in (command := part.locator("pre").inner_text()):
        assert f"--trial {number} " in command
    else:
        default = Summary.of(StoredStudy.open("worked").front())
        assert default.record.trial == number
        bound = default.bound
    assert (f"exceeds {bound:.3f}" if bound else "still rising") in part.inner_text()
    return test


@pytest.fixture
def doubtful():
    """Like the default study of Adult, but its target leaks and both groups lose."""
    note = f"{LEAKED_TARGET} 'outcome' alone. {LEAKED_TARGET_ADVICE}"
    estimates = [AttributeEstimate(name=name, accuracy=0.8) for name in ("sex", "age ≥ 40")]
    disclosure = Disclosure(estimates=estimates, columns={"relationship": 0.03, "workclass": 0.02})
    decided = {
        "bottleneck": "decision",
        "certificate": Certificate(best_on_sample=0.55, squared_weights=1e-4),
    }
    before, after = (
        {"women": (0.9, low, 0.1), "men": (0.8, high, 0.1)} for low, high in ((0.6, 0.7), (0.58, 0.6))
    )
    recipe, result = trial((0.865, 0.02, 0.55), groups=after, method="postprocess", **decided)
    trials = [
        baseline((0.872, 0.03, 0.57), groups=before, method="postprocess", **decided),
        (
            recipe,
            result.model_copy(update={"disclosure": disclosure, "validation": figures((0.871, 0.001, 0.5))}),
        ),
        trial((0.84, 0.01, 0.71)),
        trial((0.8, 0.02, 0.62), **decided | {"bottleneck": "code 4x3"}),
    ]
    settings = {"data": {"private": {"column": "age", "at_least": 40}}, "metrics": {"gap": "tpr"}}
    return store(trials, data=replace(samples(), notes=(note,)), settings=settings)


def test_the_first_screen_shows_what_undermines_the_headline_within_150_words(doubtful, page, tmp_path):
    visit(page, report(doubtful, tmp_path / "report.html"))
    words = page.evaluate(WORDS_IN_SIGHT)
    assert len(words) <= 150  # with every figure, and the plot's ticks
    for said in "Recommended: trial 1", "input 'outcome'", "2 groups do worse", "estimating sex and age ≥ 40":
        assert said in " ".join(words)
    assert {"Utility", "Fairness", "Privacy", "confidence", "Guaranteed", "Baseline", "export"} <= set(words)
    plot = page.locator("#overview .main-svg").first.bounding_box()
    assert plot["height"] > 400
    assert plot["y"] + plot["height"] < 800
    in_full = page.locator(".cautions:visible").inner_text()
    assert LEAKED_TARGET_ADVICE in in_full
    assert "mostly from relationship and workclass" in in_full


def test_the_first_screen_gives_the_figures_of_the_trial_that_was_named(study, page, tmp_path):
    visit(page, report(study, tmp_path / "report.html", trial=3))
    words = page.evaluate(WORDS_IN_SIGHT)
    assert len(words) <= 150
    assert "Recommended:" not in words
    assert_shows(page.locator("#summary"), 3)


def test_limits_give_the_model_that_export_gives_and_a_click_gives_its_point(study, page, tmp_path):
    visit(page, report(study, tmp_path / "report.html"))
    front, shown, seen = study.front(), page.locator("#models article:visible"), set()
    assert_shows(page.locator("#summary"), front.recommended.trial)
    for gap, attacker in (0.15, 0.7), (0.1, 0.7), (0.15, 0.6), (0.08, 0.62), (0.04, 0.545):
        page.locator("#limits [name=gap]").fill(str(gap))
        page.locator("#limits [name=attacker]").fill(str(attacker))
        try:
            number = pick(front, max_gap=gap, max_attacker=attacker).record.trial
        except InputError:
            number = None
            assert (page.locator("#outcome").inner_text(), shown.count()) == (
                "No model meets these limits.",
                0,
            )
        else:
            assert_shows(shown, number)
        seen.add(number)
    assert len(seen) == 5
    assert None in seen

    for plot in "#explorer", "#overview":
        dot = page.locator(f"{plot} .trace").nth(0 if plot == "#explorer" else 2).locator(".point").nth(1)
        number = dot.evaluate("dot => dot.__data__.data")
        dot.click(force=True)
        page.locator(f"#models [data-trial='{number}']").wait_for()
        test = assert_shows(shown, number)
        assert f"{test['groups'][0]['tpr']:.3f}" in shown.locator(".groups").inner_text()
        assert f"{test['attacker_accuracy']:.3f}" in shown.locator(".attackers").inner_text()
    assert page.errors == []


def test_a_phone_needs_no_sideways_scrolling_and_paper_gets_every_section(study, page, tmp_path):
    visit(page, report(study, tmp_path / "report.html"), width=375)
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("#curves .main-svg[viewBox]").first.is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert not page.locator("details[open]").count()


def test_a_search_with_exhibits_opens_offline_and_labels_stay_text(page, tmp_path):
    Image.new("L", (48, 16), 128).save(jpeg := io.BytesIO(), "JPEG")
    faces = Gallery(title="Faces", caption=TAG, strips={"OP": base64.b64encode(jpeg.getvalue()).decode()})
    curve = Curve(name=SCRIPT, x=(0.01, 0.1, 1), y=(0.5, 0.9, 1))
    roc = Chart(title="ROC", caption="", x_label="FPR", y_label="TPR", log_x=True, curves=(curve,))
    trials = [
        baseline(groups=GROUPS),
        trial((0.9, 0.1, 0.6), groups=GROUPS, adversary_accuracy=0.5, exhibits=(faces, roc)),
    ]
    study = store(trials, data=DATA, sweep=[((0.8, 0.1, 0.6),) * 2])

    visit(page, report(study, tmp_path / "my report #1.html"))
    unfold(page)
    assert page.locator(".cube .gl-container canvas").count()
    assert not page.locator(".no-webgl, u, img[src=x]").count()
    assert page.locator("#exhibits .legendtext").text_content() == SCRIPT
    assert page.locator("#exhibits img").evaluate("image => image.naturalWidth") == 48
    assert page.locator(".groups:visible tbody th").all_text_contents() == [TAG, FORMULA]
    assert SCRIPT in page.locator(".cells th").all_text_contents()
    for link in page.locator("a[href^='./']").evaluate_all("links => links.map(link => link.pathname)"):
        assert (tmp_path / unquote(link)).is_file()
    with (tmp_path / "my report #1-tables" / "cells.csv").open(newline="", encoding="utf-8") as file:
        cells = {(row["target"], row["sensitive"]) for row in csv.DictReader(file)}
    assert cells == {(target, group) for target in (SCRIPT, "-1") for group in (TAG, "'=1+1")}


def test_a_grid_compared_with_a_search_opens_offline(page, tmp_path):
    cells = [
        trial(
            (0.9 - alpha / 10, 0.2 - alpha / 10, 0.8 - beta / 10),
            alpha=alpha,
            beta=beta,
            groups=GROUPS,
            extra={TAG: alpha},
        )
        for alpha in (0, 1)
        for beta in (0, 1)
    ]
    grid = store(cells, "grid", data=DATA, settings={"search": {"mode": "grid", "grid": [0, 1]}})
    search = store([baseline(groups=GROUPS)], "search", data=DATA)

    visit(page, report(grid, tmp_path / "grid.html", compare=search))
    gaps = page.locator("#medians table").nth(1).locator("td[style]")
    assert gaps.all_text_contents() == ["0.200", "0.200", "0.100", "0.100"]
    assert page.locator("#variants caption").text_content() == TAG
    assert {"front of grid", "front of search"} <= set(
        page.locator("#overview .legend span").all_inner_texts()
    )
