"""Fitting candidates to a budget before training them, from the real files of barely trained models."""

from __future__ import annotations

import math

from benchmarks.compare.budget import Budget
from benchmarks.compare.candidates import Candidate
from benchmarks.compare.experiment import CandidateResult, Experiment

WIDTHS = (0.125, 0.25, 0.375, 0.5, 0.625, 0.75, 1.0, 1.25, 1.5, 2.0)
TIMING_SLACK = 1.3  # a first timing or memory reading may be off by this much
SIZE_SLACK = 1.15  # a trained model may get fewer int8 scales than its probe
ROUNDS = 3


def fit_to_budget(
    candidates: list[Candidate], budget: Budget, experiment: Experiment, free_width: bool
) -> tuple[list[Candidate], list[CandidateResult]]:
    """The candidates worth training, and the probes of those that can't fit.

    One that is too large is tried narrower. Of those that leave room, the largest is also tried wider.
    """

    def use(probe: CandidateResult) -> float:
        return min(budget.use(costs) for costs in probe.files.values())

    def fits(probe: CandidateResult) -> bool:
        files = probe.files.values()
        return any(
            budget.use(one) <= TIMING_SLACK and one.bytes <= SIZE_SLACK * (budget.bytes or math.inf) for one in files
        )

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
    for round_number in range(ROUNDS):
        probes = experiment.run(candidates, probe=True)
        fitting = [probe for probe in probes if not probe.failure and fits(probe)]
        too_large = [probe for probe in probes if not probe.failure and use(probe) > 1]
        kept += [probe.candidate for probe in fitting]
        skipped += [probe for probe in probes if probe not in fitting]
        roomy = [probe for probe in fitting if use(probe) < 1 and resized(probe)] if round_number == 0 else []
        following = [one for probe in too_large + sorted(roomy, key=use)[-1:] for one in resized(probe)]
        candidates = [one for one in following if one.name not in tried]
        tried |= {one.name for one in candidates}
        if not candidates:
            break
    return kept, skipped
