"""The user's estimator, set up for one trial and fitted on the table's raw columns."""

import inspect
import re
import warnings
from collections.abc import Callable, Collection, Mapping
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import get_tags

from trainers.context import Context
from trainers.data.encode.disclosure import Amounts
from trainers.data.encode.encoder import Numbers
from trainers.data.samples import Split
from trainers.errors import InputError, UnusableModel, nearest
from trainers.inputs.table import TableView
from trainers.methods.reduction.given import (
    class_ranks,
    departure,
    fitted_as_categories,
    ranked_weights,
    unfitted,
)
from trainers.models.boosters import blur_cuts, library_of
from trainers.models.conversion import Converted, attempt, from_table
from trainers.plugins import estimator_named
from trainers.rules.learners import AT_ZERO
from trainers.settings import Setup
from trainers.values import Floats, Ints

CLASS_WEIGHTS = {"class_weight": None, "scale_pos_weight": 1, "is_unbalance": False}
"""Settings that weigh a class, each with the value at which it does nothing."""
REFUSED = {"lightgbm": r'[][{}":,]', "xgboost": r"[][<]"}
"""Characters that a booster refuses in a column's name."""
REHEARSED_ROWS = 2000
TREES = 60
FOLLOWING = {"learning_rate": 0.4, "cat_smooth": 15.0, "min_data_per_group": 15}
"""The default LightGBM's settings for a rule's labels, which hold far less noise than the true ones."""


def given_estimator(setup: Setup) -> Any:
    if setup.model.estimator:
        return unfitted(estimator_named(setup.model.estimator))
    from lightgbm import LGBMClassifier

    caution: dict[str, Any] = {"reg_lambda": 5.0, "max_cat_threshold": 8, "cat_smooth": 50.0}
    return LGBMClassifier(n_estimators=TREES, learning_rate=0.2, num_leaves=16, **caution)


class Fitted(NamedTuple):
    estimator: Any
    view: TableView
    scores: Callable[[int], Floats]
    """[rows, classes], of the first so many rows that it was fitted on."""


class Estimator:
    def __init__(self, context: Context) -> None:
        self.samples, self.table, self.name = context.samples, context.table, context.setup.model.estimator
        self.given, self.classes = given_estimator(context.setup), len(self.samples.labels.classes)
        self.library, self._amounts = library_of(self.given), cache(self._amounts_in)
        self._preprocessed = lru_cache(1)(self._preprocess)  # It takes as long as a linear model's fit.
        self.original = estimator_named(self.name) if self.name else self.given
        self.ranks = class_ranks(self.samples.labels) if self.name else np.arange(self.classes)
        if not self.name:  # Each class has trees of its own, and few rows support few leaves.
            trees = int(np.clip(4 * TREES // self.classes, 20, TREES))
            leaves = int(np.clip(np.sqrt(len(self.samples.rows(Split.TRAIN))) / 8, 6, 63))
            self.given.set_params(n_estimators=trees, num_leaves=leaves)

    @property
    def weighs_classes(self) -> bool:
        settings = self.given.get_params()
        return any(settings[key] not in (None, off) for key, off in _class_weights(settings).items())

    def rehearse(self, optional: Collection[str]) -> None:
        """On a few rows, so that what would fail every trial is refused before the first."""
        codes, training = self.samples.labels.codes, self.samples.rows(Split.TRAIN)
        shuffled = np.random.default_rng(0).permutation(training)
        # With some rows of every class and category, since an estimator may refuse one that it has not met.
        kinds = np.c_[codes[shuffled], self.table.matrix(shuffled, list(self.table.categories))]
        rare = np.any(
            [pd.Series(kind).groupby(kind, dropna=False).cumcount() < 5 for kind in kinds.T], axis=0
        )
        rows = shuffled[rare | (np.arange(len(shuffled)) < REHEARSED_ROWS)]
        try:
            if not is_classifier(self.given):
                raise UnusableModel("is no classifier.")
            for name in np.take(list(self._names), fitted_as_categories(self.original)).tolist():
                if name not in self.table.categories:
                    raise UnusableModel(
                        f"was fitted with {name!r} as categories. Name it in data.categorical."
                    )
            for left_out in dict.fromkeys([(), tuple(optional)]):
                self.convert(self.fit(rows, codes[rows], self.samples.weight[rows], left_out=left_out), rows)
        except UnusableModel as error:
            raise InputError(f"model.estimator: {self.name} {error}") from error

    def fit(
        self,
        rows: Ints,
        labels: Ints,
        weights: Floats,
        *,
        seed: int = 0,
        tuned: Mapping[str, Any] = {},
        left_out: Collection[str] = (),
        relabelled: bool = False,
    ) -> Fitted:
        """Where rows are `relabelled`, class weights would act on the wrong classes, and are taken off."""
        view = TableView(self.table, self._names, left_out)
        changed = {**FOLLOWING, **tuned} if relabelled and not self.name else tuned
        estimator = clone(self.given).set_params(**changed)
        settings = estimator.get_params()
        seeds = {
            key: seed for key, value in settings.items() if key.endswith("random_state") and value is None
        }
        classes = _class_weights(settings)
        if not relabelled:
            named = (key for key in classes if isinstance(settings[key], dict))
            classes = {key: ranked_weights(settings[key], self.samples.labels) for key in named}
        estimator.set_params(**seeds | classes)
        labels = self.ranks[labels]
        for part in (estimator, *settings.values()):
            _adapt(part, self._header)
        if isinstance(estimator, Pipeline) and len(estimator) > 1 and view.categories.keys() & {*left_out}:
            whole = TableView(self.table, self._names)
            steps = attempt(
                "fails in fit", lambda: clone(estimator[:-1]).fit(whole.frame(whole.matrix(rows)), labels)
            )
            _pin_categories(estimator[:-1], steps)
        if self._needs_preprocessing(estimator, view):
            takes_missing = get_tags(estimator).input_tags.allow_nan
            columns, frame = self._preprocessed(rows.astype(int).tobytes(), (*left_out,), takes_missing)
            _spread_constraints(estimator, self._header, frame)
            model, frame = Pipeline([("columns", columns), ("model", estimator)]), frame.copy(deep=False)
        else:
            model, frame = estimator, view.frame(view.matrix(rows))
        keyword = _weight_keyword(estimator)
        with warnings.catch_warnings(action="ignore"):
            attempt("fails in fit", lambda: estimator.fit(frame, labels, **{keyword: weights}))

        def scores(count: int) -> Floats:
            with warnings.catch_warnings(action="ignore"):
                shares = attempt("fails in predict_proba", lambda: estimator.predict_proba(frame[:count]))
            return np.asarray(shares)[:, self.ranks]

        return Fitted(model, view, scores)

    def convert(self, fitted: Fitted, checked_on: Ints) -> Converted:
        with warnings.catch_warnings(action="ignore"):
            if not self.name:
                blur_cuts(fitted.estimator, self._blurred_cut)
            model = from_table(fitted.estimator, fitted.view, checked_on, "classification", self.classes)
        return model.of_classes(self.ranks)

    def departure(self, model: Converted, rows: Ints) -> float | None:
        """Of a refit from the fitted model that the user gave, on the `rows` that it was checked on."""
        view = TableView(self.table, self._names)
        with warnings.catch_warnings(action="ignore"):
            return departure(
                self.original, view.frame(view.matrix(rows)), model.outputs[:, self.ranks.argsort()]
            )

    @cached_property
    def _names(self) -> dict[str, str]:
        """Those that it was fitted on before, or else all."""
        names = self.table.fitted_on(self.original) or list(self.table.columns)
        plain = [re.sub(REFUSED[self.library], "_", name) if self.library else name for name in names]
        if len(set(plain)) < len(plain):
            plain = [f"{name}_{at}" for at, name in enumerate(plain)]
        return dict(zip(names, plain, strict=True))

    @cached_property
    def _header(self) -> pd.DataFrame:
        """One row, for the names and types of the columns."""
        view = TableView(self.table, self._names)
        return view.frame(view.matrix(np.arange(1)))

    def _needs_preprocessing(self, estimator: Any, view: TableView) -> bool:
        if self.library or isinstance(estimator, Pipeline):
            return False
        columns = (self.table.columns[name] for name in self._names)
        missing = any(isinstance(column, Numbers) and column.marks_missing for column in columns)
        return bool(view.categories) or (missing and not get_tags(estimator).input_tags.allow_nan)

    def _preprocess(
        self, rows: bytes, left_out: Collection[str], takes_missing: bool
    ) -> tuple[ColumnTransformer, pd.DataFrame]:
        """The usual steps, fitted to these rows, and what they make of them."""
        view = TableView(self.table, self._names, left_out)
        frame = view.frame(view.matrix(np.frombuffer(rows, int)))
        categories = list(frame.select_dtypes("category").columns)
        filled = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler())
        steps = [
            ("numbers", "passthrough" if takes_missing else filled, list(frame.columns.drop(categories))),
            ("categories", OneHotEncoder(handle_unknown="ignore", sparse_output=False), categories),
        ]
        columns = ColumnTransformer([step for step in steps if step[2]], verbose_feature_names_out=False)
        columns.set_output(transform="pandas")
        return columns, attempt("fails in fit", lambda: columns.fit_transform(frame))

    def _blurred_cut(self, column: int, cut: float) -> float:
        return self._amounts(column)(cut) if abs(cut) > AT_ZERO else cut

    def _amounts_in(self, column: int) -> Any:
        training = self.samples.rows(Split.TRAIN)
        values = self.table.matrix(training, [list(self._names)[column]])[:, 0].astype(float)
        known = ~np.isnan(values)
        return cache(Amounts(values[known], self.samples.person[training][known]).blurred_cut)


def _class_weights(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Of an estimator with these settings, those that turn its class weights off."""
    names = {key: key.rpartition("__")[2] for key, value in settings.items() if value is not None}
    return {key: CLASS_WEIGHTS[name] for key, name in names.items() if name in CLASS_WEIGHTS}


def _adapt(part: Any, frame: pd.DataFrame) -> None:
    """In place: settle what an estimator or one of its steps leaves open, for this frame and this worker."""
    library = library_of(part)
    if isinstance(part, ColumnTransformer):
        part.transformers = [
            (name, step, _selected(columns, frame)) for name, step, columns in part.transformers
        ]
    elif library == "xgboost":
        part.set_params(enable_categorical=True)
    elif library == "lightgbm":
        settings = part.get_params()
        # With 0 threads it takes the worker's share, and it would choose its algorithm by the clock.
        usual = {"verbose": -1, "n_jobs": 0, "force_row_wise": not settings.get("force_col_wise")}
        part.set_params(**{key: value for key, value in usual.items() if settings.get(key) is None})
    if library and isinstance(by_name := part.get_params().get("monotone_constraints"), Mapping):
        signs = {re.sub(REFUSED[library], "_", name): sign for name, sign in by_name.items()}
        if unknown := [name for name in signs if name not in frame.columns]:
            hint = nearest(unknown[0], frame.columns)
            raise UnusableModel(f"has a monotone constraint on {unknown[0]!r}, which is no input. {hint}")
        part.set_params(monotone_constraints=tuple(signs.get(name, 0) for name in frame.columns))


def _pin_categories(part: Any, fitted: Any) -> None:
    """A column that is left out keeps its one-hot features, since constraints may count those."""
    if isinstance(part, Pipeline):
        for (_, step), (_, known) in zip(part.steps, fitted.steps, strict=True):
            _pin_categories(step, known)
    elif isinstance(part, ColumnTransformer):
        for name, step, *_ in (*part.transformers, ("remainder", part.remainder)):
            _pin_categories(step, fitted.named_transformers_.get(name))
    elif isinstance(part, OneHotEncoder) and hasattr(fitted, "categories_"):
        part.set_params(categories=fitted.categories_)


def _selected(columns: Any, frame: pd.DataFrame) -> Any:
    """A selector's columns. It may expect categories as text or as objects, which they were to the user."""
    if not isinstance(columns, make_column_selector):
        return columns
    categories = frame.select_dtypes("category").columns
    chosen = [
        set(columns(frame[:1].astype(dict.fromkeys(categories, kind))))
        for kind in ("category", "str", "object")
    ]
    kept = set.union(*chosen) if columns.dtype_include else set.intersection(*chosen)
    return [name for name in frame.columns if name in kept]


def _spread_constraints(estimator: Any, raw: pd.DataFrame, features: pd.DataFrame) -> None:
    """In place: from one sign for each `raw` column, to one for each of the numbers and indicators."""
    signs, numbers = estimator.get_params().get("monotonic_cst"), raw.select_dtypes("number").columns
    if not isinstance(signs, Mapping | None) and len(signs) == raw.shape[1]:
        indicators = features.shape[1] - len(numbers)
        estimator.set_params(monotonic_cst=[*pd.Series(signs, raw.columns)[numbers], *[0] * indicators])


def _weight_keyword(estimator: Any) -> str:
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_keyword(last)}"
    parameters = inspect.signature(estimator.fit).parameters
    if "sample_weight" not in parameters and all(
        each.kind != each.VAR_KEYWORD for each in parameters.values()
    ):
        raise UnusableModel(
            f"takes no weights: {type(estimator).__name__}.fit has no sample_weight, by which the method "
            "makes a model fair. Use a classifier that has one."
        )
    return "sample_weight"
