"""Running a comparison, and writing what came of it: the winner's bundle, the report, CSV and JSON."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.metrics import recall_score

from benchmarks.compare import choice
from benchmarks.compare.budget import Budget
from benchmarks.compare.candidates import Candidate
from benchmarks.compare.choice import Entry
from benchmarks.compare.experiment import Experiment, Outcome
from benchmarks.compare.sizing import fit_to_budget
from benchmarks.compare.statistics import Scores
from benchmarks.compare.yardsticks import yardsticks
from benchmarks.report.page import write_comparison
from benchmarks.report.profile import Profile
from catalogue.files import atomic, set_aside, write_json
from catalogue.messages import note, percent
from catalogue.run import Run
from catalogue.runtime.errors import InputError
from catalogue.runtime.records import TooNew, checksum, stored
from export import bundle, export

FORMAT = 1
PATH_KEYS = ("report", "path", "bundle", "runs")


def produce(
    experiment: Experiment,
    candidates: list[Candidate],
    budget: Budget,
    free_width: bool,
    builders: Sequence[Path | str],
) -> dict[str, Any]:
    folds, out = experiment.folds, experiment.out
    skipped: list[Outcome] = []
    if budget or experiment.device.target == "micro":
        candidates, skipped = fit_to_budget(candidates, budget, experiment, free_width and bool(budget))
    outcomes = experiment.run(candidates) if candidates else []
    entries, goal = choice.entries_of([one for one in outcomes if not one.failure], experiment, budget)
    winner, why = choice.choose(entries) or (None, None)
    leaders = choice.leaders(entries, winner)
    simple = {name: Scores.of(folds, predictions) for name, predictions in yardsticks(folds).items()}
    rivals = {entry.name: entry.scores for entry in leaders[1:]} | simple
    rows = [entry.row for entry in entries] + [
        _unfinished(one, budget) for one in skipped + outcomes if one.failure or one in skipped
    ]

    result = {
        "format": FORMAT,
        "report": str(out / "report.html"),
        "dataset": folds[0].name,
        "classes": folds[0].classes,
        "samples": {part: len(indices) for part, indices in folds[0].splits.items()},
        **dict.fromkeys(("notes", "data_notes"), folds[0].all_notes),
        "untested_classes": folds[0].untested_classes,
        "recipe": experiment.settings["recipe"],
        "seeds": experiment.seeds,
        "folds": len(folds),
        "balanced": folds[0].unbalanced,
        "device": experiment.device.address,
        "budget": asdict(budget),
        "accuracy_goal": goal,
        "results": rows,
        "rejected": [
            {"name": one.candidate.name, **rejection}
            for one in outcomes
            if not one.failure
            for rejection in bundle.result(one.bundle())["rejected"]
        ],
        "yardsticks": [{"name": name, **choice.summary(scores)} for name, scores in simple.items()],
        "comparisons": choice.verdicts(winner, rivals) if winner else [],
        "recommended": _ship(winner, why, experiment, builders) if winner and why else None,
        "problem": None if winner else _nearest_miss(rows, budget),
        "warnings": [
            f"The {name} beats the recommended network on validation data "
            f"({percent(scores.val_score)} against {percent(winner.scores.val_score)}), though it has no .tflite file."
            for name, scores in simple.items()
            if winner and scores.val_score > winner.scores.val_score
        ],
    }
    note("Writing the report.")
    profiles = [
        Profile(one.name, Run.open(one.outcome.folders[0]), one.outcome.bundle(), one.row["precision"])
        for one in leaders
    ]
    write_comparison(out / "report.html", result, profiles)
    portable = _with_paths(result, lambda path: os.path.relpath(path, out))
    _write_csv(out / "results.csv", pd.json_normalize([_flat(row) for row in portable["results"]], sep="_"))
    _write_csv(out / "classes.csv", _class_table(profiles))
    write_json(out / "results.json", portable)  # last: it marks the comparison as finished
    return _located(portable, out)


def finished(folder: Path) -> dict[str, Any] | None:
    """The result of a comparison that has no failed candidate, and whose outputs are whole."""
    try:
        with stored(folder / "results.json", FORMAT, "") as record:
            result = _located(record, folder)
            if result["recommended"]:
                bundle.reopen(folder / "bundle")
            whole = all((folder / name).stat().st_size for name in ("results.csv", "classes.csv"))
            whole &= (folder / "report.html").read_bytes().rstrip().endswith(b"</html>")
            return result if whole and all(row["status"] != "failed" for row in result["results"]) else None
    except TooNew:
        raise
    except InputError:  # all of it can be made again from the trials
        return None


def _unfinished(outcome: Outcome, budget: Budget) -> dict[str, Any]:
    """The row of a candidate that failed, or that was skipped because its cheapest file breaks the budget."""
    if outcome.failure:
        return {**choice.identity(outcome), "precision": None, "status": "failed", "reason": outcome.failure}
    precision, figures = min(outcome.files.items(), key=lambda item: budget.use(item[1]))
    costs = {key: value for key, value in figures.items() if key != "path"}
    return {
        **choice.identity(outcome),
        "precision": precision,
        "status": "skipped",
        "reason": budget.broken(figures),
        **costs,
    }


def _nearest_miss(rows: list[dict[str, Any]], budget: Budget) -> str:
    measured = [row for row in rows if row["status"] != "failed"]
    if not measured:
        return "Every candidate failed. " + " ".join(f"{row['name']}: {row['reason']}" for row in rows[:3])
    nearest = min(measured, key=budget.use)
    return f"Nothing fits. The nearest miss is {nearest['name']} in {nearest['precision']}: {nearest['reason']}."


def _ship(winner: Entry, why: str, experiment: Experiment, builders: Sequence[Path | str]) -> dict[str, Any]:
    """A bundle with the first trial's file alone: a later seed would be chosen for its luck."""
    row, folder = winner.row, experiment.out / "bundle"
    made = export(
        winner.outcome.folders[0], builders=builders, precision=row["precision"], target=experiment.device.target
    )
    (artifact,) = made["artifacts"]
    if not _is_shipped(folder, Path(artifact["path"]), why):
        with atomic(folder) as draft:
            shutil.copytree(made["bundle"], draft)
            with (draft / "README.md").open("a", encoding="utf-8") as card:
                card.write(f"\n## Why this model\n\n{why}\n")
            if folder.exists():
                set_aside(folder, "is damaged or outdated")
    return {
        **{key: row[key] for key in ("name", "model", "precision", "latency_us", "ram_bytes")},
        **{key: artifact[key] for key in ("bytes", "val_accuracy", "test_accuracy")},
        "path": str(folder / Path(artifact["path"]).name),
        "bundle": str(folder),
        "why": why,
    }


def _is_shipped(folder: Path, file: Path, why: str) -> bool:
    with suppress(InputError, OSError, UnicodeError):
        same = checksum(Path(bundle.reopen(folder)["artifacts"][0]["path"])) == checksum(file)
        return same and why in (folder / "README.md").read_text(encoding="utf-8")
    return False


def _with_paths(value: Any, change: Callable[[str], str], key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: item if name == "varied" else _with_paths(item, change, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_paths(item, change, key) for item in value]
    return change(value) if key in PATH_KEYS else value


def _located(record: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Stored paths start at the comparison's folder, so that it can move; these open from the current one."""
    return _with_paths(record, lambda path: str(folder / path))


def _flat(row: dict[str, Any]) -> dict[str, Any]:
    low, high = row.get("test_interval", (None, None))
    plain = {key: value for key, value in row.items() if not isinstance(value, list) and key != "varied"}
    return {**plain, "test_low": low, "test_high": high}


def _class_table(profiles: list[Profile]) -> pd.DataFrame:
    rows = [
        {"name": profile.name, "class": name, "test_accuracy": share}
        for profile in profiles
        for name, share in zip(
            profile.run.classes,
            recall_score(
                profile.labels,
                profile.predicted,
                labels=range(len(profile.run.classes)),
                average=None,
                zero_division=float("nan"),
            ),
            strict=True,
        )
    ]
    return pd.DataFrame(rows, columns=["name", "class", "test_accuracy"])


def _write_csv(path: Path, table: pd.DataFrame) -> None:
    def as_text(cell: Any) -> Any:
        """A spreadsheet would run a cell that starts like a formula."""
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell

    with atomic(path) as draft:
        table.map(as_text).to_csv(draft, index=False, encoding="utf-8-sig")
