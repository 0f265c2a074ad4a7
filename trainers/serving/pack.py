"""From the model that was measured to the files of an export. Only a network's needs torch."""

import shutil
from pathlib import Path

import numpy as np

from trainers.context import Context
from trainers.data.samples import UNKNOWN, Labels, Quantities, Samples, Split
from trainers.data.settings import Attribute
from trainers.inputs.readers import RECOGNISER, Reader, TableReader, part_of
from trainers.inputs.text import TEXT_GRAPH, TOKENIZER
from trainers.metrics.results import Result
from trainers.models.graph import to_onnx
from trainers.protocols import Inputs, Model
from trainers.serving.manifest import BACKBONE, Label, Manifest, Protocol
from trainers.serving.pipeline import write_pipeline
from trainers.serving.recognition import fingerprint, sorted_table
from trainers.settings import Setup


def pack(
    folder: Path, context: Context, model: Model, inputs: Inputs, result: Result, names: tuple[str, str]
) -> Manifest:
    """Write a model that reads `inputs` into the empty `folder`. `names` are those of utility and the gap."""
    samples, setup, reader = context.samples, context.setup, model.reader or context.reader
    if setup.matches_faces:
        from trainers.inputs.recogniser import Recogniser

        shutil.copyfile(Recogniser(setup.model.arcface).path, folder / RECOGNISER)
    if samples.free_text:
        _write_text_encoder(folder, setup.model.text_encoder)
    if model.architecture and setup.backbone_name and setup.model.backbone_is_transformers:
        from trainers.inputs.hub import config_of

        config_of(setup.model.backbone).to_json_file(folder / BACKBONE)
    if isinstance(reader, TableReader):
        example = reader.encoder.transform(samples.table[:2])
    else:
        example = np.concatenate(list(reader.blocks(part_of(samples.inputs, np.arange(2)), folder)))
    model.save(folder, inputs.frozen, example)
    manifest = Manifest(
        reader=reader,
        task=setup.task,
        architecture=model.architecture,
        threshold=result.threshold,
        releases=result.releases,
        discrete=model.release.discrete,
        protocol=_protocol(samples, setup, reader, result, names),
    )
    if isinstance(reader, TableReader) and not samples.free_text:
        write_pipeline(folder, reader.encoder, samples.table, manifest.protocol.target.predicted_as)
    manifest.write(folder)
    return Manifest.read(folder)


def _write_text_encoder(folder: Path, name: str) -> None:
    import torch

    from trainers.inputs.hub import TextNetwork

    network = TextNetwork(name)
    network.tokenizer.save(str(folder / TOKENIZER))
    # With padding, or the export would leave out the mask.
    example = [torch.ones(2, 5, dtype=torch.int64), torch.tensor([[1] * 5, [1, 1, 1, 0, 0]])]
    to_onnx(network.eval(), example, ["tokens", "mask"], ["features"], ("rows", "length")).save(
        folder / TEXT_GRAPH
    )


def _protocol(
    samples: Samples, setup: Setup, reader: Reader, result: Result, names: tuple[str, str]
) -> Protocol:
    def label(attribute: Attribute, labels: Labels | Quantities, *, listed: bool = True) -> Label:
        return Label(
            attribute=attribute, classes=labels.classes if listed and isinstance(labels, Labels) else ()
        )

    data = setup.data
    target = label(data.target, samples.target, listed=not (data.identities or samples.findings))
    return Protocol(
        target=target.model_copy(
            update={"each": tuple(map(label, data.target.each or (), samples.findings))}
        ),
        sensitive=label(data.sensitive, samples.sensitive),
        private=label(data.private, samples.private),
        probes=tuple(map(label, data.probes, samples.probes)),
        group=data.target.column if data.identities else data.group,
        balanced=data.balanced,
        missing=data.missing,
        weight=data.weight,
        metrics=setup.metrics,
        utility_name=names[0],
        gap_name=names[1],
        attacker_accuracy=result.test.attacker_accuracy,
        attackers_rows=int(
            (samples.private.codes[samples.rows(Split.TRAIN, Split.SPARE, Split.VALIDATION)] != UNKNOWN).sum()
        ),
        fingerprint=fingerprint(samples, reader),
        sorted_table=sorted_table(samples, reader),
        test_rows=np.packbits(samples.split == Split.TEST).tobytes().hex(),
    )
