"""Changes of type and scale."""

from __future__ import annotations

from collections.abc import Iterator

from export.compiler.elementwise import Elementwise
from export.compiler.fixed_point import Rescale
from export.compiler.formulas import A, call
from export.compiler.graph import Node, Unsupported
from export.compiler.operators import Operator


def _convert(op: Operator) -> Iterator[Node]:
    source, output, centred = op[0], op.output, A - op[0].zero_point
    if any(one.dtype.itemsize > 2 and not one.is_float for one in (source, output)):
        raise Unsupported(f"from {source.dtype} to {output.dtype}")
    if output.is_float:
        formula = A if source.is_float else call("to_float", centred) * source.scale
    elif source.is_float:
        formula = output.stored(call("nearest", call("divide", A, output.scale)))
    else:
        formula = output.stored(centred.rescaled(Rescale.of(source.scale / output.scale)))
    yield Elementwise.of(op, formula)


READERS = {"QUANTIZE": _convert, "DEQUANTIZE": _convert}
