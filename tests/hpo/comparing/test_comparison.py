"""Comparisons of studies whose figures are written down."""

import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hpo
from hpo.comparing.comparison import Comparison
from hpo.comparing.figure import mean_picks
from hpo.comparing.studies import Run
from hpo.config.limits import Limits
from hpo.front.records import DEVICE, SCORING
from hpo.front.volume import Scale
from tests.support import command, worked
from tests.support.latex import compiled, text_of
from tests.support.needs import program
from tests.support.worked import baseline, trial
from trainers.errors import InputError

GAP = Limits(gap=0.1)
USUAL = trial((0.8, 0.05, 0.6))


def study(method, seed, *trials, data="loans", name=None, rows=None, split=None, data_keys=(), **tables):
    """The arguments of `worked.read` and `worked.store`."""
    rows = rows or worked.samples()
    order = np.random.default_rng(seed if split is None else split).permutation(rows.split)
    own = {"train": {"method": method}, "data": {"seed": seed} | dict(data_keys), "search": {"seed": seed}}
    return {
        "trials": [baseline(), *(trials or [USUAL])],
        "name": name or f"{data}-{method}-{seed}",
        "data": replace(rows, split=order),
        "settings": {key: own.get(key, {}) | tables.get(key, {}) for key in {*own, *tables}},
    }


def run(*arguments, **options):
    read = worked.read(**study(*arguments, **options))
    return Run(read.front, read.budget, cpu_seconds=2.0)


def series(method, utilities, **options):
    return [
        run(method, seed, trial((0.8, 0.05, 0.6), (utility, 0.05, 0.6)), **options)
        for seed, utility in enumerate(utilities)
    ]


def said(comparison):
    return " ".join(block for block in comparison.blocks() if isinstance(block, str))


def test_validation_rows_pick_and_test_rows_measure_on_one_scale():
    picked = trial((0.85, 0.05, 0.6), (0.7, 0.08, 0.65))
    lucky = trial((0.8, 0.06, 0.7), (0.89, 0.0, 0.5))
    unfair = trial((0.88, 0.105, 0.8), (0.5, 0.3, 0.9))
    runs = [run("alternating", 0, picked, lucky, unfair), run("postprocess", 0, USUAL, USUAL, USUAL)]
    comparison = Comparison(runs, GAP)
    ours, theirs = comparison.runs.to_dict("records")
    assert (ours["utility"], ours["fairness_gap"], ours["attacker_accuracy"]) == (0.7, 0.08, 0.65)
    assert ours["picked_trial"] == 1

    assert comparison.scales[["worst", "best"]].to_numpy() == pytest.approx(
        np.array([[0.5, 0.91], [0.21, 0], [0.85, 0.5]])
    )
    # The pick's box and the baseline's, less what they share.
    boxes = 0.2 * 0.13 * 0.2 + 0.4 * 0.01 * 0.05 - 0.2 * 0.01 * 0.05
    assert ours["usual_hypervolume"] == pytest.approx(boxes / (0.41 * 0.21 * 0.35))
    assert 0 < ours["hypervolume"] < ours["usual_hypervolume"]
    in_a_report = Scale.shared_by([each.front for each in runs]).of_front(runs[1].front)
    assert theirs["usual_hypervolume"] == in_a_report.value
    assert theirs["hypervolume"] == pytest.approx(in_a_report.value)
    assert "from 0.500 to 0.910" in said(comparison)
    assert "one seed shows no noise" in said(comparison)
    assert comparison.differences["p"].isna().all()


def test_means_spreads_and_verdicts_whatever_the_order_of_the_studies():
    ours, theirs = [0.85, 0.80, 0.83, 0.78, 0.86], [0.751, 0.698, 0.733, 0.68, 0.757]
    runs = series("alternating", ours) + series("postprocess", theirs)
    runs += series("reduction", [0.7, 0.88, 0.72, 0.87, 0.75])
    comparison, backwards = Comparison(runs, GAP), Comparison(runs[::-1], GAP)
    first = comparison.summary.iloc[0]
    assert (first.utility_mean, first.utility_sd) == pytest.approx((np.mean(ours), np.std(ours, ddof=1)))
    pd.testing.assert_frame_equal(comparison.summary, backwards.summary[::-1].reset_index(drop=True))

    for each in comparison, backwards:
        found = each.differences.set_index(["measure", "ahead", "behind"])
        # A third of the rows are test rows.
        t = stats.ttest_rel(ours, theirs).statistic * np.sqrt((1 / 5) / (1 / 5 + 1 / 2))
        assert found.p["utility", "alternating", "postprocess"] == pytest.approx(2 * stats.t.sf(t, 4))
        clear = each.differences.query("beyond_noise")
        assert (set(clear.ahead), set(clear.behind), len(clear)) == ({"alternating"}, {"postprocess"}, 2)
    assert str(comparison.blocks()[0].rows[0][2]) == "0.824 ± 0.034 (b)"


def test_the_verdicts_hold_together_over_all_data_sets():
    runs = series("alternating", [0.85, 0.8, 0.83]) + series("postprocess", [0.75, 0.705, 0.728])
    other = {"data": "jobs", "rows": worked.samples(seed=1)}
    more = series("alternating", [0.8, 0.7, 0.6], **other) + series("postprocess", [0.7, 0.8, 0.65], **other)
    alone, together = Comparison(runs, GAP), Comparison(runs + more, GAP)
    assert together.summary["data"].tolist() == ["loans", "loans", "jobs", "jobs"]
    assert together.differences.adjusted_p.min() == pytest.approx(2 * alone.differences.adjusted_p.min())


def test_a_seed_without_a_model_counts_as_guessing_and_a_broken_limit_is_told():
    unfair, breaks = trial((0.89, 0.15, 0.6)), trial((0.8, 0.05, 0.6), (0.86, 0.13, 0.6))
    ours = [run("alternating", seed, each) for seed, each in enumerate([USUAL, unfair, breaks])]
    comparison = Comparison(ours + series("postprocess", [0.8, 0.81, 0.79]), GAP)
    first = comparison.summary.iloc[0]
    assert (first.seeds, first.seeds_found, first.seeds_held) == (3, 2, 1)
    assert (first.utility_mean, first.fairness_gap_mean) == pytest.approx(((0.8 + 0.5 + 0.86) / 3, 0.09))
    assert "left out of the other objectives: alternating in 1 seed." in said(comparison)
    assert "The model breaks the limits on test rows: alternating in 1 seed." in said(comparison)


def test_a_wide_interval_costs_no_method_its_model():
    near = trial((0.8, 0.1 - worked.MARGIN / 2, 0.6))
    assert Comparison([run("alternating", 0, near), run("postprocess", 0)], GAP).runs.utility.min() == 0.8


def test_a_lead_that_is_bought_by_breaking_the_limits_is_no_win():
    def verdict(gap):
        tests = [(utility, gap, 0.6) for utility in (0.89, 0.8901, 0.89)]
        ours = [run("alternating", seed, trial((0.8, 0.05, 0.6), test)) for seed, test in enumerate(tests)]
        found = Comparison(ours + series("postprocess", [0.8] * 3), GAP).differences
        return found.set_index("measure").beyond_noise["utility"]

    assert (verdict(0.09), verdict(0.11)) == (True, False)


def test_failing_in_every_seed_is_no_proof_though_a_t_test_would_take_it_for_one():
    failing = [run("alternating", seed, trial((0.8, 0.105, 0.6))) for seed in range(3)]
    comparison = Comparison(failing + series("postprocess", [0.8, 0.801, 0.799]), GAP)
    utility = comparison.differences.set_index("measure").loc["utility"]
    assert (utility.by, utility.beyond_noise) == (pytest.approx(0.3), False)


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"split": 0}, "the same test rows"),
        ({"search": {"seed": 0}}, "search.seed"),
        ({"data_keys": {"split": "part", "score": "old"}}, "one part of the split column"),
    ],
)
def test_seeds_that_share_their_luck_give_no_verdict(options, why):
    runs = series("alternating", [0.85, 0.851, 0.85], **options) + series("postprocess", [0.7] * 3, **options)
    comparison = Comparison(runs, GAP)
    assert not comparison.differences.beyond_noise.any()
    assert why in said(comparison)


def test_a_ratio_and_a_cost_are_in_the_users_terms_and_the_studys_own_limits_count():
    metrics = {"costs": {"false_positive": 1, "false_negative": 2}}
    runs = [
        run(method, 0, trial((0.8, 0.15, 0.6)), metrics=metrics, limits={"impact_ratio": 0.8})
        for method in ("alternating", "postprocess")
    ]
    comparison = Comparison(runs, Limits())
    row = comparison.runs.iloc[0]
    assert (row.expected_cost, row.impact_ratio) == pytest.approx((-0.8, 0.85))
    assert comparison.blocks()[0].heading[2:4] == ["cost ↓", "ratio ↑"]
    with pytest.raises(InputError, match="give --min-impact-ratio"):
        Comparison(runs, GAP)


def test_one_method_under_two_settings_is_two_methods():
    runs = [run("alternating", 0), run("alternating", 0, name="loans-wide", model={"hidden": 512})]
    assert Comparison(runs, GAP).summary.method.tolist() == ["alternating", "alternating (model.hidden=512)"]


def edited(each):
    definition = each.definition.model_copy(update={"code": {"mine:method": "other"}})
    return replace(each, front=replace(each.front, definition=definition))


@pytest.mark.parametrize(
    ("fourth", "cause"),
    [
        (lambda: run("postprocess", 1, rows=worked.samples(seed=1)), "the inputs differ"),
        (lambda: run("postprocess", 1, rows=worked.samples(("a", "b"))), "the target's labels differ"),
        (lambda: run("postprocess", 1, metrics={"gap": "tpr"}), "metrics.gap is 'tpr' instead of 'equalised"),
        (lambda: run("postprocess", 1, limits={"gap": 0.2}), r"\[limits\] is 'gap ≤ 0.2'"),
        (lambda: run("postprocess", 1, data_keys={"categorical": "x"}), "data.categorical is"),
        (lambda: run("postprocess", 1, split=7), "both have data.seed = 1, but the splits differ"),
        (lambda: run("postprocess", 1, USUAL, USUAL), "budgets differ: .* has 2 trials, and .* has 3"),
        (lambda: run("postprocess", 2), "alternating has no study with data.seed = 2"),
        (lambda: run("postprocess", 0), "'loans-postprocess-0' is named twice"),
        (lambda: run("postprocess", 0, name="loans-again"), "are both postprocess on the split of data.seed"),
        (lambda: run("postprocess", 1, search={"sampler": "tpe"}), "postprocess has no study with data.seed"),
        (lambda: edited(run("postprocess", 1)), "The code of postprocess was edited"),
    ],
)
def test_what_cannot_be_compared_is_refused_with_its_cause(fourth, cause):
    with pytest.raises(InputError, match=cause):
        Comparison([*series("alternating", [0.8, 0.8]), run("postprocess", 0), fourth()], GAP)


def test_data_that_changed_between_seeds_is_not_taken_for_a_second_data_set():
    methods = "alternating", "postprocess"
    runs = [run(method, seed, rows=worked.samples(seed=seed)) for seed in (0, 1) for method in methods]
    with pytest.raises(InputError, match="the inputs differ"):
        Comparison(runs, GAP)
    with pytest.raises(InputError, match="Add those of another method"):
        Comparison(series("alternating", [0.8, 0.8]), GAP)


def test_a_fault_within_one_data_set_is_not_blamed_on_its_being_unlike_another():
    other = {"data": "jobs", "rows": worked.samples(seed=1)}
    runs = [run("alternating", 0), run("postprocess", 0), run("postprocess", 0, **other)]
    with pytest.raises(InputError, match=r"On jobs, postprocess has no study with data.seed = 1"):
        Comparison(runs + series("alternating", [0.8, 0.8], **other), GAP)


@pytest.fixture
def stored():
    studies = [
        worked.store(**study(method, seed)) for method in ("alternating", "reduction") for seed in (0, 1)
    ]
    for each in studies:
        each.queue.record_cpu(3.0)
    return studies


def revise(study, attrs):
    first = study.queue.trials()[0]
    study.queue.revise(first, first.values, attrs)


def test_unfinished_and_outdated_studies_are_refused_and_a_gpus_cpu_time_is_not_given(stored):
    revise(stored[0], {DEVICE: "NVIDIA H100"})
    seconds = hpo.compare([hpo.Study(each.name) for each in stored]).summary.cpu_seconds_mean
    assert seconds.tolist() == pytest.approx([np.nan, 3], nan_ok=True)
    revise(stored[1], {SCORING: 2})
    with pytest.raises(InputError, match="An earlier release measured 'loans-alternating-1'"):
        hpo.compare("loans-*")
    stored[0].queue.raise_budget(5)
    with pytest.raises(InputError, match="'loans-alternating-0' is unfinished, with 2 of its 5 trials"):
        hpo.compare("loans-*")


def test_the_command_replaces_its_own_files_and_no_edited_one(stored, tmp_path):
    out = tmp_path / "paper"
    for limit in 0.3, 0.1:
        ran = command.hpo("compare", "loans-*", "--max-gap", limit, "--out", out)
        assert ran.status == 0, ran.err
    assert "0.800 ± 0.000" in ran.out
    assert pd.read_csv(out / "summary.csv").utility_mean.tolist() == [0.8, 0.8]
    (out / "table.tex").write_text("my own caption")
    assert "would be lost" in command.hpo("compare", "loans-*", "--out", out).err
    assert (out / "table.tex").read_text() == "my own caption"
    assert command.hpo("compare", "loans-*", "--out", out, "--force").status == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--seeds", 3], "Add --method"),
        (["--method", "postprocess"], "at least two methods"),
        (["--method", "postprocess", "--method", "reductoin"], "Did you mean 'reduction'"),
        (["--method", "postprocess", "--method", "san"], "'san' needs"),
        (["--method", "postprocess", "--method", "reduction", "--set", "train.epochs=3"], "would be ignored"),
        (["--method", "postprocess", "--method", "reduction", "--set", "data.seed=3"], "use --seeds"),
        (["--method", "postprocess", "--method", "reduction", "--max-gap", 5], "cannot be limited to 5"),
        (["adult", "--method", "postprocess", "--method", "reduction"], "are called 'adult'"),
    ],
)
def test_wrong_options_are_refused_before_any_study_runs(arguments, cause, tmp_path):
    ran = command.hpo("compare", "adult", *arguments, "--out", tmp_path / "paper")
    assert (ran.status, cause in ran.err) == (2, True), ran.err
    assert not hpo.studies()


@pytest.mark.slow
def test_users_names_stay_text_in_latex_csv_and_the_figure(tmp_path):
    odd = r"$\frac{a}{$ 5% & #1 ~^ <b>|--é"
    rows = worked.samples(name=odd)
    runs = [
        run("reduction", 0, data="_my_loans", rows=rows),
        run("alternating", 0, data="_my_loans", rows=rows, model={"text_encoder": odd}),
    ]
    comparison = Comparison(runs, GAP)
    comparison.summary.loc[0, "method"] = "=1+1"
    comparison.write(tmp_path)
    table = "".join(text_of(compiled(tmp_path)).split())
    assert table.count(r"$\frac{a}{$5%&#1") == table.count("<b>|--") == 4  # with the figure's two
    assert " ".join(text_of(tmp_path / "fronts.pdf").split()).count(odd) == 2
    assert pd.read_csv(tmp_path / "summary.csv").method[0] == "'=1+1"
    assert "<b>|" not in comparison._repr_html_()

    def listed(tool, *options):
        return subprocess.check_output([program(tool), *options, tmp_path / "fronts.pdf"], text=True)

    assert "Type 3" not in listed("pdffonts")
    assert len(listed("pdfimages", "-list").splitlines()) == 2  # a heading, and no bitmap


@pytest.mark.slow
def test_a_table_with_verdicts_compiles(tmp_path):
    runs = series("alternating", [0.85, 0.8, 0.83])
    runs += series("postprocess", [0.75, 0.7001, 0.73]) + series("reduction", [0.65, 0.6, 0.6301])
    Comparison(runs, GAP).write(tmp_path)
    assert r"0.827 $\pm$ 0.025\textsuperscript{b,c}" in (tmp_path / "table.tex").read_text("utf-8")
    assert "(c) reduction" in text_of(compiled(tmp_path))


@pytest.mark.slow
def test_data_sets_of_other_tasks_and_objectives_stand_together_on_several_pages(tmp_path):
    kinds = {
        "pay": {"rows": worked.samples(target=()), "data_keys": {"regression": True}},
        "ungrouped": {"rows": worked.samples(groups=("all",))},
        "ratio": {"metrics": {"gap": "impact_ratio"}},
        "loans": {},
    }
    runs = [run("debias", 0, data=data, **kind) for data, kind in kinds.items()]
    runs += [
        run("debias", 0, data=data, name=f"{data}-b", model={"hidden": 8}, **k) for data, k in kinds.items()
    ]
    Comparison(runs, Limits(attacker=0.7)).write(tmp_path)
    assert text_of(compiled(tmp_path)).count("Table") == text_of(tmp_path / "fronts.pdf").count("\f") == 2
    summary = pd.read_csv(tmp_path / "summary.csv").groupby("data").first()
    assert summary.fairness_gap_mean.dropna().to_dict() == {"loans": 0.05, "pay": 0.05}
    assert summary.impact_ratio_mean.dropna().to_dict() == {"ratio": 0.95}


def test_the_figures_line_joins_what_validation_rows_pick_and_meets_the_table():
    fair, lucky = trial((0.8, 0.02, 0.6), (0.78, 0.08, 0.6)), trial((0.85, 0.15, 0.6), (0.86, 0.0, 0.6))
    ours = [run("alternating", 0, fair, lucky), run("alternating", 1, USUAL, USUAL)]
    fronts = [each.front.members for each in ours]
    line = mean_picks(fronts, "fairness_gap")
    assert line == pytest.approx(np.array([[0.065, -0.79], [0.025, -0.83], [0.2, -0.9]]))
    theirs = [run("postprocess", seed, USUAL, USUAL) for seed in (0, 1)]
    table = Comparison(ours + theirs, GAP).summary.iloc[0]
    assert (table.fairness_gap_mean, -table.utility_mean) == pytest.approx(line[0])
    assert not len(mean_picks([*fronts, ()], "fairness_gap"))


def of_trials(method, *trials, **options):
    return Run(worked.read(**study(method, 0, **options) | {"trials": trials}).front, len(trials))


def test_a_weaker_baseline_lets_no_more_models_count():
    fair = trial((0.59, 0.0, 0.5))
    runs = of_trials("alternating", baseline(), fair), of_trials("debias", baseline((0.8, 0.2, 0.8)), fair)
    assert [len(each.front.members) for each in runs] == [1, 2]
    strong, weak = Comparison(runs, GAP).runs.itertuples()
    assert strong.hypervolume > weak.hypervolume > 0
    assert strong.utility == weak.utility == 0.5


def test_a_model_that_misses_the_positive_rate_adds_no_hypervolume_and_hides_no_other():
    usual, honest = baseline(positive_rate=0.3), trial((0.85, 0.08, 0.6), positive_rate=0.3)
    runs = [
        of_trials(method, usual, honest, third, metrics={"utility": "auc"})
        for method, third in (
            ("alternating", trial((0.85, 0.01, 0.52), positive_rate=0.02)),
            ("postprocess", honest),
        )
    ]
    comparison = Comparison(runs, GAP)
    assert comparison.runs.hypervolume.nunique() == 1
    assert (comparison.runs.picked_trial.tolist(), set(comparison.fronts.trial)) == ([1, 1], {0, 1})
