"""The export, from start to end. This process never imports TensorFlow."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from catalogue.messages import note
from catalogue.runtime.records import Json
from export.request import Request

if TYPE_CHECKING:
    from catalogue.run import Run


def export(run: Run | Path | str, *, builders: Sequence[Path | str] = (), **options: Any) -> Json:
    """Convert, check and bundle a run's model, or reopen the bundle that the same request made.

    Args:
        run: A run or its folder.
        builders: Files that define layers of your own.
        options: Fields of `Request`: precision, target and so on.

    Returns:
        What `python -m export --json` prints.
    """
    from catalogue.files import locked
    from catalogue.run import Run
    from export import bundle

    if isinstance(options.get("precision"), str):
        options["precision"] = (options["precision"],)
    request = Request(**options)
    run = run if isinstance(run, Run) else Run.open(run)
    folder = run.folder / request.folder_name
    with locked(run.folder):
        if folder.exists():
            result = bundle.reopen(folder).result(folder)
            note(f"{folder} is finished already.")
            return result
        return _export(run, request, [Path(path) for path in builders], folder)


def _export(run: Run, request: Request, builders: list[Path], folder: Path) -> Json:
    from catalogue.files import atomic
    from catalogue.isolation import Stopped
    from catalogue.runtime.errors import WorkError
    from export import bundle, checks
    from export.manifest import Manifest, Rejection
    from export.tflite.conversion import convert

    request.runtime.require()
    passed, reasons, notes = {}, {}, list[str]()
    note(f"Converting to {', '.join(request.precisions)}.")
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
                        reasons[precision] = request.advised(precision, str(error).replace(str(path), "the file"))
            accepted = [passed[one] for one in request.precisions if one in passed]
            rejected = [Rejection(precision=one, reason=reasons[one]) for one in request.precisions if one in reasons]
            if not accepted:
                raise _NothingAccepted
            bundle.write(draft, run, request, accepted, rejected, notes)
    except _NothingAccepted:
        failures = [one.as_json() for one in rejected]
        return {"bundle": None, "artifacts": [], "rejected": failures, "recommended": None, "notes": []}
    return Manifest.open(folder).result(folder)


class _NothingAccepted(Exception):
    """Leaves no bundle behind."""
