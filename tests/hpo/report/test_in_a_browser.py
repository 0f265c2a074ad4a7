import base64
import csv
import io
import itertools
import json
import re
from dataclasses import replace
from urllib.parse import unquote

import numpy as np
import pytest
from PIL import Image

from hpo.front.pick import pick
from hpo.report.page import report
from hpo.show.summary import Summary
from tests.support.browser import Phone, assert_tab_reaches_everything, out_of_sight
from tests.support.command import hpo
from tests.support.worked import baseline, figures, samples, store, trial
from trainers.data.checks.leakage import LEAKED_TARGET, LEAKED_TARGET_ADVICE
from trainers.errors import InputError
from trainers.metrics.certificate import Certificate
from trainers.metrics.results import AttackerCurve, AttributeEstimate, Chart, Curve, Disclosure, Gallery

pytestmark = pytest.mark.slow

TAG, FORMULA, SCRIPT = "<b>x</b>", "=1+1", "</script><img src=x>'"
DATA = samples(target=(SCRIPT, "-1"), groups=(TAG, FORMULA), name="<u>s</u>")
NAMES = "balanced accuracy", "equalised odds gap", "attacker accuracy"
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
    """Thirty models of every kind of output, half in one clump. Test and validation figures differ."""
    curve = AttackerCurve(rows=(100, 200), accuracies=(0.5, 0.52), rising=True)
    random, trials = np.random.default_rng(0), [baseline(attacker_curve=curve)]
    for number in range(30):
        gap, leak = random.random(2) if number % 2 else 0.4 + 0.08 * random.random(2)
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
    page.locator("details").evaluate_all("folds => folds.forEach(fold => fold.open = true)")


def figures_in_sight(page):
    return page.locator("[data-objective]:visible td:nth-child(2) b").all_inner_texts()


def assert_shows(page, number):
    """The page is about that trial alone, with the figures of `hpo front`."""
    page.locator(f"h2#trial-{number}").wait_for()
    rows = json.loads(hpo("front", "--study", "worked", "--all", "--format", "json").out)
    test = next(row["test"] for row in rows if row["trial"] == number)
    cells = page.locator("[data-objective]:visible td:nth-child(2)").all_inner_texts()
    assert [cell.split() for cell in cells] == [
        [f"{test[name]:.3f}", f"{low:.3f}–{high:.3f}"] for name, (low, high) in test["intervals"].items()
    ]
    evidence = page.locator("#evidence").inner_text()
    assert re.findall(r"Trial (\d+) in detail", evidence) == [str(number)]
    assert f"{test['groups'][0]['tpr']:.3f}" in evidence


def assert_exports(page, front, number):
    command = page.locator("#summary pre:visible").inner_text()
    named = re.search(r"--trial (\d+)", command)
    model = Summary.of(front, named and int(named[1]))
    assert model.record.trial == number
    assert (f"exceeds {model.bound:.3f}" if model.bound else "still rising") in page.inner_text("#summary")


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
    recipe, result = trial((0.865, 0.02, 0.56), groups=after, method="postprocess", **decided)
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
    doubts = "input 'outcome'", "2 groups do worse", "estimating sex and age ≥ 40", "No objective clearly"
    for said in "Recommended: trial 1", *doubts:
        assert said in " ".join(words)
    assert {"Utility", "Fairness", "Privacy", "confidence", "Guaranteed", "Baseline", "export"} <= set(words)
    plot = page.locator("#overview .area").first.bounding_box()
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
    assert_shows(page, 3)


def test_tab_goes_through_the_whole_report_and_enter_selects(study, page, tmp_path):
    visit(page, report(study, tmp_path / "report.html"))
    assert assert_tab_reaches_everything(page) > 50

    dots = page.locator("#overview a.dot")
    dots.nth(2).press("Enter")
    assert_shows(page, int(dots.nth(2).get_attribute("href").removeprefix("#trial-")))
    page.keyboard.press("Tab")
    assert dots.nth(3).evaluate("dot => dot === document.activeElement")

    row = page.locator(".front a").nth(3)
    row.press("Enter")
    assert_shows(page, number := int(row.inner_text()))
    assert_exports(page, study.front(), number)
    assert page.evaluate("scrollY") == 0
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert_shows(page, study.front().recommended.trial)
    assert_exports(page, study.front(), study.front().recommended.trial)
    page.go_back()
    assert_shows(page, number)
    page.reload()
    assert_shows(page, number)


def value_under(area, centre, axis):
    """Read off the plot as a person would: from its ticks, to two pixels, and then rounded."""
    ticks = area.locator(f".tick.{axis}:not(.chance)").evaluate_all(
        f"ticks => ticks.map(tick => [tick.getBoundingClientRect().{axis}, Number(tick.textContent)])"
    )
    slope, offset = np.polyfit(*zip(*ticks, strict=True), 1)
    return pytest.approx(offset + slope * centre[axis], abs=2 * abs(slope) + 0.0005)


@pytest.mark.parametrize("touch", [False, True])
def test_every_dot_opens_the_model_whose_figures_it_lies_at(touch, study, page, tmp_path):
    visit(page, report(study, tmp_path / "report.html"))
    press = Phone(page).tap if touch else page.mouse.click
    unfold(page)
    dots, opened = page.locator("a.dot").all(), set()
    for dot in dots:
        page.evaluate("location.hash = ''")
        dot.evaluate("dot => dot.scrollIntoView({ block: 'center' })")
        box, anchor, area = dot.bounding_box(), dot.get_attribute("href"), dot.locator("..")
        centre = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        place = {axis: value_under(area, centre, axis) for axis in "xy"}
        press(**centre)
        page.wait_for_function("() => location.hash")
        assert page.evaluate("location.hash") == anchor
        page.locator(anchor).wait_for()
        shown = dict(zip(NAMES, map(float, figures_in_sight(page)), strict=True))
        for axis in "xy":
            name = area.locator(f"xpath=../p[@class='{axis}']").text_content().removesuffix(", test")
            assert name.endswith("validation") or shown[name] == place[axis]
        opened.add(anchor)
    assert len(dots) > 30
    assert opened >= {"#trial-0", "#trial-0-decision", f"#trial-{study.front().recommended.trial}"}
    assert page.errors == []


def test_the_baselines_decision_has_its_own_figures(study, page, tmp_path):
    visit(page, report(study, tmp_path / "report.html"))
    page.locator(".front tr", has_text="a decision").filter(has_text="baseline").get_by_role("link").click()
    page.get_by_role("heading", name="Trial 0, the baseline’s decision alone").wait_for()
    assert figures_in_sight(page) == ["0.900", "0.200", "0.650"]
    assert "Its export also releases 32 features." in page.inner_text("#summary")
    assert re.search(r"the best attacker on this output\s+0.650", page.inner_text("#evidence"))


def test_limits_give_the_model_that_export_gives_or_names_as_the_nearest(study, page, tmp_path):
    visit(page, report(study, tmp_path / "report.html"))
    front, seen, impossible = study.front(), set(), 0
    for gap, attacker in itertools.product((None, 0, 0.05, 0.1, 0.15), (0.5, 0.56, 0.62, 0.7)):
        page.locator("#choose [name=gap]").fill("" if gap is None else str(gap))
        page.locator("#choose [name=attacker]").fill(str(attacker))
        try:
            number = pick(front, max_gap=gap, max_attacker=attacker).record.trial
            said = f"Trial {number} is the most useful that meets these limits on validation rows."
        except InputError as refusal:
            number, impossible = int(re.search(r"nearest is trial (\d+)", str(refusal))[1]), impossible + 1
            said = f"No model meets these limits on validation rows. The nearest is trial {number}."
        assert page.inner_text("#outcome").startswith(said)
        seen.add(number)
    assert len(seen) > 4
    assert 0 < impossible < 20
    page.get_by_role("link", name=f"Show trial {number}").click()
    assert_shows(page, number)
    page.locator("#choose [name=gap]").fill("5")
    assert "such as 0.05" in page.inner_text("#outcome")
    assert not page.locator(".choice:visible").count()


@pytest.mark.parametrize(("gap", "limit", "held"), [("tpr", 0.07, "0.061"), ("impact_ratio", 0.93, "0.939")])
def test_a_limit_that_holds_only_on_validation_rows_says_so(gap, limit, held, page, tmp_path):
    shown = {"readings": {"fairness_gap": gap}} if gap == "impact_ratio" else {}
    trials = [baseline(**shown), trial((0.88, 0.0504, 0.6), (0.88, 0.09, 0.6), **shown)]
    visit(page, report(store(trials, settings={"metrics": {"gap": gap}}), tmp_path / "report.html"))
    page.locator("#choose input").first.fill(str(limit))
    assert re.fullmatch(
        r"Trial 1 is .* On test rows it misses the limit on the .*", page.inner_text("#outcome")
    )
    validation, tightest, test = (
        page.locator(".choice:visible tbody tr").nth(1).locator("td").all_inner_texts()
    )
    assert (validation[:5], test[:5]) == (("0.950", "0.910") if shown else ("0.050", "0.090"))
    assert tightest == held
    page.locator("#choose input").first.fill(tightest)
    assert page.inner_text("#outcome").startswith("Trial 1 is")


def test_a_phone_scrolls_from_every_plot_and_table_and_hides_no_column(study, page, tmp_path):
    visit(page, report(study, tmp_path / "report.html", trial=3))
    phone = Phone(page)
    unfold(page)
    assert out_of_sight(page) == []
    cell = page.locator(".front td.figure:has(small)").first
    assert "balanced accuracy" in cell.evaluate("cell => getComputedStyle(cell, '::before').content")
    assert page.locator(".area:visible").count() == 7
    for part in page.locator(":is(.area, .scroll):visible").all():
        phone.assert_scrolls_from(part)


def test_paper_gets_every_section_and_only_the_selected_model(study, page, tmp_path):
    visit(page, report(study, tmp_path / "report.html"))
    page.locator("#choose [name=gap]").fill("0.05")
    page.locator(".front a").nth(3).click()
    number = int(page.locator(".front a").nth(3).inner_text())
    assert number != study.front().recommended.trial
    page.emulate_media(media="print")
    assert_shows(page, number)
    assert page.locator("#study-file").is_visible()
    assert page.locator(".ring:visible").count() == 2
    assert set(re.findall(r"[Tt]rial (\d+)", page.inner_text("body"))) <= {str(number), "0"}


def test_a_search_with_exhibits_opens_offline_and_labels_stay_text(page, tmp_path):
    Image.new("L", (48, 16), 128).save(jpeg := io.BytesIO(), "JPEG")
    faces = Gallery(title="Faces", caption=TAG, strips={"OP": base64.b64encode(jpeg.getvalue()).decode()})
    curve = Curve(name=SCRIPT, x=(0, 0.01, 0.1, 1), y=(0, 0.5, 0.9, 1))
    roc = Chart(title="ROC", caption="", x_label="FPR", y_label="TPR", log_x=True, curves=(curve,))
    trials = [
        baseline(groups=GROUPS),
        trial((0.9, 0.1, 0.6), groups=GROUPS, adversary_accuracy=0.5, exhibits=(faces, roc)),
    ]
    study = store(trials, data=DATA, sweep=[((0.8, 0.1, 0.6),) * 2])

    visit(page, report(study, tmp_path / "my report #1.html"))
    assert not page.locator("u, img[src=x]").count()
    assert page.locator("#exhibits .legend span").text_content() == SCRIPT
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
    search = store([baseline(groups=GROUPS), trial((0.87, 0.03, 0.55), groups=GROUPS)], "search", data=DATA)

    visit(page, report(grid, tmp_path / "grid.html", compare=search))
    gaps = page.locator("#medians table").nth(1).locator("td[style]")
    assert gaps.all_text_contents() == ["0.200", "0.200", "0.100", "0.100"]
    assert page.locator("#variants caption").text_content() == TAG
    page.locator("#overview .dot.compared[href]").first.click()
    page.get_by_role("heading", name="Recommended: trial 1, in search").wait_for()
    assert page.locator("#summary pre:visible").inner_text() == "hpo export --study search --out model"
    assert figures_in_sight(page) == ["0.870", "0.030", "0.550"]
