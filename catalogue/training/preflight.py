"""Takes a user's untrained model through the steps of an export, so that what would fail there costs no training."""

from __future__ import annotations

import json
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from catalogue import lowering
from catalogue.backend import keras, tf
from catalogue.data.dataset import Dataset
from catalogue.runtime.errors import InputError, listed
from catalogue.runtime.notes import say
from catalogue.runtime.quiet import native_log
from catalogue.training.pipeline import as_tensors

SAMPLES = 8
# These layers do use their mask. Where it matters that they don't pass it on, `_note_lost_masks` says so.
MISLEADING_WARNING = r".*\(of type (LSTM|GRU|SimpleRNN|Bidirectional)\) was passed an input with a mask"
REGISTER = "at the top level of the builder's file, under @keras.saving.register_keras_serializable()"


class _Obstacle(Exception):
    """The cause and its remedy."""


def check(name: str, model: keras.Model, dataset: Dataset, registered: dict[str, Any]) -> None:
    """Raise an `InputError` unless this float32 model can be trained, saved, loaded in safe mode and converted.

    `registered` is Keras's custom objects from before the builder ran, which are all that an export will know.
    """
    from keras.src.saving.serialization_lib import SafeModeScope  # `safe_mode=True` yields to a global switch

    batch = dataset.kind.batch(dataset.samples, dataset.splits["train"][:SAMPLES])
    try:
        with tempfile.TemporaryDirectory() as scratch, SafeModeScope(True):
            _check_training_hooks(model)
            _check_registrations(registered)
            _check_layers(model)
            inputs = as_tensors(tf.nest.map_structure(tf.constant, batch))
            outputs = _stateless_outputs(model, inputs)
            model.save(Path(scratch, "model.keras"))
            copy = keras.saving.load_model(Path(scratch, "model.keras"), compile=False, safe_mode=True)
            tf.function(lambda: copy(inputs, training=True), autograph=False).get_concrete_function()
            if not np.allclose(lowering.lower(copy)(inputs, training=False), outputs, atol=1e-4, equal_nan=True):
                raise _Obstacle(
                    "it answers differently once saved and loaded. Draw random numbers only in training, and have each "
                    "layer of your own keep its values in weights and return all its options from get_config()."
                )
            _convert(copy, Path(scratch, "saved_model"))
    except (OSError, MemoryError):
        raise
    except Exception as error:
        cause = error if isinstance(error, _Obstacle) else f"it {_problem(error)}"
        raise InputError(f"{name} was not trained, because {cause}") from error
    _note_lost_masks(model)
    _note_inherited_inference(model._functional if isinstance(model, keras.Sequential) else model)


def _note_lost_masks(model: keras.Model) -> None:
    for layer in _loaded_from_config(model):
        if getattr(layer, "return_sequences", False) and not layer.supports_masking and lowering.is_masked(layer):
            say(f"{layer.name} uses its mask, but Keras does not pass that on. Give later layers their own with mask=.")


def _note_inherited_inference(model: keras.Model) -> None:
    """Keras keeps a call's `training=False` for the calls after it, which few of its users expect."""
    source, silenced = None, []
    for node in (node for _, nodes in sorted(model._nodes_by_depth.items(), reverse=True) for node in nodes):
        if (training := node.arguments.kwargs.get("training")) is not None:
            source = None if training else node.operation
        elif source and isinstance(node.operation, keras.Layer):
            silenced += [(source.name, layer.name) for layer in node.operation._flatten_layers() if _has_modes(layer)]
    if silenced:
        say(
            f"Keras passes training=False on from {silenced[0][0]} to the layers after it, so "
            f"{listed([name for _, name in silenced], 5)} will train as in inference too. "
            "To hold batch norm still without that, set its trainable = False instead."
        )


def _has_modes(layer: Any) -> bool:
    if isinstance(layer, keras.layers.BatchNormalization):
        return layer.trainable
    return getattr(layer, "seed_generator", None) is not None


def _check_training_hooks(model: keras.Model) -> None:
    for hook in ("train_step", "compute_loss"):
        if getattr(type(model), hook) is not getattr(keras.Model, hook):
            raise _Obstacle(f"its own {hook}() would be ignored. Add to the loss with add_loss() in a layer.")


def _check_registrations(registered: dict[str, Any]) -> None:
    for name, value in keras.saving.get_custom_objects().items():
        if registered.get(name) is not value and "<locals>" in getattr(value, "__qualname__", ""):
            raise _Obstacle(f"{value.__name__} exists only while the builder runs. Define it {REGISTER}.")


def _check_layers(model: keras.Model) -> None:
    for layer in _innermost_first(model):
        if isinstance(layer, keras.layers.RNN) and layer.stateful:
            raise _Obstacle(f"{_title(layer)} is stateful, and a file has no memory between calls. Drop stateful=True.")
    for layer in _loaded_from_config(model):
        try:
            keras.saving.deserialize_keras_object(json.loads(json.dumps(keras.saving.serialize_keras_object(layer))))
        except Exception as error:
            raise _Obstacle(f"{_title(layer)} {_problem(error)}") from error


def _problem(error: Exception) -> str:
    if re.search(r"deserialization of a (`Lambda`|Python lambda)", str(error)):
        return f"holds a Python lambda, which safe mode won't load. Use keras.ops, or define a function {REGISTER}."
    if unknown := re.findall(r"Could not locate (?:class|function) '(.+?)'", str(error)):
        return f"needs {unknown[-1]}, which is not registered. Define it {REGISTER}."
    if missing := lowering.missing_ops(error):
        return f"needs ops that are not built into LiteRT, or not for their dtype: {', '.join(missing)}."
    return f"failed a trial of tracing, saving, loading and converting: {_summary(error)}"


def _stateless_outputs(model: keras.Model, inputs: Any) -> np.ndarray:
    """The model's answers, if giving them changes none of its variables."""
    with keras.StatelessScope() as scope:
        outputs = np.array(model(inputs, training=False))
    # Recurrent cells draw their dropout even where they don't use it.
    idle = {id(cell.seed_generator.state) for cell in lowering.dropout_cells(model)}
    for layer in _innermost_first(model):
        if any(_changed(variable, scope) for variable in layer.variables if id(variable) not in idle):
            raise _Obstacle(
                f"{_title(layer)} draws random numbers or updates its state outside training, which a file can't do. "
                "Don't call it with training=True; in a layer of your own, do that only `if training`."
            )
    return outputs


def _changed(variable: keras.Variable, scope: keras.StatelessScope) -> bool:
    value = scope.get_current_value(variable)
    return value is not None and not np.array_equal(value, variable.numpy())


def _convert(model: keras.Model, folder: Path) -> None:
    with native_log(), tf.device("CPU"):
        lowering.save(model, folder, "outputs")
        tf.lite.TFLiteConverter.from_saved_model(str(folder)).convert()


def _innermost_first(model: keras.Model) -> list[Any]:
    return sorted(model._flatten_layers(), key=lambda layer: len(layer._flatten_layers()))


def _loaded_from_config(model: keras.Model) -> list[Any]:
    """The layers of a model and of the models in it. What a layer makes for itself need not be serializable."""
    nested = (keras.Sequential, keras.Function)
    inner = [_loaded_from_config(one) if isinstance(one, nested) else [one] for one in model.layers]
    return [layer for layers in inner for layer in layers]


def _title(layer: keras.Layer) -> str:
    return f"layer {layer.name} ({type(layer).__name__})"


def _summary(error: BaseException) -> str:
    """Keras wraps the first error in others, which quote whole configurations."""
    while error.__context__ and not error.__suppress_context__:
        error = error.__context__
    text = re.sub(r"\x1b\[\d+m", "", str(error)).partition("Full object config")[0]
    return " ".join(text.split())[:300] or type(error).__name__
