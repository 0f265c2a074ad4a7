"""Telling the study's own table from any other, without keeping a list of its rows.

A list, even of hashes, would tell anyone who holds one person's row whether that person was in the study.
A digest of the whole table does not. The price is that a part of the table is not recognised.
"""

import hashlib
from collections.abc import Iterator

import numpy as np
import pandas as pd

from trainers.data.samples import Images, Labels, Samples, Split
from trainers.inputs.readers import Reader, TableReader, part_of
from trainers.serving.manifest import Protocol, SortedTable, checksum
from trainers.values import Bools, Floats, Ints


def study_test_rows(samples: Samples, reader: Reader, protocol: Protocol) -> Bools | None:
    """If `samples` are the study's own rows, in any order: which of them are its test rows."""
    if protocol.sorted_table:
        order, digest = _sorted(samples, reader)
        if digest == protocol.sorted_table.fingerprint:
            return _unpacked(protocol.sorted_table.test_rows, len(samples))[np.argsort(order)]
    if fingerprint(samples, reader) == protocol.fingerprint:
        return _unpacked(protocol.test_rows, len(samples))
    return None


def fingerprint(samples: Samples, reader: Reader) -> str:
    """Of every row's target, in order, and of the first row's input. It survives edits to other inputs."""
    first = part_of(samples.inputs, np.arange(1))
    digest = hashlib.sha256(_targets(samples).tobytes())
    if isinstance(first, Images):
        digest.update(first.paths[0].read_bytes())
    else:
        digest.update(next(_contents(first, reader)))
    return digest.hexdigest()[:16]


def sorted_table(samples: Samples, reader: Reader) -> SortedTable:
    order, digest = _sorted(samples, reader)
    test = np.packbits(samples.split[order] == Split.TEST)
    return SortedTable(fingerprint=digest, test_rows=test.tobytes().hex())


def _sorted(samples: Samples, reader: Reader) -> tuple[Ints, str]:
    """An order that follows from the rows' content, and a digest of their inputs and targets in it.

    Rows that tie have the same input and labels, so it does not matter which of them is scored.
    """
    if isinstance(samples.inputs, Images):
        hashes = [checksum(path) for path in samples.inputs.paths]
    else:
        hashes = [hashlib.sha256(row).hexdigest() for row in _contents(samples.inputs, reader)]
    inputs, targets = np.array(hashes, "S16"), _targets(samples)
    order = np.lexsort((samples.private.codes, samples.sensitive.codes, targets, inputs))
    return order, hashlib.sha256(inputs[order].tobytes() + targets[order].tobytes()).hexdigest()[:16]


def _contents(table: pd.DataFrame, reader: Reader) -> Iterator[bytes]:
    """Each row's features, and its free text as it is written, since a network's last digits vary."""
    assert isinstance(reader, TableReader)
    rows = (row for block in reader.encoder.blocks(reader.encoder.parse(table)) for row in block)
    for row, *texts in zip(rows, *(column.values(table) for column, _ in reader.encoder.texts), strict=True):
        yield row.tobytes() + "\0".join(texts).encode()


def _targets(samples: Samples) -> Floats:
    target = samples.target
    return (target.codes if isinstance(target, Labels) else target.values).astype("<f4")


def _unpacked(bits: str, rows: int) -> Bools:
    return np.unpackbits(np.frombuffer(bytes.fromhex(bits), np.uint8), count=rows).astype(bool)
