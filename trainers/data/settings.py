"""The `[data]` table of a study file."""

import os
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from trainers.values import Value

Kind = Literal["table", "images", "adult", "celeba", "eyepacs", "chexpert"]
Surface = Literal["face", "fundus"]


class Attribute(Value):
    """How a label is read off a row. A bare name stands for `column`, and a list for `combine`."""

    column: str | None = None
    at_least: float | None = None
    below: float | None = None
    """Together with `at_least`, a band."""
    one_of: tuple[str, ...] | None = Field(default=None, min_length=1)
    contains: str | None = Field(default=None, min_length=1)
    """Matched at the start of a word, so that "male" is not found in "female"."""
    classes: tuple[str, ...] | None = Field(default=None, min_length=2)
    """Only these classes, in this order. People of any other are left out of the label's figure."""
    names: dict[str, str] | None = Field(default=None, min_length=1)
    """What to call coded classes. Codes with the same name are one class."""
    skin_tone: Surface | None = None
    cut: float | None = Field(default=None, gt=-90, lt=90)
    """Dark is an ITA of at most this many degrees: by default 28 for a face and 19 for a fundus."""
    combine: tuple["Attribute", ...] | None = None
    """One class for each combination of these attributes' classes. Of none, there is one."""
    each: tuple["Attribute", ...] | None = Field(default=None, min_length=2)
    """Several findings, which one model predicts side by side. Or several private attributes: a model is
    trained against their combination, and attacked on each."""

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, given: Any) -> Any:
        if isinstance(given, str):
            return {"column": given}
        return {"combine": given} if isinstance(given, list | tuple) else given

    @field_validator("one_of", "classes", mode="before")
    @classmethod
    def _as_text(cls, given: Any) -> Any:
        if given is None:
            return None
        return [str(value) for value in (given if isinstance(given, list | tuple) else [given])]

    @field_validator("names", mode="before")
    @classmethod
    def _codes_as_text(cls, given: Any) -> Any:
        return {str(code): name for code, name in given.items()} if isinstance(given, dict) else given

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        keys = "below" if self.at_least is None else "at_least", "one_of", "contains", "classes"
        rules = [key for key in keys if getattr(self, key) is not None]
        if sum(source is not None for source in (self.column, self.skin_tone, self.combine, self.each)) != 1:
            raise ValueError("give one of: a column, a list of columns, or skin_tone")
        if len(rules) > 1:
            raise ValueError(f"{rules[0]} and {rules[1]} exclude each other: keep one")
        if rules and self.column is None:
            raise ValueError(f"{rules[0]} needs a column")
        if self.classes and len({name.strip().casefold() for name in self.classes}) < len(self.classes):
            raise ValueError("classes names one class twice")
        if self.at_least is not None and self.below is not None and self.at_least >= self.below:
            raise ValueError("a band's at_least must be less than its below")
        if self.names and (self.column is None or self.is_cut or self.contains):
            raise ValueError("names belongs to a column of classes, and to no cut")
        if self.cut is not None and self.skin_tone is None:
            raise ValueError("cut belongs to skin_tone; cut a column with at_least")
        return self

    @property
    def is_rule(self) -> bool:
        """Whether the label answers a question with 0 or 1, rather than naming a class of the column."""
        return self.is_cut or any(rule is not None for rule in (self.one_of, self.contains, self.skin_tone))

    @property
    def is_cut(self) -> bool:
        return self.at_least is not None or self.below is not None

    @property
    def title(self) -> str:
        """How a reader is told of it: with its rule, since a figure for "age ≥ 45" says nothing of ages."""
        if self.each or self.combine is not None:
            return (" or " if self.each else " & ").join(one.title for one in self.each or self.combine or ())
        if self.skin_tone:
            return "skin tone" + ("" if self.cut is None else f" (ITA ≤ {self.cut:g})")
        if self.is_cut:
            edges = (("≥", self.at_least), ("<", self.below))
            rule = " and ".join(f"{sign} {edge:.15g}" for sign, edge in edges if edge is not None)
            return f"{self.column} {rule}"
        if self.contains:
            return f"{self.column} (with {self.contains} or without)"
        listed = list(dict.fromkeys((self.names or {}).get(v, v) for v in self.one_of or self.classes or ()))
        shown = ", ".join(listed[:5]) + ", …" * (len(listed) > 5)
        return f"{self.column} ({shown}{' or other' * bool(self.one_of)})" if listed else f"{self.column}"

    @property
    def findings(self) -> tuple[str, ...]:
        """What `each` is called as a target: by its word or its column, if that tells it from the others."""
        each = self.each or ()
        short = [one.contains or (not one.is_cut and one.column) or one.title for one in each]
        return tuple(
            one.title if short.count(name) > 1 else name for one, name in zip(each, short, strict=True)
        )

    @property
    def target_title(self) -> str:
        *others, last = self.findings or (self.title,)
        if len(others) > 4:
            return f"{', '.join(others[:3])} and {len(others) - 2} more findings"
        return f"{', '.join(others)} and {last}" if others else last

    @property
    def listed(self) -> str:
        """Its `classes` in words, such as "Black or White"."""
        *others, last = dict.fromkeys((self.names or {}).get(name, name) for name in self.classes or ("",))
        return f"{', '.join(others)} or {last}" if others else last

    @property
    def named(self) -> tuple[str, ...]:
        """The values that it spells out. They are classes, even if they look like missing values."""
        return *(self.one_of or self.classes or ()), *(self.names or ()), *filter(None, [self.contains])

    @property
    def parts(self) -> tuple["Attribute", ...]:
        if self.each:
            return tuple(part for one in self.each for part in one.parts)
        return (
            tuple(part for each in self.combine for part in each.parts)
            if self.combine is not None
            else (self,)
        )

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(part.column for part in self.parts if part.column is not None)

    @property
    def text_columns(self) -> tuple[str, ...]:
        """The columns whose values are names of classes, rather than amounts to be cut."""
        return tuple(part.column for part in self.parts if part.column and not part.is_cut)


class Skew(Value):
    """The paper's biased training rows: balanced on the target, with few positives of one group."""

    group: str
    """The class of the sensitive attribute whose positive rows are undersampled."""
    keep: float = Field(default=0.25, ge=0, le=1)
    """The share of those rows that the model may train on."""


class DataSettings(Value):
    format: Literal[1, 2, 3] = 3
    """The rules by which rows are read, split and encoded. A stored study keeps those that it began with."""
    kind: Kind = "table"
    path: Path | None = None
    """The table, or a named data set's folder. Like `root`, it is no part of a study's identity."""
    root: Path | None = None
    """The folder of images; by default the table's."""
    image: str | None = None
    """The column of file names."""
    target: Attribute
    """`each` for several findings. `[]` for none: the private attribute is then erased from the inputs."""
    sensitive: Attribute = Attribute(combine=())
    private: Attribute = Attribute(combine=())
    """Either may be left out, and the study then has two objectives."""
    probes: tuple[Attribute, ...] = ()
    """Without a target: labels that no model sees, and by which utility is measured."""
    regression: bool = False
    """The target column holds quantities, not classes."""
    group: str | None = None
    """The column that names the person behind a row. Others are found from the data, unless this is ""."""
    split: str | None = None
    """A column of train, validation and test. A named data set knows its own, which "" sets aside."""
    validation: float = Field(default=0.2, gt=0, lt=1)
    test: float = Field(default=0.2, gt=0, lt=1)
    """Shares of the rows, used for whichever of the two splits the data does not provide."""
    calibration: float | None = Field(default=None, gt=0, lt=1)
    """The same for the rows on which a study's limits are tested. Only a study with limits has them."""
    seed: int = Field(default=0, ge=0)
    """Of the splits and the skew, so that studies with different `search.seed` share their rows."""
    drop: tuple[str, ...] = ()
    """Columns that are not inputs."""
    keep: tuple[str, ...] = ()
    """Columns that are inputs although a label, the group or the split is read from them."""
    categorical: tuple[str, ...] = ()
    """Input columns whose numbers are codes, not amounts."""
    text: tuple[str, ...] = ()
    """Input columns of free text, which `model.text_encoder` reads."""
    missing: tuple[str, ...] = ()
    """Further words or numbers that mean a missing value, in any column."""
    weight: str | None = None
    """A column of row weights, such as a survey's."""
    score: tuple[str, ...] = ()
    """An existing model's probabilities: a column for the positive class, or one for each class in order."""
    skew: Skew | None = None
    balanced: bool = False
    """Weight validation and test rows so that all target × sensitive × private cells count equally."""

    @field_validator("drop", "keep", "categorical", "text", "score", "probes", mode="before")
    @classmethod
    def _listed(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    @field_validator("missing", mode="before")
    @classmethod
    def _words(cls, given: Any) -> Any:
        return [str(word) for word in (given if isinstance(given, list | tuple) else [given])]

    @field_validator("skew", mode="before")
    @classmethod
    def _switched_off(cls, given: Any) -> Any:
        # TOML has no null with which to override a preset's skew.
        return None if given is False else given

    @field_validator("target", mode="before")
    @classmethod
    def _no_plain_list(cls, given: Any, info: ValidationInfo) -> Any:
        if isinstance(given, list | tuple) and len(given) > 1 and info.data.get("format") == 3:
            raise ValueError(
                "a list may mean two things. Write { each = [...] } to predict several findings at once, "
                "or { combine = [...] } for one class for each of their combinations"
            )
        return given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        findings = self.target.each or ()
        faults = {
            "path must name the table": not self.is_named_set and self.path is None,
            "image must name the column of file names": self.kind == "images" and self.image is None,
            'image and root need kind = "images"': self.kind != "images" and (self.image or self.root),
            "drop, keep and categorical are for tables: images are the only input here": self.has_images
            and (self.drop or self.keep or self.categorical),
            "text is for a table with a target": self.text and (self.has_images or not self.target.columns),
            "skin_tone is measured on images, and this data has none": self.surfaces and not self.has_images,
            "validation and test leave no rows for training": self.validation + self.test >= 1,
            "a regression's target is a plain column of numbers": self.regression
            and self.target != Attribute(column=self.target.column or ""),
            "score names a column that the target is read from": {name.casefold() for name in self.score}
            & {name.casefold() for name in self.target.columns},
            "skew, balanced and score need a target with a few classes": (
                self.skew or self.balanced or self.score
            )
            and (self.regression or self.identities or not self.has_target),
            "name a sensitive attribute, a private one, or both": not (
                self.sensitive.parts or self.private.parts
            ),
            "a study with no target needs a private attribute to erase": not (
                self.has_target or self.private.parts
            ),
            "skew needs a sensitive attribute": self.skew and not self.sensitive.parts,
            "each is for the target and the private attribute; a list combines columns": self.sensitive.each,
            "skew, balanced and score need a single target, and each names several findings": findings
            and (self.skew or self.balanced or self.score),
            "each finding of the target is one attribute": any(one.each or not one.parts for one in findings),
            "each names one finding twice": len(set(map(str.casefold, self.target.findings))) < len(findings),
            "probes measure a study that has no target; write target = []": self.probes and self.has_target,
        }
        for message, found in faults.items():
            if found:
                raise ValueError(message)
        return self

    @property
    def has_target(self) -> bool:
        return bool(self.target.parts)

    @property
    def is_named_set(self) -> bool:
        return self.kind not in ("table", "images")

    @property
    def has_images(self) -> bool:
        return self.kind not in ("table", "adult")

    @property
    def identities(self) -> bool:
        """Whether the target is who a person is, so that no class occurs in two splits."""
        person = self.group or ("identity" if self.kind == "celeba" else None)
        if not self.has_images or person is None or self.target.column is None or self.target.is_rule:
            return False
        return self.target.column.casefold() == person.casefold()

    @property
    def attributes(self) -> tuple[Attribute, ...]:
        return self.target, self.sensitive, self.private, *self.probes

    @property
    def role_columns(self) -> tuple[str, ...]:
        """Those behind the labels, the weights and the scores."""
        labels = (name for each in self.attributes for name in each.columns)
        return *labels, *filter(None, [self.weight]), *self.score

    @property
    def text_columns(self) -> tuple[str, ...]:
        """Those whose values are classes or codes, however much they look like numbers."""
        labels = self.attributes[1:] if self.regression else self.attributes
        return *self.categorical, *self.text, *(name for each in labels for name in each.text_columns)

    @property
    def surfaces(self) -> tuple[Surface, ...]:
        """Where skin tone has to be measured."""
        return tuple(
            sorted({part.skin_tone for each in self.attributes for part in each.parts if part.skin_tone})
        )

    @property
    def folder(self) -> Path:
        """Where a named data set is looked for."""
        return self.path or Path(os.environ.get("HPO_DATA") or "data").expanduser() / self.kind

    def resolved(self, base: Path) -> Self:
        """With absolute paths, relative ones being read from the folder `base`."""
        given = {"path": self.path, "root": self.root}
        return self.model_copy(
            update={key: (base / path.expanduser()).resolve() for key, path in given.items() if path}
        )

    def located(self, folder: Path) -> Self:
        """The same data in another place: a folder or, for one's own data, the table itself."""
        folder = folder.expanduser().resolve()
        if self.path is None or self.is_named_set:
            return self.model_copy(update={"path": folder})
        table = folder if folder.is_file() else folder / self.path.name
        if self.kind == "images" and not self.path.suffix and not table.exists():
            table = folder  # The study has a folder for each class, and no table.
        if self.root is None:
            return self.model_copy(update={"path": table})
        old_table, old_root = self.path.resolve(), self.root.resolve()
        if not table.exists():  # The folder may hold the table and the images in a subfolder each.
            table = folder / old_table.relative_to(os.path.commonpath([old_table.parent, old_root]))
        root = (table.parent / os.path.relpath(old_root, old_table.parent)).resolve()
        return self.model_copy(update={"path": table, "root": root if root.exists() else old_root})
