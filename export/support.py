"""What is known, before converting, not to work."""

from __future__ import annotations

from catalogue.run import Run
from export.request import Request

# Layers that always convert to an op which TFLite Micro lacks. Anything else is found by running the file there.
MICRO_LACKS = {"GCNLayer": "UNSORTED_SEGMENT_SUM"}


def unsupported(run: Run, precision: str, request: Request) -> str | None:
    """The reason why a precision can't work, where that is known beforehand."""
    layers = {layer["type"] for layer in run.record["layers"]}
    if request.target == "micro":
        for layer in layers & MICRO_LACKS.keys():
            return f"TFLite Micro has no {MICRO_LACKS[layer]} op, which {layer} needs."
        if precision in ("float16", "dynamic"):
            return "TFLite Micro runs only float32 and full-integer files."
    if "GCNLayer" in layers and precision in ("int8", "int16x8"):
        return "graph convolutions need UNSORTED_SEGMENT_SUM, which has no integer kernel."
    fused = any(layer["type"] == "LSTM" and not layer.get("masked") for layer in run.record["layers"])
    if fused and precision in ("float16", "int16x8"):
        return "the converter has no 16-bit form of the fused LSTM that can be made stateless."
    return None
