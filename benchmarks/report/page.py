"""Fills in the templates. Jinja escapes everything, so users' names stay text."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import jinja2

from benchmarks.compare.columns import cost_columns
from benchmarks.compare.records import Comparison
from benchmarks.report import charts
from benchmarks.report.profile import Profile
from benchmarks.units import fine_size, megahertz
from catalogue import messages
from catalogue.files import atomic
from catalogue.training.diagnosis import diagnose
from export.manifest import Manifest

DETAILED = 16  # models with a section of their own


def _write(path: Path, template: str, **values: Any) -> None:
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.filters |= {name: getattr(messages, name) for name in ("size", "duration", "number")}
    pages.filters |= {"fine_size": fine_size, "megahertz": megahertz}
    pages.globals |= {"charts": charts, "diagnose": diagnose}
    with atomic(path) as draft:
        draft.write_text(pages.get_template(template).render(**values), encoding="utf-8")


def write_comparison(path: Path, result: Comparison, profiles: list[Profile]) -> None:
    """`profiles` start with the recommended model's."""
    _write(path, "comparison.html", result=result, costs=cost_columns(result), profiles=profiles[:DETAILED])


def write_run(path: Path, profile: Profile) -> None:
    _write(path, "run.html", profile=profile, exported=Manifest.open(profile.bundle))
