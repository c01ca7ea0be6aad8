"""A builder and a data set -> a run folder."""

from __future__ import annotations

import inspect
import math
import platform
import time
import warnings
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from catalogue.backend import keras, tf
from catalogue.data.dataset import Dataset
from catalogue.files import claimed
from catalogue.lowering import is_masked
from catalogue.messages import note
from catalogue.registry import Builder
from catalogue.run import Run
from catalogue.runtime.board import machine
from catalogue.runtime.errors import WorkError
from catalogue.runtime.records import checksum
from catalogue.runtime.scores import accuracy, balanced_accuracy
from catalogue.training import hardware as devices
from catalogue.training import host, preflight
from catalogue.training.fit import Diverged, Trainer
from catalogue.training.recipes import Settings
from catalogue.training.steps import Predictor

PACKAGES = ("edge-catalogue", "tensorflow", "keras", "ai-edge-litert", "numpy")


def versions() -> dict[str, str]:
    found = {name: next(iter(metadata.distributions(name=name)), None) for name in PACKAGES}
    return {"python": platform.python_version(), **{name: one.version for name, one in found.items() if one}}


def request(builder: Builder, options: dict[str, Any], dataset: Dataset, settings: Settings) -> dict[str, Any]:
    """All that decides a run's weights. A user's builder and weights files count by their contents."""
    described = {"model": builder.name, "options": options, "data": dataset.fingerprint, **asdict(settings)}
    source = Path(inspect.getfile(builder.function))
    if not builder.built_in and source.is_file():
        described["builder_source"] = checksum(source)[:16]
    files = {
        name: checksum(Path(value)) for name, value in options.items() if type(value) is str and Path(value).is_file()
    }
    return described | ({"files": files} if files else {})


def train_run(builder: Builder, options: dict[str, Any], dataset: Dataset, settings: Settings, out: Path) -> Run:
    wanted, checkpoint = request(builder, options, dataset, settings), out / "checkpoint.npz"
    with claimed(out, wanted, "settings.json"):
        if (out / "run.json").exists():
            run = Run.open(out)
            note(f"{out} is finished already.")
            return run
        try:
            with host.preserved(), warnings.catch_warnings():
                warnings.filterwarnings("ignore", preflight.MISLEADING_WARNING)
                run = _train(builder, options, dataset, settings, out, {"settings": wanted})
        except WorkError as error:
            if isinstance(error, Diverged) or not checkpoint.exists():  # a corrected command may have the folder
                checkpoint.unlink(missing_ok=True)
                (out / "settings.json").unlink()
            raise
        checkpoint.unlink(missing_ok=True)
        return run


def _train(
    builder: Builder,
    options: dict[str, Any],
    dataset: Dataset,
    settings: Settings,
    out: Path,
    record: dict[str, Any],
) -> Run:
    dataset.check_devices(settings.devices)
    plan = settings.plan(builder.tuning(dataset.kind.name), len(dataset.splits["train"]), dataset.kind.full_batch)
    hardware = devices.set_up(settings)
    start, registered = time.perf_counter(), dict(keras.saving.get_custom_objects())
    keras.utils.set_random_seed(settings.seed)
    with hardware.strategy.scope(), devices.precision(hardware.precision):
        model = builder.build(dataset.task, **options)
    build_seconds, plain = time.perf_counter() - start, model
    with host.preserved():  # the seeds of training must not depend on what is done here
        if hardware.mixed or settings.devices > 1:  # the converter takes only a plain float32 model
            with devices.precision("float32"):
                plain = builder.build(dataset.task, **options)
        if not builder.built_in:
            note(f"Checking that {builder.name} can be exported.")
            preflight.check(builder.name, plain, dataset, registered)
    note(
        f"Training {builder.name} on {hardware.name} in {hardware.precision}: recipe {plan.recipe}, "
        f"{plan.epochs} epoch{'s' * (plan.epochs > 1)}, batches of {plan.batch_size}, rate {plan.lr:.3g}."
    )
    try:
        trainer = Trainer(model, dataset, plan, settings.seed, hardware)
        state, predict = trainer.fit(out / "checkpoint.npz"), trainer.predict
    except tf.errors.ResourceExhaustedError as error:
        raise WorkError("Out of memory. Try a smaller --batch-size, --image-size or model.") from error
    except tf.errors.UnimplementedError as error:
        cause = error.message.strip().splitlines()[-1].strip()
        raise WorkError(f"An op can't run here: {cause} If it lacks determinism, try --no-deterministic.") from error

    if plain is not model:
        plain.set_weights(model.get_weights())
        model, predict = plain, Predictor(plain, dataset)
    parts = {
        "calibration": dataset.calibration(),
        "val": dataset.splits["val"],
        "test": dataset.splits["test"],
    }
    outputs = {part: predict(indices) for part, indices in parts.items()}
    labels = {part: dataset.samples.labels[indices] for part, indices in parts.items()}
    record |= {
        "result": {
            "model": builder.name,
            "dataset": dataset.name,
            "classes": dataset.classes,
            "samples": {part: len(indices) for part, indices in dataset.splits.items()},
            "params": parameters(model),
            "fit_seconds": build_seconds + state.seconds,
            "val_accuracy": accuracy(outputs["val"], labels["val"]),
            "test_accuracy": accuracy(outputs["test"], labels["test"]),
            "test_balanced_accuracy": balanced_accuracy(outputs["test"], labels["test"]),
            "majority_accuracy": float(np.mean(labels["test"] == dataset.train_counts.argmax())),
            "device": hardware.name,
            "precision": hardware.precision,
        },
        "data": dataset.describe(),
        "parts": {part: len(indices) for part, indices in parts.items()},
        "plan": asdict(plan),
        "training": {**asdict(state), **hardware.peak_memory()},
        "layers": [_describe(layer) for layer in model.layers],
        "machine": machine(),
        "versions": versions(),
    }
    stored = dataset.samples.take(np.concatenate(list(parts.values()))).compact()
    return Run.write(out, record, model, stored, np.concatenate(list(outputs.values())), dataset)


def parameters(model: keras.Model) -> int:
    """Learned values, frozen ones too; not batch norm's statistics."""
    return sum(math.prod(weight.shape) for weight in model.weights if not weight.name.startswith("moving_"))


def _describe(layer: keras.Layer) -> dict[str, Any]:
    shape = list(keras.tree.flatten(layer.output)[0].shape[1:])
    described = {"name": layer.name, "type": type(layer).__name__, "shape": shape, "params": layer.count_params()}
    return described | ({"masked": True} if is_masked(layer) else {})
