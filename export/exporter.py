"""The export, from start to end. This process never imports TensorFlow."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from catalogue.data.options import DataOptions
from catalogue.messages import note
from catalogue.runtime.errors import InputError, WorkError
from catalogue.runtime.records import Json, checksum
from export.foreign.options import ModelOptions, is_model_file
from export.request import Request

if TYPE_CHECKING:
    from catalogue.data.dataset import Dataset
    from catalogue.run import Run


def export(
    run: Run | Path | str,
    *,
    data: Dataset | DataOptions | Path | str | None = None,
    out: Path | str | None = None,
    builders: Sequence[Path | str] = (),
    **options: Any,
) -> Json:
    """Convert, check and bundle a model, or reopen the bundle that the same request made.

    Args:
        run: A run or its folder, or a `.keras` or `.tflite` file of your own.
        data: For such a file, the data to quantize and check it on.
        out: The folder that gets the bundle; by default the run's. For a file it also gets a run.
        builders: Files that define layers of your own.
        options: Fields of `Request` (precision, target and so on), and for a file those of `ModelOptions`.

    Returns:
        What `python -m export --json` prints.
    """
    from catalogue.files import claimed, locked
    from catalogue.run import Run
    from export import bundle

    if isinstance(options.get("precision"), str):
        options["precision"] = (options["precision"],)
    stated, request, home = ModelOptions.take_from(options), Request(**options), Path(out) if out else None
    if not isinstance(run, Run) and is_model_file(run):
        from export.foreign.importing import import_model

        _refuse_fine_tuning(request, run)
        request.runtime.require()
        run = import_model(Path(run), data, home, stated, builders)
    else:
        run = run if isinstance(run, Run) else Run.open(run)
        stated.refuse(f"{run.folder} is a run")
        if data is not None and not (isinstance(data, DataOptions) and data == DataOptions()):
            raise InputError(f"{run.folder} has its own data. Leave out --data, or score it with python -m benchmarks.")
        if run.record.origin:
            _refuse_fine_tuning(request, run.folder)
    home = home if home and home.resolve() != run.folder.resolve() else run.folder
    folder = home / request.folder_name
    with (
        locked(home)
        if home == run.folder
        else claimed(home, {"run": checksum(run.folder / "run.json")[:16]}, "export.json")
    ):
        if folder.exists():
            result = bundle.reopen(folder).result(folder)
            note(f"{folder} is finished already.")
        else:
            result = _export(run, request, [Path(path) for path in builders], folder)
    return {"run": str(run.folder), **result}


def _refuse_fine_tuning(request: Request, model: Path | str) -> None:
    if request.compresses:
        raise InputError(
            f"--qat, --prune and --weight-clusters fine-tune a model by the plan that trained it, and {model} was "
            "trained elsewhere. Leave them out, or register its network as a builder and train it here."
        )


def _export(run: Run, request: Request, builders: list[Path], folder: Path) -> Json:
    from catalogue.files import atomic
    from catalogue.isolation import Stopped
    from export import bundle, checks
    from export.manifest import Manifest, Rejection
    from export.tflite.conversion import convert, precisions_of

    request.runtime.require()
    precisions = precisions_of(run, request)
    passed, reasons, notes = {}, {}, list[str]()
    try:
        with atomic(folder) as draft:
            draft.mkdir()
            with closing(convert(run, request, builders, draft, notes)) as conversions:
                for precision, failure in conversions:
                    path = draft / bundle.file_name(precision)
                    try:
                        if failure:
                            raise WorkError(failure)
                        note(f"Checking {precision}.")
                        passed[precision] = checks.check(path, precision, run, request)
                    except Stopped:
                        raise
                    except WorkError as error:
                        path.unlink(missing_ok=True)
                        reason = str(error).replace(str(path), "the file")
                        reasons[precision] = request.advised(precision, reason, not run.record.origin)
            accepted = [passed[one] for one in precisions if one in passed]
            rejected = [Rejection(precision=one, reason=reasons[one]) for one in precisions if one in reasons]
            if not accepted:
                raise _NothingAccepted
            bundle.write(draft, run, request, accepted, rejected, notes)
            if folder.parent == run.folder:
                bundle.write_predictions(run, request, accepted)
    except _NothingAccepted:
        failures = [one.as_json() for one in rejected]
        return {"bundle": None, "artifacts": [], "rejected": failures, "recommended": None, "notes": []}
    return Manifest.open(folder).result(folder)


class _NothingAccepted(Exception):
    """Leaves no bundle behind."""
