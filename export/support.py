"""What is known, before converting, not to work."""

from __future__ import annotations

from catalogue.run import Run
from export.request import Request


def unsupported(run: Run, precision: str, request: Request) -> str | None:
    """The reason why a precision can't work, where that is known beforehand."""
    layers = {layer["type"] for layer in run.record["layers"]}
    if "GCNLayer" in layers and precision in ("int8", "int16x8"):
        return "graph convolutions need UNSORTED_SEGMENT_SUM, which has no integer kernel."
    if "LSTM" in layers and precision == "int16x8":
        return "the converter has no fused LSTM with 16-bit activations."
    return None
