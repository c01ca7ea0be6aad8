"""A comparison, as `python -m benchmarks.compare` prints it."""

from __future__ import annotations

from benchmarks.compare.columns import cost_columns
from benchmarks.compare.records import Comparison
from benchmarks.units import megahertz
from catalogue import cli
from catalogue.messages import size
from catalogue.runtime.errors import listed
from catalogue.runtime.records import Json


def print_summary(json: Json) -> None:
    result = Comparison(**json)
    metric, costs = result.measure, cost_columns(result)
    device = result.device + f" at {megahertz(result.clock_hz)}" * bool(result.clock_hz)
    print(f"{result.dataset} on {device}: {metric.title}; seeds: {result.seeds}, validation folds: {result.folds}")
    rows = [
        [
            row["name"],
            row.get("precision") or "",
            row.get("status", "yardstick"),
            *(metric.show(row.get(f"{part}_{metric.name}")) for part in ("val", "test")),
            *(cost.show(cost.of(row)) for cost in costs),
        ]
        for row in json["results"] + json["yardsticks"]
    ]
    titles = [cost.title.removesuffix(" latency") for cost in costs]
    cli.print_table(["Model", "Precision", "Status", "Validation", "Test", *titles], rows)
    if result.clock_hz:
        print("The core is emulated: cycles and latency are an estimate, without wait states.")
    for row in result.results:
        if row.status == "failed":
            print(f"{row.name} failed: {row.reason}")
    if chosen := result.recommended:
        stored = f"{size(chosen.flash_bytes)} of flash" if chosen.flash_bytes else size(chosen.bytes)
        figures = f"{stored}, {metric.show(chosen.test_score)} on test data"
        if result.untested_classes:
            figures += f", which has no {listed(result.untested_classes)}"
        print(f"\nRecommended: {chosen.path} ({figures})", chosen.why, *result.warnings, sep="\n")
        if tied := [one.name for one in result.comparisons if one.verdict == "can't be told apart"]:
            print(f"A paired test can't tell it from: {', '.join(tied)}.")
        if chosen.firmware:
            print(f"Firmware: {chosen.firmware}")
    print(f"Report: {result.report}")
