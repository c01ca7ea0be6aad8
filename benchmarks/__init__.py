"""Measuring `.tflite` files where they will run, and choosing among them."""

from benchmarks.measuring import benchmark

__all__ = ["benchmark"]
