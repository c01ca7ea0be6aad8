"""Rows of results, and the choice among them. Only validation data and the budget decide."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.compare.budget import Budget
from benchmarks.compare.experiment import Experiment, Outcome
from benchmarks.compare.statistics import Scores, holm
from catalogue.messages import percent, size
from catalogue.run import Run
from export import bundle

SIGNIFICANCE = 0.05


@dataclass
class Entry:
    """One candidate in one precision."""

    outcome: Outcome
    scores: Scores
    row: dict[str, Any]

    @property
    def name(self) -> str:
        return f"{self.row['name']} in {self.row['precision']}"


def summary(scores: Scores) -> dict[str, Any]:
    return {
        "val_accuracy": float(scores.by_sample.mean()),
        "val_score": scores.val_score,
        "test_accuracy": float(np.mean(scores.test)),
        "test_interval": scores.test_interval(),
    }


def entries_of(outcomes: list[Outcome], experiment: Experiment, budget: Budget) -> tuple[list[Entry], float | None]:
    """An entry for each file, and the validation accuracy that `seconds_to_accuracy` refers to."""
    runs = {outcome.candidate.name: [Run.open(folder) for folder in outcome.folders] for outcome in outcomes}
    if not runs:
        return [], None
    finals = [np.mean([run.result["val_accuracy"] for run in group]) for group in runs.values()]
    goal = math.floor(100 * np.median(finals) - 0.5) / 100
    entries = []
    for outcome in outcomes:
        stored = [bundle.predictions(outcome.bundle(index)) for index in range(len(outcome.trials))]
        for precision, figures in outcome.files.items():
            if not all(f"{precision}/val" in found for found in stored):
                continue
            predictions = [{part: found[f"{precision}/{part}"] for part in ("val", "test")} for found in stored]
            scores = Scores.of(experiment.folds, predictions)
            row = {
                **identity(outcome),
                "precision": precision,
                "status": "over budget" if budget.broken(figures) else "fits",
                "reason": budget.broken(figures) or None,
                **summary(scores),
                "test_accuracies": np.mean(scores.test, 1).tolist(),
                **figures,
                **_training_costs(runs[outcome.candidate.name], goal),
            }
            entries.append(Entry(outcome, scores, row))
    return entries, goal


def identity(outcome: Outcome) -> dict[str, Any]:
    return {"name": outcome.candidate.name, "model": outcome.candidate.model, "varied": dict(outcome.candidate.varied)}


def _training_costs(runs: list[Run], goal: float) -> dict[str, Any]:
    records = [run.record["training"] for run in runs]
    reached = [next((e["seconds"] for e in one["history"] if e["val_accuracy"] >= goal), math.inf) for one in records]
    return {
        "recipe": runs[0].record["plan"]["recipe"],
        "params": runs[0].result["params"],
        "fit_seconds": float(np.mean([run.result["fit_seconds"] for run in runs])),
        "epoch_seconds": float(np.median([run.epoch_seconds for run in runs])),
        "seconds_to_accuracy": float(np.median(reached)) if np.isfinite(np.median(reached)) else None,
        **{key: max(one[key] or 0 for one in records) or None for key in ("peak_memory_bytes", "peak_gpu_bytes")},
        "runs": [str(run.folder) for run in runs],
    }


def choose(entries: list[Entry]) -> tuple[Entry, str] | None:
    """The smallest fitting file within one standard error of the most accurate one, and why it won."""
    fitting = [entry for entry in entries if entry.row["status"] == "fits"]
    if not fitting:
        return None
    best = max(fitting, key=lambda entry: (entry.scores.val_score, -entry.row["bytes"]))
    gaps = [(entry, best.scores.minus(entry.scores)) for entry in fitting]
    close = [(entry, gap) for entry, gap in gaps if gap.mean <= gap.error + 1e-12]
    winner, gap = min(close, key=lambda pair: pair[0].row["bytes"])
    measure = "balanced validation accuracy" if best.scores.folds[0].unbalanced else "validation accuracy"
    among = "that fit the budget" if len(fitting) < len(entries) else "compared"
    if winner is best:
        return winner, (
            f"{winner.name} has the best {measure} ({percent(winner.scores.val_score)}) of the {len(fitting)} files "
            f"{among}, and no smaller one comes within a standard error of it."
        )
    return winner, (
        f"{winner.name} ({size(winner.row['bytes'])}) is the smallest file within a standard error of the best "
        f"{measure}: {percent(winner.scores.val_score)}, against {percent(best.scores.val_score)} for {best.name} "
        f"({size(best.row['bytes'])}), with a standard error of {100 * gap.error:.2f} points on the difference."
    )


def leaders(entries: list[Entry], winner: Entry | None) -> list[Entry]:
    """One entry for each candidate, the best first: the winner's own, or else the most accurate."""
    ranked = sorted(entries, key=lambda one: (one is not winner, -one.scores.val_score, one.row["bytes"]))
    return [
        one for place, one in enumerate(ranked) if all(one.outcome is not other.outcome for other in ranked[:place])
    ]


def verdicts(winner: Entry, others: dict[str, Scores]) -> list[dict[str, Any]]:
    """The paired test of the winner against each other model and yardstick. Any two might have been compared."""
    gaps = {name: winner.scores.minus(scores) for name, scores in others.items()}
    p_values = holm([gap.p_value for gap in gaps.values()], math.comb(len(others) + 1, 2)).tolist()
    return [
        {
            "name": name,
            "difference": gap.mean,
            "standard_error": gap.error,
            "p_value": p_value,
            "verdict": "can't be told apart" if p_value >= SIGNIFICANCE else "worse" if gap.mean > 0 else "better",
        }
        for (name, gap), p_value in zip(gaps.items(), p_values, strict=True)
    ]
