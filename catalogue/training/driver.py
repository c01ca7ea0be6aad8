"""A builder and a data set -> a run folder."""

from __future__ import annotations

import inspect
import json
import time
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

from catalogue.backend import keras, tf
from catalogue.data.dataset import Dataset
from catalogue.evaluation import store_run
from catalogue.files import claimed
from catalogue.messages import note
from catalogue.registry import Builder
from catalogue.run import Run, Training
from catalogue.runtime.errors import InputError, WorkError
from catalogue.runtime.records import Json, checksum
from catalogue.training import hardware as devices
from catalogue.training import host, preflight
from catalogue.training.fit import Diverged, Trainer
from catalogue.training.recipes import Settings
from catalogue.training.steps import Predictor


def request(builder: Builder, options: dict[str, Any], dataset: Dataset, settings: Settings) -> Json:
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
                run = _train(builder, options, dataset, settings, out)
        except WorkError as error:
            if isinstance(error, Diverged) or not checkpoint.exists():  # a corrected command may have the folder
                checkpoint.unlink(missing_ok=True)
                (out / "settings.json").unlink()
            raise
        checkpoint.unlink(missing_ok=True)
        return run


def _train(builder: Builder, options: dict[str, Any], dataset: Dataset, settings: Settings, out: Path) -> Run:
    if settings.devices > 1 and not dataset.kind.stacks:
        raise InputError(f"A batch of {dataset.kind.name} can't be shared among devices. Leave out --devices.")
    plan = settings.plan(builder.tuning(dataset.task), len(dataset.splits["train"]), dataset.kind.full_batch)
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
    measured: Json = dict(state) | hardware.peak_memory()
    training = Training(
        **measured,
        settings=settings,
        options=json.loads(json.dumps(options)),
        plan=plan,
        fit_seconds=build_seconds + state.seconds,
        device=hardware.name,
        precision=hardware.precision,
    )
    return store_run(out, builder.name, model, dataset, predict, training)
