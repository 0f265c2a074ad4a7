import base64
import csv
import io
from urllib.parse import unquote

from PIL import Image

from hpo.report.page import report
from tests.support.worked import baseline, samples, store, trial
from trainers.results import Chart, Curve, Gallery

TAG, FORMULA, SCRIPT = "<b>x</b>", "=1+1", "</script><img src=x>"
DATA = samples(target=(SCRIPT, "-1"), groups=(TAG, FORMULA), name="<i>s</i>")
GROUPS = {TAG: (0.8, 0.7, 0.1), FORMULA: (0.9, 0.9, 0.1)}


def visit(page, path):
    """The names of the plots that were drawn, with no error and no request."""
    errors, requests = [], []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri(), timeout=180_000)
    page.locator(".plotly-graph-div:not(:has(.main-svg))").first.wait_for(state="detached")
    assert page.locator("#plot-cube .gl-container canvas").count()
    assert not page.locator(".no-webgl").count()
    assert (errors, page.errors, requests) == ([], [], [path.as_uri()])

    assert page.locator("#plot-groups .legendtext").all_text_contents() == [TAG, FORMULA]
    assert {TAG, FORMULA} <= set(page.locator("#table-groups td").all_text_contents())
    assert SCRIPT in page.locator("#table-cells td").all_text_contents()
    assert not page.locator("main i, img[src=x]").count()
    for link in page.locator("a[href^='./']").evaluate_all("links => links.map(link => link.pathname)"):
        assert (path.parent / unquote(link)).is_file()
    return set(page.locator(".plotly-graph-div").evaluate_all("plots => plots.map(plot => plot.id.slice(5))"))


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

    plots = visit(page, report(study, tmp_path / "my report #1.html"))
    assert plots == {"pairs", "cube", "validation", "adversary", "groups", "progress", "exhibit-1-1"}
    assert page.locator("#plot-exhibit-1-1 .legendtext").text_content() == SCRIPT
    assert page.locator("#exhibits img").evaluate("image => image.naturalWidth") == 48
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

    assert {"medians", "variants-0"} <= visit(page, report(grid, tmp_path / "grid.html", compare=search))
    assert page.locator("#plot-medians .heatmap-label").count() == 12
    assert page.locator("#plot-variants-0 .annotation-text").text_content() == TAG
    assert {"front of grid", "front of search"} <= set(
        page.locator("#plot-pairs .legendtext").all_text_contents()
    )
