"""What can be trained, and training it."""

from catalogue.registry import get, names, register
from catalogue.task import Task
from catalogue.training.recipes import Tuning

__all__ = ["Task", "Tuning", "get", "names", "register"]
