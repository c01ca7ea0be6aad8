"""A comparison's `results.json`, which is also what its --json prints."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import Field, JsonValue

from benchmarks.compare.budget import Budget
from benchmarks.records import CoreCosts, Costs, Latency
from catalogue.records import Record, Scores, StoredRecord
from catalogue.runtime.decoders import DECODERS, Metric
from catalogue.runtime.migrations import scores_from_1
from catalogue.runtime.records import Json
from export.manifest import Rejection


class Named(Record):
    name: str
    model: str
    varied: dict[str, JsonValue]


class Failed(Named):
    status: Literal["failed"]
    reason: str
    precision: None


class Skipped(Named, Costs):
    """A candidate that was not trained, since even its cheapest file breaks the budget."""

    status: Literal["skipped"]
    reason: str
    precision: str


class Yardstick(Scores):
    """Scores are means over the trials."""

    name: str
    test_interval: list[float]


class Finished(Named, Yardstick, Costs):
    """One candidate in one precision."""

    status: Literal["fits", "over budget"]
    reason: str | None
    precision: str
    path: str
    recipe: str | None = None  # from here on, the fields are None for a model that was trained elsewhere
    fit_seconds: float | None = None
    epoch_seconds: float | None = None
    seconds_to_accuracy: float | None = None
    peak_memory_bytes: int | None = None
    peak_gpu_bytes: int | None = None
    runs: list[str]


class NamedRejection(Rejection):
    name: str


class Verdict(Record):
    """A paired test of the recommendation against another model."""

    name: str
    difference: float  # in the metric's unit; above 0 where the recommendation is better
    standard_error: float
    p_value: float
    verdict: Literal["better", "worse", "can't be told apart"]


class Recommendation(Scores, CoreCosts):
    name: str
    model: str
    precision: str
    bytes: int
    ram_bytes: int | None
    latency_us: Latency | None
    path: str
    bundle: str
    firmware: str | None = None  # the folder of sources, where the device's target has any
    why: str


def _comparison_from_1(old: Json) -> Json:
    return scores_from_1(old) | {
        "notes": old["data_notes"],
        "results": [scores_from_1(row) if "val_score" in row else row for row in old["results"]],
        "yardsticks": [scores_from_1(row) for row in old["yardsticks"]],
        "recommended": old["recommended"] and scores_from_1(old["recommended"]),
    }


class Comparison(StoredRecord, extra="allow"):
    migrations = [_comparison_from_1]

    __pydantic_extra__: dict[str, list[str]]  # the decoder's names, under its `names_key`
    report: str
    dataset: str
    task: str
    metric: str
    samples: dict[str, int]
    notes: list[str]
    data_notes: list[str]
    untested_classes: list[str] = []
    recipe: str
    seeds: int
    folds: int
    balanced: bool  # validation samples are weighted
    device: str
    clock_hz: float | None = None  # of an emulated core
    budget: Budget
    accuracy_goal: float | None  # the validation score that `seconds_to_accuracy` refers to
    results: list[Annotated[Finished | Skipped | Failed, Field(discriminator="status")]]
    rejected: list[NamedRejection]
    yardsticks: list[Yardstick]
    comparisons: list[Verdict]
    recommended: Recommendation | None
    problem: str | None
    warnings: list[str]

    @property
    def measure(self) -> Metric:
        return DECODERS[self.task].metrics[self.metric]

    @property
    def finished(self) -> list[Finished]:
        return [row for row in self.results if isinstance(row, Finished)]

    def move_paths(self, change: Callable[[str], str]) -> None:
        """Stored paths start at the comparison's folder, so that it can move."""
        self.report = change(self.report)
        for row in self.finished:
            row.path, row.runs = change(row.path), [change(run) for run in row.runs]
        if chosen := self.recommended:
            chosen.path, chosen.bundle = change(chosen.path), change(chosen.bundle)
            if chosen.firmware:
                chosen.firmware = change(chosen.firmware)
