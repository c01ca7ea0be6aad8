"""How far a run has come, and saving that so that it can go on."""

from __future__ import annotations

import json
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from catalogue.files import atomic
from catalogue.messages import note
from catalogue.runtime.errors import InputError, reading
from catalogue.training.recipes import Plan


@dataclass
class Progress:
    """With the variables, all that a checkpoint needs."""

    history: list[dict[str, float]] = field(default_factory=list)
    first_loss: float | None = None
    kept_epoch: int = 0
    halvings: int = 0
    seconds: float = 0.0

    @property
    def epoch(self) -> int:
        """The epochs done."""
        return int(self.history[-1]["epoch"]) if self.history else 0

    def since_best(self, name: str, sign: int = 1) -> int:
        return self.epoch - int(max(self.history, key=lambda row: sign * row[name])["epoch"])

    def latest_is_best(self, plan: Plan, samples: int) -> bool:
        """Under `tuned`, a later epoch wins unless it is a standard error behind: its rate has decayed further."""
        scores = [(epoch["val_score"], -epoch["val_loss"]) for epoch in self.history]
        if plan.recipe != "tuned":
            return scores[-1] == max(scores)
        best = max(scores)[0]
        share = (best * samples + 1) / (samples + 2)  # a perfect score on few samples is still uncertain
        return scores[-1][0] >= best - math.sqrt(share * (1 - share) / samples)

    def should_stop(self, plan: Plan) -> bool:
        if not self.history or not plan.patience:
            return False
        stale = self.since_best("val_score")
        return (min(stale, self.since_best("val_loss", -1)) if plan.recipe == "tuned" else stale) >= plan.patience


def save(path: Path, plan: Plan, state: Progress, arrays: list[np.ndarray]) -> None:
    with atomic(path) as draft:
        np.savez(draft, *arrays, about=json.dumps({"plan": asdict(plan), "state": asdict(state)}))


def load(path: Path, plan: Plan, shapes: list[tuple[int, ...]]) -> tuple[Progress, list[np.ndarray]] | None:
    """What was saved, if training can go on from it. Starting again ends with the same weights."""
    if not path.exists():
        return None
    try:
        with reading(path), np.load(path, allow_pickle=False) as file:
            about: dict[str, Any] = json.loads(str(file["about"]))
            arrays = [file[f"arr_{index}"] for index in range(len(file.files) - 1)]
            if about["plan"] == json.loads(json.dumps(asdict(plan))) and [array.shape for array in arrays] == shapes:
                return Progress(**about["state"]), arrays
    except InputError:
        pass
    note(f"{path} is damaged or from another version, so training starts again.")
    return None
