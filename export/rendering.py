"""The templates of the model card and of firmware, and the filters by which users' text stays text in them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from catalogue import kinds, messages, objectives


@cache
def templates() -> jinja2.Environment:
    """Owners keep theirs in their own folders, each group under a prefix: kinds/images.j2, micro/model.h.j2."""
    here = Path(__file__).parent
    folders = {
        "kinds": sorted(Path(kinds.__path__[0]).glob("*/")),
        "objectives": sorted(Path(objectives.__path__[0]).glob("*/")),
        "firmware": [here / "firmware/templates"],
        **{folder.parent.name: [folder] for folder in here.glob("targets/*/templates")},
    }
    owned = jinja2.PrefixLoader({prefix: jinja2.FileSystemLoader(paths) for prefix, paths in folders.items()})
    loader = jinja2.ChoiceLoader([owned, jinja2.FileSystemLoader(here / "templates")])
    pages = jinja2.Environment(loader=loader, trim_blocks=True, keep_trailing_newline=True)
    pages.filters |= {"size": messages.size, "literal": _markdown_literal, "text": _markdown_text}
    pages.filters |= {"c_string": c_string, "c_numbers": c_numbers, "c_addend": _c_addend}
    return pages


def render(template: str, /, **values: Any) -> str:
    """The filled template, without the runs of blank lines that its parts leave."""
    return re.sub(r"\n{3,}", "\n\n", templates().get_template(template).render(values)).rstrip("\n") + "\n"


def _markdown_literal(text: str) -> str:
    return "`" + " ".join(text.replace("`", "'").split()) + "`"


def _markdown_text(text: str) -> str:
    """A sentence that may quote the user's names, with nothing in it that Markdown would act on."""
    return re.sub(r"([\\`*_\[\]<>&])", r"\\\1", " ".join(text.split()))


def c_string(text: str) -> str:
    """A UTF-8 literal in plain ASCII. Octal escapes end after three digits; hex ones would swallow the next letter."""
    plain = (chr(byte) if 32 <= byte < 127 and byte not in b'"\\?*' else f"\\{byte:03o}" for byte in text.encode())
    return f'"{"".join(plain)}"'


def _c_addend(number: int) -> str:
    """The end of a sum: " + 3", " - 3", or nothing."""
    return f" {'-' if number < 0 else '+'} {abs(number)}" if number else ""


def c_numbers(values: Iterable[float] | float, dtype: str | None = None) -> str:
    """Literals that the compiler reads back exactly."""
    array = np.asarray(values, dtype).ravel()
    suffix = "f" * (array.dtype == np.float32)
    words, across = [str(value) + suffix for value in array], 20 if array.itemsize == 1 else 7
    return ",\n    ".join(", ".join(words[start : start + across]) for start in range(0, len(words), across))
