"""The steps that formats 1 and 2 took differently. Today's steps know nothing of them.

A stored study's rows, splits and inputs depend on its format's rules, so these never change. To change one of
today's steps, add a format, and keep the present behaviour here.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from PIL import Image
from pydantic import BeforeValidator, Field

from trainers.data.checks.scores import memorised_notes
from trainers.data.dicom import dicom_values, top_byte
from trainers.data.images import FULL_RANGE, PixelScale
from trainers.data.read.sets import read_source
from trainers.data.read.source import Source
from trainers.data.read.tables.cells import Keys, fold, holds_numbers, keys_by, keys_of
from trainers.data.read.tables.delimited import SEPARATORS
from trainers.data.read.tables.files import Column, Parser, spread
from trainers.data.read.tables.frames import FRAME_READERS, JSON
from trainers.data.read.tables.grid import Sheet
from trainers.data.read.tables.header import Header, Line, first_full_line
from trainers.data.read.tables.json_files import read_json
from trainers.data.read.tables.nested import first_cell, single_values, vectors_in
from trainers.data.read.tables.numbers import Notation, is_code, parse_either
from trainers.data.read.user_data import source_of, user_table
from trainers.data.roles.attributes import Roles
from trainers.data.roles.copies import copies_in, first_copies
from trainers.data.roles.inputs import Typed, as_categories, typed_input
from trainers.data.roles.labels import label_column
from trainers.data.roles.people import People, declared_people, likely_people, named_like_people, people_in
from trainers.data.roles.weights_and_scores import checked_weights, weights_in
from trainers.data.samples import SPELLINGS, Labels, Samples, Split
from trainers.data.settings import DataSettings
from trainers.data.split.draw import Placement, place
from trainers.values import Floats, Ints


@dataclass(frozen=True, kw_only=True)
class Rules:
    """The steps of `load` that have changed between formats, in their order. The defaults are today's."""

    parser: type[Parser] = Parser
    read: Callable[[DataSettings], Source] = read_source
    scale: PixelScale = FULL_RANGE
    keys: Keys = keys_of
    people: Callable[[Source, Roles | tuple[()], DataSettings, Sequence[str]], People] = people_in
    typed_input: Callable[[pd.Series], Typed] = typed_input
    copies: Callable[[pd.DataFrame, pd.DataFrame | Ints, Roles], Ints] = copies_in
    place: Callable[[Source, People, Ints, Labels, DataSettings, Keys, bool], Placement] = place
    weights: Callable[[pd.DataFrame, str], Floats] = checked_weights
    memorised_notes: Callable[[Samples, DataSettings], list[str]] = memorised_notes


def rules_of(format: int) -> Rules:
    return {1: _FORMAT_1, 2: _FORMAT_2, 3: Rules()}[format]


def _with_its_rules(stored: Any) -> Any:
    """Format 1 stored no scale, and format 2 did not name its format."""
    if stored is None:
        return _FORMAT_1.scale
    if isinstance(stored, dict) and stored.get("format", 2) < FULL_RANGE.format:
        return rules_of(stored.get("format", 2)).scale.model_validate(stored)
    return stored


StoredScale = Annotated[
    PixelScale, BeforeValidator(_with_its_rules), Field(default=None, validate_default=True)
]
"""The scale of a study or an export of any format."""


# Format 2


class _Parser2(Parser):
    """Durations and embeddings in a CSV are text, and every value label replaces its code."""

    frame_readers = {
        **FRAME_READERS,
        **dict.fromkeys(JSON, partial(read_json, lines_at_once=None)),
        ".dta": pd.read_stata,
        ".sav": pd.read_spss,
    }

    def check_size(self, path: Path) -> None:
        """A stored study's file was accepted when it began."""

    def table(self, sheet: Sheet) -> pd.DataFrame:
        table = super().table(sheet)
        table.attrs["precision"] = np.float64  # Of the edge at which a label is cut.
        return table

    def columns(self, sheet: Sheet) -> list[Column]:
        flat: list[Column] = []
        for name, column in zip(sheet.header, sheet.columns, strict=True):
            if holds_numbers(column):
                flat.append((name, self.numbers(name, column)))
            elif column.dtype != object or not isinstance(first_cell(column), np.ndarray | list):
                flat.append((name, column.astype("str")))
            elif (vectors := vectors_in(column)) is not None:
                flat += spread(name, vectors, column.index)
            else:
                flat.append((name, single_values(column).astype("str")))
        return flat

    def is_text(self, name: str, repeats: Mapping[str, str]) -> bool:
        return fold(name) in self.text

    def durations(self, column: pd.Series) -> None:
        return None


class _Scale2(PixelScale):
    """DICOM values are rounded to whole numbers, X-rays are not stretched, and white is never below 1."""

    format: int = 2

    def read_dicom(self, path: Path) -> Image.Image:
        _, values = dicom_values(path)
        if values.ndim == 3:
            return top_byte(values, 8 * values.itemsize)
        return Image.fromarray(values if values.dtype == np.uint8 else np.rint(values).astype(np.int32))

    def ends(self, low: float, high: float) -> tuple[float, float]:
        return super().ends(low, max(high, 1))

    def stamp(self, *, deep: bool, dicom: bool) -> bytes:
        return self.model_dump_json(exclude={"format"}).encode() if deep else b""


def _read_2(settings: DataSettings, parser: type[Parser] = _Parser2) -> Source:
    """No column is refused for holding lists or bytes."""
    if settings.is_named_set:
        return read_source(settings)
    return source_of(user_table(settings.folder, settings.text_columns, parser=parser), settings)


def _people_2(source: Source, labels: Roles | tuple[()], settings: DataSettings, _: Sequence[str]) -> People:
    """Other columns tie rows together even beside `group`, and most that have a use are not exempt."""
    if settings.is_named_set:
        return declared_people(source)
    used = *settings.text, *(settings.keep if settings.group else ())
    return likely_people(source.table, labels, settings.group, used)


def _place_2(
    source: Source,
    people: People,
    copies: Ints,
    private: Labels,
    settings: DataSettings,
    keys: Keys,
    all_test: bool,
) -> Placement:
    """As if there were no existing model, so that held-out rows may come from its training rows."""
    placed = place(source, people, copies, private, settings.model_copy(update={"score": ()}), keys, all_test)
    if not (settings.score and settings.split):
        return placed
    given = keys_of(label_column(source.table, settings.split)).map(SPELLINGS).iloc[placed.rows]
    drawn = set(placed.split) - set(given)
    held_out = Split.TEST, Split.VALIDATION, Split.CALIBRATION
    names = " and ".join(part.name.lower() for part in held_out if part in drawn)
    note = f"These rows were drawn from the existing model's training rows, which flatters it: {names}."
    return replace(placed, notes=[*placed.notes, note]) if names else placed


def _memorised_notes_2(samples: Samples, settings: DataSettings) -> list[str]:
    """Limits are not refused."""
    return memorised_notes(samples, settings.model_copy(update={"calibration": None}))


_FORMAT_2 = Rules(
    parser=_Parser2,
    read=_read_2,
    scale=_Scale2(),
    people=_people_2,
    place=_place_2,
    weights=weights_in,
    memorised_notes=_memorised_notes_2,
)


# Format 1, where it differs from format 2


class _Parser1(_Parser2):
    """The first full line is the header, a point is the usual decimal mark, and no column stays text."""

    separators = tuple(separator for separator in SEPARATORS if separator != " ")

    def header(self, preview: list[Line], source: str) -> Header:
        return first_full_line(preview)

    def table(self, sheet: Sheet) -> pd.DataFrame:
        unknown = sheet.notation == Notation()
        return super().table(replace(sheet, notation=Notation(mark=".")) if unknown else sheet)

    def is_text(self, name: str, repeats: Mapping[str, str]) -> bool:
        return False


class _Scale1(_Scale2):
    """Each deep image has a scale of its own: the least of 8, 12 and 16 bits that holds it."""

    format: int = 1

    def black_and_span(self, image: Image.Image, values: Floats) -> tuple[float, float]:
        black = min(values.min(), 0)
        span = values.max() - black
        return black, next((level for level in (1, 2**8 - 1, 2**12 - 1, 2**16 - 1) if span <= level), span)

    def stamp(self, *, deep: bool, dicom: bool) -> bytes:
        return b""


def _read_1(settings: DataSettings) -> Source:
    """Without `group`, people are found by a column's name alone, and have at most 100 rows each."""
    source = _read_2(settings, _Parser1)
    if settings.is_named_set or settings.group is not None:
        return source
    table = source.table
    names = (name for name in named_like_people(table) if table[name].nunique() >= len(table) / 100)
    return replace(source, group=next(names, None))


def _keys_1(column: pd.Series, named: Collection[str] = ()) -> pd.Series:
    """Every number is its value, so 250.10 is 250.1. True is not 1, and no class can be called NA."""
    return keys_by(column, lambda keys: parse_either(keys).mask(is_code(keys)))


def _typed_input_1(column: pd.Series) -> Typed:
    """One word among amounts makes them categories."""
    return typed_input(column) if holds_numbers(column) else (as_categories(column), ())


def _copies_1(table: pd.DataFrame, inputs: pd.DataFrame | Ints, labels: Roles) -> Ints:
    """Rows are copies if they are equal in every input, ids included."""
    if not isinstance(inputs, pd.DataFrame):
        return copies_in(table, inputs, labels)
    columns = (column if holds_numbers(column) else _keys_1(column) for _, column in inputs.items())
    return first_copies([pd.factorize(column)[0] for column in columns], len(inputs))


_FORMAT_1 = replace(
    _FORMAT_2,
    parser=_Parser1,
    read=_read_1,
    scale=_Scale1(),
    keys=_keys_1,
    people=lambda source, *_: declared_people(source),
    typed_input=_typed_input_1,
    copies=_copies_1,
)
