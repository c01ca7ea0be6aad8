"""From data and a budget to a recommendation."""

from benchmarks.compare.comparison import compare

__all__ = ["compare"]
