"""Prune, cluster, then train for int8: each stage keeps what the one before it gained."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from catalogue.backend import keras
from catalogue.run import Run
from catalogue.runtime.errors import InputError, listed
from export.compression import sparse
from export.request import Request
from export.tflite.anatomy import parse


def shares_scales(run: Run, request: Request) -> bool:
    """Clustered weights are equal bytes only under one scale a layer, which depthwise kernels can't bear."""
    depthwise = any(layer.type == "DepthwiseConv2D" for layer in run.record.layers)
    return request.weight_clusters is not None and not depthwise


def compress(run: Run, request: Request, report: Callable[..., None]) -> keras.Model:
    """The run's model, fine-tuned as the request asks."""
    from export.compression.tuning import Tuner, reopen

    tuner = Tuner(run, reopen(run), request.epochs, lambda text: report(progress=text))
    from export.compression import graph, quantization, weights  # after the data has proved usable: these are slow
    from export.compression.twin import has_twin

    def title(layer: Any) -> str:
        return f"{layer.name} ({type(layer).__name__}{' with a constraint' * graph.is_constrained(layer)})"

    def name_the_rest(flags: str, handled: Callable[[Any], bool], outcome: str) -> None:
        rest = [one for one in model.layers if not handled(one) and _computes(one)]
        if names := [title(one) for one in rest]:
            report(note=f"{flags} can't handle {listed(names, 20)}: {outcome}.")

    def per_channel(layer: Any) -> bool:
        return not (shares_scales(run, request) or type(layer) is keras.layers.Dense)

    keras.utils.set_random_seed(run.training.settings.seed)
    model = graph.functional(run.model())
    if not any(map(has_twin, model.layers)):
        raise InputError(
            f"{run.folder} has no dense, convolutional or LSTM layer to compress, "
            "other than those with constraints or in nested models."
        )
    if request.prune or request.weight_clusters:
        name_the_rest("Pruning and clustering", lambda one: has_twin(one) or not _has_kernel(one), "left whole")
    if request.prune:  # before batch norm is folded away: it helps the remaining weights to recover
        weights.prune(model, request.prune, request.block_sparse, tuner)
    chosen = {layer.name for layer in weights.bulky(model)}
    if request.weight_clusters or request.qat:
        tuner.check_parity(fused := graph.fuse(model), model)
        model = fused
    if request.weight_clusters:
        weights.cluster(model, request.weight_clusters, bool(request.prune), tuner)
    if request.qat:
        name_the_rest("Quantization-aware training", graph.is_linear, "left to post-training quantization")
        bulky = [layer for layer in model.layers if layer.name in chosen]
        pruned, clustered = (bulky if asked else [] for asked in (request.prune, request.weight_clusters))
        model = quantization.train(model, tuner, per_channel, pruned, clustered)
    return model


def size_notes(request: Request, content: bytes) -> Iterator[str]:
    """Says where zeros and shared values leave the file itself as large as it was."""
    if request.prune:
        encoded, whole = sparse.count(parse(content), request.prune)
        reason = f"LiteRT has sparse kernels only for large dense layers whose inputs are a multiple of {sparse.BLOCK}"
        reason = reason if request.block_sparse else "TFLite Micro has no sparse kernels"
        if not encoded:
            yield f"With pruning, only the gzipped size fell: {reason}."
        else:
            yield "The file holds sparse weights, which TFLite Micro can't run."
            if whole:
                yield f"For {whole} of the {encoded + whole} pruned kernels, only the gzipped size fell: {reason}."
    if request.weight_clusters:
        yield "With clustering, only the gzipped size fell: the file still holds a byte for each weight."


def _has_kernel(layer: Any) -> bool:
    return any(len(weight.shape) > 1 for weight in layer.weights)


def _computes(layer: Any) -> bool:
    """Keras's layers without weights only move, pool or add values."""
    return bool(layer.weights) or not type(layer).__module__.startswith("keras.")
