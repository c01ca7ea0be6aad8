"""A benchmark's results, as `python -m benchmarks` prints them."""

from __future__ import annotations

import os
import textwrap
from pathlib import Path

from benchmarks.records import Measurement
from benchmarks.units import fine_size, megahertz
from catalogue import cli
from catalogue.messages import duration, number, size
from catalogue.runtime.errors import listed

COLUMNS = 80  # of wrapped text


def print_results(results: list[Measurement]) -> None:
    """An emulated core has other figures than a machine that is timed, and so a table of its own."""
    tables: dict[tuple[str, float] | None, list[Measurement]] = {}
    for one in results:
        tables.setdefault((one.device, one.clock_hz) if one.clock_hz else None, []).append(one)
    for place, (core, members) in enumerate(tables.items()):
        print(end="\n" * bool(place))
        (_print_emulated if core else _print_timed)(members)


def _print_timed(results: list[Measurement]) -> None:
    groups: dict[tuple[str, ...], list[Measurement]] = {}
    for result in results:
        groups.setdefault((str(Path(result.path).parent), result.device), []).append(result)
    rows = []
    for (folder, device), members in groups.items():
        print(f"{folder}: {members[0].dataset or 'no data'} on {device} ({_conditions(members[-1])})")
        for one in members:
            name = one.path if len(groups) > 1 else Path(one.path).stem.removeprefix("model-")
            name += f" on {device}" * (len({result.device for result in results}) > 1)
            rows.append(
                [
                    name + " *" * one.unbeaten,
                    one.measure.show(one.score),
                    *map(size, (one.bytes, one.gzip_bytes, one.ram_bytes)),
                    *(number(getattr(one.latency_us, key, None), 1) for key in ("p50", "p95", "p99")),
                    *(number(value, 1) for value in (getattr(one.end_to_end_us, "p50", None), one.load_ms)),
                    *map(number, (one.params, one.multiply_adds)),
                ]
            )
    metrics = " or ".join(dict.fromkeys(one.measure.heading for one in results))
    times = ["p50 µs", "p95 µs", "p99 µs", "From raw µs", "Load ms"]
    header = ["File", metrics, "Size", "Gzipped", "Memory", *times, "Params", "Mult-adds"]
    cli.print_table(header, rows)
    print("* No other file is at least as good on validation data, as small and as fast.")
    _print_untested(results)
    if steps := dict.fromkeys(one.preprocessing for one in results if one.preprocessing):
        print(f"From raw adds quantizing, and this preprocessing: {'; '.join(steps)}.")
    for method in dict.fromkeys(one.method for one in results if one.method and one.device != "local"):
        print(f"Method: {method}.")
    for one in results:
        if len(sweep := one.latency_by_threads) > 1:
            timings = ", ".join(f"{count}: {timing.p50:,.1f}" for count, timing in sweep.items())
            print(f"{one.path} on {one.device}, p50 µs by threads: {timings}")


def _conditions(result: Measurement) -> str:
    machine, degrees = result.machine, result.temperature_c
    parts: list[object] = [machine.board, machine.cpu_name, machine.runtime, f"threads: {result.threads}"]
    parts += [degrees and f"{degrees:.0f} °C", result.throttled and "THROTTLED"]
    return ", ".join(str(part) for part in parts if part)


def _print_untested(results: list[Measurement]) -> None:
    for untested in dict.fromkeys(listed(one.untested_classes) for one in results if one.untested_classes):
        print(f"Accuracy leaves out the classes without test samples: {untested}.")


def _print_emulated(results: list[Measurement]) -> None:
    """Results of one core at one clock."""
    first, several = results[0], len(results) > 1
    folder, names = _short_names([Path(one.path) for one in results])
    data = listed(dict.fromkeys(one.dataset or "no data" for one in results))
    print(f"{folder if several else first.path}: {data} on an {first.machine.cpu} at {megahertz(first.clock_hz)}")
    header = ["File", "Flash", "RAM", "Static", "Stack", "Cycles", "Instructions", "Latency"]
    rows = [
        [
            name + " *" * (one.unbeaten and several),
            *map(fine_size, (one.flash_bytes, one.ram_bytes, one.static_ram_bytes, one.stack_bytes)),
            *map(number, (one.cycles, one.instructions)),
            duration(one.latency_us.p50 if one.latency_us else None),
        ]
        for name, one in zip(names, results, strict=True)
    ]
    if metrics := dict.fromkeys(one.measure.heading for one in results if one.score is not None):
        header.insert(1, " or ".join(metrics))
        for row, one in zip(rows, results, strict=True):
            row.insert(1, one.measure.show(one.score))
    cli.print_table(header, rows)
    if several:
        print("* No other file is as good on validation data and in flash, RAM and cycles.")
    _print_untested(results)
    print(textwrap.fill(f"Method: {first.method} ({first.machine.runtime}).", COLUMNS), end="\n\n")
    if several:
        _print_slowest_layers(names, results)
    else:
        _print_layers(first)


def _short_names(paths: list[Path]) -> tuple[str, list[str]]:
    """The folder that files share, and what tells them apart within it."""
    if len({path.parent for path in paths}) == 1:
        return str(paths[0].parent), [path.stem.removeprefix("model-") for path in paths]
    whole = [path.resolve() for path in paths]
    folder = os.path.commonpath(whole)
    return folder, [str(path.relative_to(folder)).removesuffix(".tflite") for path in whole]


def _share(cycles: int, result: Measurement) -> str:
    return f"{cycles / (result.cycles or 1):.1%}"


def _print_layers(result: Measurement) -> None:
    rows = [
        [one.function, one.title, number(one.cycles), _share(one.cycles, result)] for one in result.slowest_layers()
    ]
    cli.print_table(["Layer", "Ops", "Cycles", "Share"], rows)


def _print_slowest_layers(names: list[str], results: list[Measurement]) -> None:
    rows = []
    for name, result in zip(names, results, strict=True):
        for place, one in enumerate(sorted(result.layers, key=lambda layer: -layer.cycles)[:3]):
            rows.append([name * (not place), one.function, one.title, number(one.cycles), _share(one.cycles, result)])
    cli.print_table(["File", "Slowest layers", "Ops", "Cycles", "Share"], rows)
    print("For more layers, name one file, or add --json.")
