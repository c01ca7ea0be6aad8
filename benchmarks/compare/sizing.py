"""Fitting candidates to a budget before training them, from the real files of barely trained models."""

from __future__ import annotations

import math
from dataclasses import replace

from benchmarks.compare.candidates import Candidate
from benchmarks.compare.experiment import CandidateResult, Experiment
from benchmarks.records import Costs

WIDTHS = (0.125, 0.25, 0.375, 0.5, 0.625, 0.75, 1.0, 1.25, 1.5, 2.0)
SLACK = 1.3  # a first timing or memory reading may be off by this much, and a trained model may lose dead filters
SIZE_SLACK = 1.15  # a trained model may get fewer int8 scales than its probe
ROUNDS = 3


def fit_to_budget(
    candidates: list[Candidate], experiment: Experiment, free_width: bool
) -> tuple[list[Candidate], list[CandidateResult]]:
    """The candidates worth training, and the probes of those that can't fit.

    One that is too large is tried narrower. Of those that leave room, the largest is also tried wider.
    """
    budget, emulated = experiment.budget, bool(experiment.device.clock_hz)

    def use(probe: CandidateResult) -> float:
        return min(budget.use(costs) for costs in probe.files.values())

    def may_fit(costs: Costs) -> bool:
        return budget.use(costs) <= SLACK and costs.bytes <= SIZE_SLACK * (budget.bytes or math.inf)

    def to_train(probe: CandidateResult) -> Candidate:
        """For a core, wide precisions are slow to check, so trials leave out those that can't fit."""
        over = {name: f"{budget.broken(costs)}." for name, costs in probe.files.items() if not may_fit(costs)}
        return replace(probe.candidate, left_out=probe.left_out | over) if emulated else probe.candidate

    def resized(probe: CandidateResult) -> list[Candidate]:
        """Costs grow with the square of the width at most."""
        width = probe.candidate.width if free_width and not probe.failure else None
        if width is None:
            return []
        allowed = [one for one in WIDTHS if one <= width / math.sqrt(use(probe))] or [WIDTHS[0]]
        return [probe.candidate.with_width(allowed[-1])] if allowed[-1] != width else []

    kept: list[Candidate] = []
    skipped: list[CandidateResult] = []
    tried = {candidate.name for candidate in candidates}
    # Code takes flash at any width, so it may take more steps to get under that limit.
    for round_number in range(len(WIDTHS) if budget.flash_bytes else ROUNDS):
        probes = experiment.run(candidates, probe=True)
        fitting = [probe for probe in probes if not probe.failure and any(map(may_fit, probe.files.values()))]
        too_large = [probe for probe in probes if not probe.failure and use(probe) > 1]
        kept += map(to_train, fitting)
        skipped += [probe for probe in probes if probe not in fitting]
        roomy = [probe for probe in fitting if use(probe) < 1 and resized(probe)] if round_number == 0 else []
        following = [one for probe in too_large + sorted(roomy, key=use)[-1:] for one in resized(probe)]
        candidates = [one for one in following if one.name not in tried]
        tried |= {one.name for one in candidates}
        if not candidates:
            break
    return kept, skipped
