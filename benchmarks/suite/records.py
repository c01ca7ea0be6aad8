"""Results as CSV rows that say how they were made."""

from __future__ import annotations

import shlex
import sys
from pathlib import Path
from typing import Any

import pandas as pd

from catalogue.evaluation import versions
from catalogue.files import atomic
from catalogue.records import Machine
from catalogue.runtime.board import machine


def record(rows: list[dict[str, Any]], module: str, csv: Path | None) -> None:
    """Put the rows in `csv`, in place of those that the same command wrote before."""
    if csv is None:
        return
    command, hardware = f"python -m {module} {shlex.join(sys.argv[1:])}", Machine(**machine())
    table = pd.DataFrame(rows).assign(
        command=command,
        hardware=f"{hardware.cpu_name}, {hardware.cores} cores",
        versions=" ".join(f"{name}={version}" for name, version in versions().items()),
    )
    if csv.exists():
        earlier = pd.read_csv(csv)
        table = pd.concat([earlier[earlier["command"] != command], table])
    with atomic(csv) as draft:
        table.convert_dtypes().to_csv(draft, index=False, float_format="%.5g")
