"""Numbers, indices and assembly as C writes them: the templates' filters."""

from __future__ import annotations

from itertools import accumulate
from typing import Any

import numpy as np

from export.compiler.formulas import FLOAT_MAX
from export.compiler.graph import Unsupported
from export.compiler.loops import View


def c_type(dtype: np.dtype) -> str:
    return "float" if dtype.kind == "f" else f"{dtype.name}_t"


def literal(value: Any) -> str:
    if isinstance(value, int | np.integer):
        return "INT32_MIN" if value == -(2**31) else str(value)
    if np.isnan(value):
        raise Unsupported("one of its constants is no number.")
    value = np.clip(value, -FLOAT_MAX, FLOAT_MAX)  # C99 has no infinity without math.h, and in a mask this serves
    return f"{np.float32(value)!s}f"


def values(array: np.ndarray, indent: int = 4) -> str:
    """The inside of an initializer."""
    flat = np.ravel(array)
    words, across = list(map(literal, flat.tolist())), {1: 22, 2: 14}.get(flat.itemsize, 7)
    return f",\n{' ' * indent}".join(", ".join(words[at : at + across]) for at in range(0, len(words), across))


def factors(doubled: np.ndarray) -> str:
    """Rows of `Rescale.doubled`."""
    return ", ".join(f"{literal(multiplier)}, SHIFT({shift})" for multiplier, shift in doubled.reshape(-1, 2))


def signed(number: int) -> str:
    """As a further term of a sum."""
    return f" {'-' if number < 0 else '+'} {abs(number)}" if number else ""


def index(*parts: tuple[str, View]) -> str:
    """The place that views have reached, each given with the letter of its loops' counters."""
    terms = [(f"{letter}{loop}", stride) for letter, view in parts for loop, stride in enumerate(view.strides)]
    products = [name if stride == 1 else f"{name} * {stride}" for name, stride in terms if stride]
    offset = parts[0][1].offset
    return " + ".join(products) + signed(offset) if products else str(offset)


def bare(expression: str) -> str:
    """Without a pair of brackets around the whole."""
    depths = list(accumulate((sign == "(") - (sign == ")") for sign in expression))
    return expression[1:-1] if expression.startswith("(") and all(depths[:-1]) else expression


def assembly(text: str) -> str:
    """Lines of assembly as string literals; those that start with // stay comments."""
    lines = filter(None, map(str.strip, text.splitlines()))
    return "".join(f"      {line}\n" if line.startswith("//") else f'      "{line}\\n"\n' for line in lines)
