"""What is known, before converting, not to work."""

from __future__ import annotations

from collections.abc import Iterable

from catalogue.run import Run
from export.request import Request

# Layers that always convert to an op which TFLite Micro lacks. Anything else is found by running the file there.
MICRO_LACKS = {"GCNLayer": "UNSORTED_SEGMENT_SUM"}


def micro_refusal(layer_types: Iterable[str]) -> str | None:
    """Why a model with these Keras layers can't run in TFLite Micro, where that is known before training."""
    for layer in layer_types:
        if layer in MICRO_LACKS:
            return f"TFLite Micro has no {MICRO_LACKS[layer]} op, which {layer} needs."
    return None


def unsupported(run: Run, precision: str, request: Request) -> str | None:
    """The reason why a precision can't work, where that is known beforehand."""
    layers = {layer["type"] for layer in run.record["layers"]}
    if request.target == "micro":
        if reason := micro_refusal(layers):
            return reason
        if precision in ("float16", "dynamic"):
            return "TFLite Micro runs only float32 and full-integer files."
    if "GCNLayer" in layers and precision in ("int8", "int16x8"):
        return "graph convolutions need UNSORTED_SEGMENT_SUM, which has no integer kernel."
    if "LSTM" in layers and precision in ("float16", "int16x8"):
        return "the converter has no 16-bit form of the fused LSTM that can be made stateless."
    return None
