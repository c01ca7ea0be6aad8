"""Each file reads one op, or a family of them, into nodes. Its `READERS` has a function for each op's name."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from catalogue.runtime.registry import Registry
from export.compiler.graph import Node
from export.compiler.operators import Operator

Reader = Callable[[Operator], Iterable[Node]]
READERS = {name: read for family in Registry[dict[str, Reader]](__name__, "READERS") for name, read in family.items()}
