"""Notes and progress on standard error, and how figures are written."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

LOG_EVERY = 5.0  # seconds between progress lines, where there is no terminal to redraw


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextmanager
def progress(title: str, total: int, done: int = 0) -> Iterator[Callable[..., None]]:
    """Yields `update(done, status)`, which shows how far the work is and the time left."""
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}%|{bar:20}| {elapsed}, {remaining} left{postfix}"
    with tqdm(desc=title, total=total, initial=done, bar_format=layout, disable=None, leave=False) as bar:
        start = logged = time.monotonic()

        def update(count: float, status: str = "") -> None:
            nonlocal logged
            if not bar.disable:
                bar.set_postfix_str(status, refresh=False)
                bar.update(count - bar.n)
            elif count > done and time.monotonic() - logged > LOG_EVERY:
                logged = time.monotonic()
                left = tqdm.format_interval((logged - start) * (total - count) / (count - done))
                note(f"{title} {count / total:.0%}, {left} left{', ' if status else ''}{status}")

        yield update


def size(count: float | None) -> str:
    if count is None:
        return "-"
    return f"{count / 2**10:.1f} KB" if count < 2**20 else f"{count / 2**20:.2f} MB"


def number(value: float | None, decimals: int = 0) -> str:
    return "-" if value is None else f"{value:,.{decimals}f}"


def duration(microseconds: float | None) -> str:
    if microseconds is None:
        return "-"
    return f"{microseconds:.1f} µs" if microseconds < 1000 else f"{microseconds / 1000:.2f} ms"
