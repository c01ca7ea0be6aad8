"""The builders, one file a family, in the order in which they are listed."""

# isort: off
from catalogue.models import (
    dense,
    tabular,
    convolutional,
    recurrent,
    graph,
    series,
    small,
    mlperf,
    transformer,
    mobilenet,
)

__all__ = [
    "convolutional",
    "dense",
    "graph",
    "mlperf",
    "mobilenet",
    "recurrent",
    "series",
    "small",
    "tabular",
    "transformer",
]
