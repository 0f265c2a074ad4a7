"""Roughly the memory that one worker needs for a study, and the refusal of a study that cannot fit."""

from hpo.config.definition import Definition
from hpo.machine import total_bytes
from trainers.data.samples import Samples, Split
from trainers.errors import InputError
from trainers.inputs.readers import TableReader
from trainers.inputs.sparse import encoded_bytes

LIBRARIES = 0.9e9
"""Bytes of a worker that has imported all that it needs, with a stack of small models."""
ROW = 600
"""Bytes a row for its labels, folds and scores, and for one release with its attackers' copies."""
ATTACKED_ROWS, ATTACKED_VALUES = 160_000, 2**27
"""About the most that the attackers of the raw inputs learn from and guess."""
BACKBONE_WIDTH = 512
"""Of features that are not known before a backbone is built. It is the least that is usual."""
CELL, CELLS_IN_ROW = 16, 8
"""Bytes a row for each probability that is estimated, beyond those that `ROW` allows for."""
CONSTRAINT = 200
"""Bytes for each cell of a rule and each pair of classes, while it is solved."""


def cells_of(samples: Samples, definition: Definition) -> list[tuple[int, int]]:
    """For each target that is classified: its classes, and the cells that a rule reads, if any is fitted.

    Those are the classes, the classes within each group, and the private classes.
    """
    rules = any(space.decides_by_estimates for space in definition.methods.values())
    groups, private = len(samples.sensitive.classes), len(samples.private.classes)
    counts = samples.class_counts if definition.file.classifies else ()
    return [(classes, rules * (classes * (1 + groups) + private)) for classes in counts]


def expected_bytes(samples: Samples, definition: Definition) -> int:
    """At the peak. What a backbone needs while it is fine-tuned is not counted."""
    rows, reader = len(samples), definition.reader
    if isinstance(reader, TableReader):
        width = reader.encoder.width
        inputs = int(samples.table.memory_usage().sum()) + encoded_bytes(reader.encoder, rows)
    else:
        width, inputs = BACKBONE_WIDTH, 4 * BACKBONE_WIDTH * rows
    # At different times, a method may copy the training rows, and the attackers hold four views of theirs.
    copied = max(len(samples.rows(Split.TRAIN)), 4 * min(rows, ATTACKED_ROWS, ATTACKED_VALUES // width))
    outputs = sum(
        CELL * rows * max(max(classes, cells) - CELLS_IN_ROW, 0) + CONSTRAINT * cells * classes**2
        for classes, cells in cells_of(samples, definition)
    )
    return round(LIBRARIES + inputs + ROW * rows + 4 * width * copied + outputs)


def require_room(needed: int) -> None:
    if needed > (total := total_bytes()):
        raise InputError(
            f"A worker needs about {needed / 1e9:.1f} GB of memory for this study, and there are "
            f"{total / 1e9:.1f} GB here. Use fewer rows or input columns, or a machine with more memory "
            "(on Slurm: --memory)."
        )
