"""Rows of results, and the choice among them. Only validation data and the budget decide."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from benchmarks.compare.experiment import CandidateResult, Experiment
from benchmarks.compare.records import Finished, Verdict
from benchmarks.compare.statistics import TrialScores, holm
from catalogue.messages import size
from catalogue.run import Run
from catalogue.runtime.records import Json
from export import bundle

SIGNIFICANCE = 0.05


@dataclass
class Entry:
    """One candidate in one precision."""

    result: CandidateResult
    scores: TrialScores
    row: Finished

    @property
    def name(self) -> str:
        return f"{self.row.name} in {self.row.precision}"


def entries_of(results: list[CandidateResult], experiment: Experiment) -> tuple[list[Entry], float | None]:
    """An entry for each file, and the validation score that `seconds_to_accuracy` refers to."""
    runs = [[Run.open(folder) for folder in result.folders] for result in results]
    if not runs:
        return [], None
    trained = [group for group in runs if group[0].record.training] or runs
    finals = [np.mean([run.record.result.val_score or 0.0 for run in group]) for group in trained]
    goal, entries = experiment.folds[0].objective.goal(float(np.median(finals))), []
    for result, group in zip(results, runs, strict=True):
        stored = result.predictions()
        for precision, costs in result.files.items():
            if not all(f"{precision}/val" in found for found in stored):
                continue
            predictions = [{part: found[f"{precision}/{part}"] for part in ("val", "test")} for found in stored]
            scores = TrialScores.of(experiment.folds, predictions)
            broken = experiment.budget.broken(costs)
            row = Finished(
                **result.candidate.identity,
                precision=precision,
                status="over budget" if broken else "fits",
                reason=broken or None,
                path=str(result.bundle() / bundle.file_name(precision)),
                runs=[str(run.folder) for run in group],
                **scores.summary(),
                **costs.as_json() | _training_costs(group, goal),
            )
            entries.append(Entry(result, scores, row))
    return entries, goal


def _training_costs(runs: list[Run], goal: float) -> Json:
    if not runs[0].record.training:
        return {}
    trainings, sign = [run.training for run in runs], runs[0].decoder.metric.sign
    reached = [
        next((row.seconds for row in one.history if sign * row.val_score >= sign * goal), math.inf) for one in trainings
    ]
    peaks = ("peak_memory_bytes", "peak_gpu_bytes")
    return {
        "recipe": trainings[0].plan.recipe,
        "params": runs[0].record.result.params,
        "fit_seconds": np.mean([one.fit_seconds for one in trainings]),
        "epoch_seconds": np.median([one.epoch_seconds for one in trainings]),
        "seconds_to_accuracy": np.median(reached) if np.isfinite(np.median(reached)) else None,
        **{key: max(getattr(one, key) or 0 for one in trainings) or None for key in peaks},
    }


def _as_good_as_best(entries: list[Entry]) -> tuple[Entry, list[Entry]]:
    """Of the files that fit, the best one, and all those within a standard error of it."""
    fitting = [entry for entry in entries if entry.row.status == "fits"]
    best = max(fitting, key=lambda entry: (entry.scores.val_merit, -entry.row.stored_bytes))
    as_good = best.scores.folds[0].objective.as_good
    return best, [entry for entry in fitting if as_good(best.scores.by_sample, best.scores.lead_over(entry.scores))]


def choose(entries: list[Entry]) -> tuple[Entry, str] | None:
    """The smallest fitting file within one standard error of the best one, and why it won."""
    fitting = [entry for entry in entries if entry.row.status == "fits"]
    if not fitting:
        return None
    best, close = _as_good_as_best(entries)
    winner, metric = min(close, key=lambda entry: entry.row.stored_bytes), best.row.measure
    measure = f"{'balanced ' * (best.scores.weights is not None)}validation {metric.title}"
    among = "that fit the budget" if len(fitting) < len(entries) else "compared"
    flash = winner.row.flash_bytes
    if winner is best:
        return winner, (
            f"{winner.name} has the best {measure} ({metric.show(winner.row.val_score)}) of the {len(fitting)} files "
            f"{among}, and {'none in less flash' if flash else 'no smaller one'} comes within a standard error of it."
        )
    smallest = "takes the least flash of the files" if flash else "is the smallest file"
    error = metric.show_gap(best.scores.minus(winner.scores).error)
    return winner, (
        f"{winner.name} ({size(winner.row.stored_bytes)}) {smallest} within a standard error of the best "
        f"{measure}: {metric.show(winner.row.val_score)}, against {metric.show(best.row.val_score)} for {best.name} "
        f"({size(best.row.stored_bytes)}), with a standard error of {error} on the difference."
    )


def faster_alternative(winner: Entry, entries: list[Entry]) -> list[str]:
    """A warning, if flash chose a file that is far slower than another as good: plain kernels take little code."""
    rivals = [one for one in _as_good_as_best(entries)[1] if one.result is winner.result]
    fastest = min(rivals, key=lambda one: one.row.cycles or 0)
    ours, theirs = winner.row.cycles, fastest.row.cycles
    if not (ours and theirs and ours >= 2 * theirs):
        return []
    return [
        f"{fastest.name} is as good and {ours / theirs:.1f} times as fast, in {size(fastest.row.flash_bytes)} of flash "
        f"against {size(winner.row.flash_bytes)}. To get it, add --max-latency or --precision {fastest.row.precision}."
    ]


def leaders(entries: list[Entry], winner: Entry | None) -> list[Entry]:
    """One entry for each candidate, the best first: the winner's own, or else its best."""
    ranked = sorted(entries, key=lambda one: (one is not winner, -one.scores.val_merit, one.row.stored_bytes))
    return [one for place, one in enumerate(ranked) if all(one.result is not other.result for other in ranked[:place])]


def verdicts(winner: Entry, others: dict[str, TrialScores]) -> list[Verdict]:
    """The paired test of the winner against each other model and yardstick. Any two might have been compared."""
    gaps = {name: winner.scores.minus(scores) for name, scores in others.items()}
    p_values = holm([gap.p_value for gap in gaps.values()], math.comb(len(others) + 1, 2)).tolist()
    return [
        Verdict(
            name=name,
            difference=gap.mean,
            standard_error=gap.error,
            p_value=p_value,
            verdict="can't be told apart" if p_value >= SIGNIFICANCE else "worse" if gap.mean > 0 else "better",
        )
        for (name, gap), p_value in zip(gaps.items(), p_values, strict=True)
    ]
