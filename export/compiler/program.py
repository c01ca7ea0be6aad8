"""A planned graph -> C, by filling each node's template."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np

from export.compiler import c_text
from export.compiler.fixed_point import sigmoid_table
from export.compiler.formulas import FUNCTIONS, Formula
from export.compiler.graph import Graph, Layout, Tensor
from export.compiler.memory import Plan


class Layer(NamedTuple):
    function: str
    ops: list[str]  # of the file


class Port(NamedTuple):
    """An input or an output."""

    function: str  # gives its address
    dtype: np.dtype
    size: int
    layout: Layout

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize


class Program(NamedTuple):
    sources: dict[str, str]  # by file name
    arena_bytes: int
    inputs: list[Port]
    outputs: list[Port]
    layers: list[Layer]


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    templates = jinja2.Environment(
        loader=loader,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        extensions=["jinja2.ext.do"],
    )
    templates.filters |= {"c_type": c_text.c_type, "literal": c_text.literal, "values": c_text.values}
    templates.filters |= {"assembly": c_text.assembly, "signed": c_text.signed, "factors": c_text.factors}
    templates.globals |= {"index": c_text.index, "sigmoid_table": sigmoid_table, "zip": zip}
    return templates


class _Source:
    """The C file as it grows. Templates call its public methods, and what those define comes before the caller."""

    def __init__(self, plan: Plan, name: str) -> None:
        self._offsets, self._name = plan.offsets, name
        self._defined: dict[Any, str] = {}  # names, by what was asked for
        self._taken = Counter[str]()
        self.layer = "output"  # names what is defined; a later layer may use that too
        self.shared: list[str] = []
        self.parts: list[str] = []

    def render(self, template: str, **values: Any) -> str:
        own = {one: getattr(self, one) for one in ("at", "constant", "expression", "kernel", "use")}
        return _templates().get_template(f"{template}.j2").render(**own, prefix=self._name, **values).strip()

    def use(self, function: str) -> str:
        """The name of a function in templates/shared, which is now part of the file."""
        if function not in self._defined:
            self._defined[function] = function
            self.shared.append(self.render(f"shared/{function}.c"))
        return function

    def kernel(self, template: str, **shape: Any) -> str:
        """The name of a function that is made for this shape. Layers that ask alike share it."""
        if (key := (template, *shape.items())) not in self._defined:
            self._defined[key] = name = self._named(template)
            self.parts.append(self.render(f"{template}.c", name=name, **shape))
        return self._defined[key]

    def constant(self, stem: str, array: np.ndarray, dtype: str | None = None) -> str:
        """The name of an array in flash."""
        array = np.asarray(array, dtype)
        if (key := (array.dtype, array.tobytes())) not in self._defined:
            self._defined[key] = name = self._named(stem)
            self.parts.append(self.render("constant.c", name=name, array=array))
        return self._defined[key]

    def at(self, tensor: Tensor) -> str:
        """A pointer to its first value."""
        if tensor.data is not None:
            return self.constant("values", tensor.data)
        return f"arena.{tensor.dtype.name}{c_text.signed(self._offsets[tensor] // tensor.dtype.itemsize)}"

    def expression(self, formula: Formula, inputs: Sequence[str]) -> str:
        """With these names for its inputs."""

        def text(one: Any) -> str:
            if isinstance(one, np.ndarray):
                return self.constant("table", one)
            if not isinstance(one, Formula):
                return c_text.literal(one)
            if one.function == "input":
                return inputs[one.arguments[0]]
            arguments = [text(argument) for argument in one.arguments]
            if form := FUNCTIONS[one.function].c:
                return form.format(*arguments)
            return f"{self.use(one.function)}({', '.join(map(c_text.bare, arguments))})"

        return c_text.bare(text(formula))

    def _named(self, stem: str) -> str:
        self._taken[name := f"{self.layer}_{stem}"] += 1
        return name if self._taken[name] == 1 else f"{name}_{self._taken[name]}"


def emit(graph: Graph, plan: Plan, name: str) -> Program:
    source = _Source(plan, name)
    layers = [Layer(f"layer_{number}", node.ops) for number, node in enumerate(graph.nodes, 1)]
    for layer, node in zip(layers, graph.nodes, strict=True):
        source.layer = layer.function
        source.parts.append(source.render("heading.c", node=node, name=layer.function, offsets=plan.offsets))
        source.parts.append(source.render(f"{node.template}.c", node=node, name=layer.function))
    inputs = _ports(f"{name}_input", graph.inputs, graph.layouts)
    outputs = _ports(f"{name}_output", graph.outputs, graph.layouts[len(inputs) :])
    addresses = [source.at(one) for one in (*graph.inputs, *graph.outputs)]
    types = sorted({one.dtype for one in plan.offsets}, key=str)
    whole = {"inputs": inputs, "outputs": outputs, "addresses": addresses, "layers": layers, "arena_bytes": plan.size}
    code = source.render("model.c", **whole, types=types, shared=source.shared, parts=source.parts)
    sources = {f"{name}.h": source.render("model.h", **whole), f"{name}.c": re.sub(r"\n{3,}", "\n\n", code)}
    return Program({file: text + "\n" for file, text in sources.items()}, plan.size, inputs, outputs, layers)


def _ports(stem: str, tensors: list[Tensor], layouts: list[Layout]) -> list[Port]:
    return [
        Port(f"{stem}_{place}" if place else stem, one.dtype, one.size, layouts[place])
        for place, one in enumerate(tensors)
    ]
