"""A run folder -> checked `.tflite` files in a bundle."""

from export.exporter import export

__all__ = ["export"]
