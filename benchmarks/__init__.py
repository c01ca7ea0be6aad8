"""Measuring `.tflite` files where they will run, and choosing among them."""

from benchmarks.files import benchmark

__all__ = ["benchmark"]
