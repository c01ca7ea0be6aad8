"""Running a comparison, and writing what came of it: the winner's bundle, the report, CSV and JSON."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.compare import choice
from benchmarks.compare.budget import Budget
from benchmarks.compare.candidates import Candidate
from benchmarks.compare.choice import Entry
from benchmarks.compare.experiment import CandidateResult, Experiment
from benchmarks.compare.records import Comparison, Failed, Finished, NamedRejection, Recommendation, Skipped, Yardstick
from benchmarks.compare.sizing import fit_to_budget
from benchmarks.compare.statistics import TrialScores
from benchmarks.compare.yardsticks import yardsticks
from benchmarks.records import CoreCosts
from benchmarks.report.objectives import PROFILES
from benchmarks.report.page import write_comparison
from benchmarks.report.profile import Profile
from catalogue.data.dataset import Dataset
from catalogue.files import atomic, set_aside
from catalogue.messages import note
from catalogue.records import Scores
from catalogue.run import Run
from catalogue.runtime.decoders import DECODERS
from catalogue.runtime.errors import InputError
from catalogue.runtime.records import Json, TooNew
from export import bundle, export
from export.foreign.search import MAY_HAVE_SEEN
from export.manifest import Manifest
from export.targets import TARGETS


def produce(
    experiment: Experiment,
    candidates: list[Candidate],
    free_width: bool,
    builders: Sequence[Path | str],
    foreign: Sequence[CandidateResult] = (),
) -> Comparison:
    """`foreign` are the user's own models, exported already."""
    folds, out, decoder = experiment.folds, experiment.out, experiment.folds[0].decoder
    budget, skipped = experiment.budget, list[CandidateResult]()
    if budget or not TARGETS[experiment.device.target].has_all_ops:
        candidates, skipped = fit_to_budget(candidates, experiment, free_width and bool(budget))
    results = experiment.run(candidates, ready=foreign) if candidates or foreign else []
    trained = [one for one in results if not one.failure]
    entries, goal = choice.entries_of(trained, experiment)
    winner, why = choice.choose(entries) or (None, None)
    leaders = choice.leaders(entries, winner)
    simple = {name: TrialScores.of(folds, predictions) for name, predictions in yardsticks(folds).items()}
    rivals = {entry.name: entry.scores for entry in leaders[1:]} | simple
    unfinished = [_unfinished(one, budget) for one in skipped + results if one not in trained]
    rows, show = [*(entry.row for entry in entries), *unfinished], decoder.metric.show
    origins = {one.candidate.name: Run.open(one.folders[0]).record.origin for one in foreign if one in trained}
    notes = [*folds[0].all_notes, *(text for origin in origins.values() if origin for text in origin.notes)]
    names: Json = {decoder.names_key: decoder.names}
    comparison = Comparison(
        report=str(out / "report.html"),
        dataset=folds[0].name,
        task=decoder.task,
        metric=decoder.metric.name,
        **names,
        samples={part: len(indices) for part, indices in folds[0].splits.items()},
        notes=notes,
        data_notes=notes,
        untested_classes=folds[0].untested,
        recipe=experiment.settings["recipe"],
        seeds=experiment.seeds,
        folds=len(folds),
        balanced=folds[0].objective.weights(folds[0].labels("val")) is not None,
        device=experiment.device.address,
        clock_hz=experiment.device.clock_hz,
        budget=budget,
        accuracy_goal=goal,
        results=rows,
        rejected=[rejection for one in trained for rejection in _rejections(one)],
        yardsticks=[Yardstick(name=name, **scores.summary()) for name, scores in simple.items()],
        comparisons=choice.verdicts(winner, rivals) if winner else [],
        recommended=_ship(winner, why, experiment, builders) if winner and why else None,
        problem=None if winner else _nearest_miss(rows, budget),
        warnings=[
            f"The {name} beats the recommended network on validation data ({show(scores.summary()['val_score'])} "
            f"against {show(winner.row.val_score)}), though it has no .tflite file."
            for name, scores in simple.items()
            if winner and scores.val_merit > winner.scores.val_merit
        ]
        + [MAY_HAVE_SEEN.format(name) for name in origins],
    )
    note("Writing the report.")
    profiles = [_profile(one, folds[0]) for one in leaders]
    write_comparison(out / "report.html", comparison, profiles)
    comparison.move_paths(lambda path: os.path.relpath(path, out))
    _write_csv(out / "results.csv", pd.json_normalize([_flat(row.as_json()) for row in comparison.results], sep="_"))
    by_output = [{"name": profile.name, **row} for profile in profiles for row in profile.by_output()]
    _write_csv(out / f"{decoder.names_key}.csv", pd.DataFrame(by_output or {"name": []}))
    comparison.write(out / "results.json")  # last: it marks the comparison as finished
    comparison.move_paths(lambda path: str(out / path))
    return comparison


def _rejections(result: CandidateResult) -> list[NamedRejection]:
    reasons = {one.precision: one.reason for one in Manifest.open(result.bundle()).rejected} | result.left_out
    return [NamedRejection(name=result.candidate.name, precision=one, reason=why) for one, why in reasons.items()]


def _profile(entry: Entry, data: Dataset) -> Profile:
    """In the data's own terms, since a foreign model may have its outputs in another order."""
    run, precision = Run.open(entry.result.folders[0]), entry.row.precision
    if run.record.origin:
        run.record.data.decoder = data.decoder
    profile = PROFILES[data.decoder.task](entry.name, run, entry.result.bundle(), precision)
    profile.labels, profile.predicted = data.labels("test"), entry.scores.test_predictions[0]
    return profile


def finished(folder: Path) -> Comparison | None:
    """A comparison that has no failed candidate, and whose outputs are whole."""
    try:
        comparison = Comparison.read(folder / "results.json", "")
        comparison.move_paths(lambda path: str(folder / path))
        if chosen := comparison.recommended:
            bundle.reopen(folder / "bundle")
            if chosen.firmware and not Path(chosen.firmware).is_dir():
                return None
        tables = ("results", DECODERS[comparison.task].names_key)
        whole = all((folder / f"{name}.csv").stat().st_size for name in tables)
        whole &= (folder / "report.html").read_bytes().rstrip().endswith(b"</html>")
        return comparison if whole and all(row.status != "failed" for row in comparison.results) else None
    except TooNew:
        raise
    except (InputError, FileNotFoundError):  # all of it can be made again from the trials
        return None


def _unfinished(result: CandidateResult, budget: Budget) -> Failed | Skipped:
    if result.failure:
        return Failed(**result.candidate.identity, precision=None, status="failed", reason=result.failure)
    precision, costs = min(result.files.items(), key=lambda item: budget.use(item[1]))
    about = result.candidate.identity | costs.as_json()
    return Skipped(**about, precision=precision, status="skipped", reason=budget.broken(costs))


def _nearest_miss(rows: Sequence[Finished | Skipped | Failed], budget: Budget) -> str:
    measured = [row for row in rows if not isinstance(row, Failed)]
    if not measured:
        return "Every candidate failed. " + " ".join(f"{row.name}: {row.reason}" for row in rows[:3])
    nearest = min(measured, key=budget.use)
    return f"Nothing fits. The nearest miss is {nearest.name} in {nearest.precision}: {nearest.reason}."


def _ship(winner: Entry, why: str, experiment: Experiment, builders: Sequence[Path | str]) -> Recommendation:
    """A bundle with the first trial's file alone: a later seed would be chosen for its luck."""
    row, folder = winner.row, experiment.out / "bundle"
    request = {"precision": row.precision, "target": experiment.device.target}
    made = Path(export(winner.result.folders[0], builders=builders, **request)["bundle"])
    (artifact,) = Manifest.open(made).artifacts
    if not _is_shipped(folder, made, why):
        with atomic(folder) as draft:
            shutil.copytree(made, draft)
            with (draft / "README.md").open("a", encoding="utf-8") as card:
                card.write(f"\n## Why this model\n\n{why}\n")
            if folder.exists():
                set_aside(folder, "is damaged or outdated")
    core_costs = row.model_dump(include=set(CoreCosts.model_fields), exclude_unset=True)
    paths: Json = artifact.paths(folder)
    return Recommendation(
        **{key: getattr(row, key) for key in ("name", "model", "precision", "latency_us", "ram_bytes")},
        **core_costs,
        **paths,
        **{key: getattr(artifact, key) for key in ("bytes", *Scores.model_fields, *(artifact.model_extra or ()))},
        bundle=str(folder),
        why=why,
    )


def _is_shipped(folder: Path, made: Path, why: str) -> bool:
    with suppress(InputError, OSError, UnicodeError):
        there, wanted = bundle.reopen(folder).artifacts[0], Manifest.open(made).artifacts[0]
        same = there.sha256 == wanted.sha256 and there.firmware(folder).exists() == wanted.firmware(made).exists()
        return same and why in (folder / "README.md").read_text(encoding="utf-8")
    return False


def _flat(row: Json) -> Json:
    low, high = row.get("test_interval", (None, None))
    plain = {key: value for key, value in row.items() if not isinstance(value, list) and key != "varied"}
    return {**plain, "test_low": low, "test_high": high}


def _write_csv(path: Path, table: pd.DataFrame) -> None:
    def as_text(cell: Any) -> Any:
        """A spreadsheet would run a cell that starts like a formula."""
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell

    with atomic(path) as draft:
        table.map(as_text).to_csv(draft, index=False, encoding="utf-8-sig")
