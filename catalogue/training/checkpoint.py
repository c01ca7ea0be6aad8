"""How far a run has come, and saving that so that it can go on."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np

from catalogue.files import atomic
from catalogue.messages import note
from catalogue.records import Record
from catalogue.runtime.errors import InputError, reading
from catalogue.training.recipes import Plan


class Round(Record):
    """The epochs between two validations."""

    epoch: int  # the last of them
    steps: int
    lr: float
    loss: float
    score: float
    val_loss: float
    val_score: float
    val_merit: float  # weighted; this is what the weights to keep are chosen by
    seconds: float  # since training began


class Progress(Record):
    """With the variables, all that a checkpoint needs."""

    history: list[Round]
    first_loss: float
    kept_epoch: int
    halvings: int
    seconds: float

    @property
    def epoch(self) -> int:
        """The epochs done."""
        return self.history[-1].epoch if self.history else 0

    def since_best(self, name: str, sign: int = 1) -> int:
        return self.epoch - max(self.history, key=lambda row: sign * getattr(row, name)).epoch

    def should_stop(self, plan: Plan) -> bool:
        if not self.history or not plan.patience:
            return False
        stale = self.since_best("val_merit")
        return (min(stale, self.since_best("val_loss", -1)) if plan.recipe == "tuned" else stale) >= plan.patience


def save(path: Path, plan: Plan, state: Progress, arrays: list[np.ndarray]) -> None:
    with atomic(path) as draft:
        np.savez(draft, *arrays, about=json.dumps({"plan": asdict(plan), "state": state.as_json()}))


def load(path: Path, plan: Plan, shapes: list[tuple[int, ...]]) -> tuple[Progress, list[np.ndarray]] | None:
    """What was saved, if training can go on from it. Starting again ends with the same weights."""
    if not path.exists():
        return None
    try:
        with reading(path), np.load(path, allow_pickle=False) as file:
            about = json.loads(str(file["about"]))
            arrays = [file[f"arr_{index}"] for index in range(len(file.files) - 1)]
            if about["plan"] == json.loads(json.dumps(asdict(plan))) and [array.shape for array in arrays] == shapes:
                return Progress(**about["state"]), arrays
    except InputError:
        pass
    note(f"{path} is damaged or from another version, so training starts again.")
    return None
