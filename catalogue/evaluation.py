"""Scoring a finished model on its data set, and storing both as a run."""

from __future__ import annotations

import math
import platform
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from catalogue.backend import keras
from catalogue.data.dataset import Dataset
from catalogue.data.unseen import Seen
from catalogue.lowering import is_masked
from catalogue.records import Machine
from catalogue.run import Layer, Origin, Result, Run, RunRecord, Training
from catalogue.runtime.board import machine

PACKAGES = ("edge-catalogue", "tensorflow", "keras", "ai-edge-litert", "numpy")


def versions() -> dict[str, str]:
    found = {name: next(iter(metadata.distributions(name=name)), None) for name in PACKAGES}
    return {"python": platform.python_version(), **{name: one.version for name, one in found.items() if one}}


class Network(NamedTuple):
    name: str
    params: int
    layers: list[Layer]
    save: Callable[[Path], object]


def store_run(
    out: Path,
    name: str,
    model: keras.Model,
    dataset: Dataset,
    predict: Callable[[np.ndarray], np.ndarray],
    training: Training | None,
) -> Run:
    """`predict` gives the model's outputs for indices into the data set."""
    network = Network(name, parameters(model), [describe(layer) for layer in model.layers], model.save)
    return store(out, network, dataset, predict, training=training)


def store(
    out: Path,
    network: Network,
    dataset: Dataset,
    predict: Callable[[np.ndarray], np.ndarray],
    training: Training | None = None,
    origin: Origin | None = None,
) -> Run:
    """The same without TensorFlow. A model from elsewhere may come with made-up samples, which have no scores."""
    labelled = not (origin and dataset.raw is None)
    calibration = dataset.calibration() if labelled else dataset.splits["train"]
    parts = {"calibration": calibration, "val": dataset.splits["val"], "test": dataset.splits["test"]}
    outputs = {part: predict(indices) for part, indices in parts.items()}
    val, test, groups = dataset.labels("val"), dataset.labels("test"), dataset.groups_of("val")
    decoder = dataset.decoder.calibrated(outputs["val"], val, groups)
    result = Result(
        model=network.name,
        samples={part: len(indices) for part, indices in dataset.splits.items()},
        params=network.params,
        baseline_score=decoder.scores(dataset.objective.baseline(len(test)), test)["score"] if labelled else None,
        **decoder.scores(outputs["val"], val, "val_") | decoder.scores(outputs["test"], test, "test_"),
    )
    record = RunRecord(
        result=result,
        data=dataset.record().model_copy(update={"decoder": decoder}),
        parts={part: len(indices) for part, indices in parts.items()},
        val_groups=None if groups is None else np.unique(groups, return_inverse=True)[1].tolist(),
        training=training,
        origin=origin,
        layers=network.layers,
        machine=Machine(**machine()),
        versions=versions(),
        checksums={},
    )
    writers: dict[str, Callable[[Path], Any]] = {
        origin.copy_name if origin else "model.keras": network.save,
        "samples.npz": dataset.samples.take(np.concatenate(list(parts.values()))).compact().save,
        "outputs.npy": lambda to: np.save(to, np.concatenate(list(outputs.values()))),
    }
    if seen := Seen.of(dataset):
        writers["seen.npz"] = lambda to: np.savez(to, **seen._asdict())
    return Run.write(out, record, writers)


def parameters(model: keras.Model) -> int:
    """Learned values, frozen ones too; not batch norm's statistics."""
    return sum(math.prod(weight.shape) for weight in model.weights if not weight.name.startswith("moving_"))


def describe(layer: keras.Layer) -> Layer:
    in_graph = hasattr(layer, "output")  # not so inside a subclass of Model or Layer
    shape = list(keras.tree.flatten(layer.output)[0].shape[1:]) if in_graph else []
    masked = in_graph and is_masked(layer)
    return Layer(name=layer.name, type=type(layer).__name__, shape=shape, params=layer.count_params(), masked=masked)
