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


def choose(entries: list[Entry]) -> tuple[Entry, str] | None:
    """The smallest fitting file within one standard error of the best one, and why it won."""
    fitting = [entry for entry in entries if entry.row.status == "fits"]
    if not fitting:
        return None
    best = max(fitting, key=lambda entry: (entry.scores.val_merit, -entry.row.stored_bytes))
    as_good = best.scores.folds[0].objective.as_good
    close = [entry for entry in fitting if as_good(best.scores.by_sample, best.scores.lead_over(entry.scores))]
    # Plain kernels take less code than int8's, but many times the cycles: a core gets each model's fastest file.
    close = [one for one in close if not any(_is_faster(other, one) for other in close)]
    winner, metric = min(close, key=lambda entry: entry.row.stored_bytes), best.row.measure
    measure = f"{'balanced ' * (best.scores.weights is not None)}validation {metric.title}"
    among = "that fit the budget" if len(fitting) < len(entries) else "compared"
    flash = winner.row.flash_bytes
    if winner is best:
        cheaper = "other model in less flash" if flash else "smaller one"
        return winner, (
            f"{winner.name} has the best {measure} ({metric.show(winner.row.val_score)}) of the {len(fitting)} files "
            f"{among}, and no {cheaper} comes within a standard error of it."
        )
    smallest = "takes the least flash of the models" if flash else "is the smallest file"
    error = metric.show_gap(best.scores.minus(winner.scores).error)
    return winner, (
        f"{winner.name} ({size(winner.row.stored_bytes)}) {smallest} within a standard error of the best "
        f"{measure}: {metric.show(winner.row.val_score)}, against {metric.show(best.row.val_score)} for {best.name} "
        f"({size(best.row.stored_bytes)}), with a standard error of {error} on the difference."
    )


def _is_faster(one: Entry, than: Entry) -> bool:
    return one.result is than.result and (one.row.cycles or 0) < (than.row.cycles or 0)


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
