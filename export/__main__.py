"""python -m export"""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from catalogue import cli
from catalogue.data.options import DataOptions
from catalogue.isolation import NO_GPU, started_early
from catalogue.messages import size
from catalogue.runtime.errors import WorkError
from export import export
from export.foreign.options import NOTHING_STATED, ModelFlags
from export.request import Request

EVERYTHING = Request()


def command(
    run: Path,
    /,
    *,
    data: cli.Data = DataOptions(),
    out: Path | None = None,
    request: Annotated[Request, Parameter(name="*")] = EVERYTHING,
    stated: ModelFlags = NOTHING_STATED,
    common: cli.Common = cli.Common(),
) -> None:
    """Turn a run or your own model into checked .tflite files, in a bundle that predicts without TensorFlow.

    Args:
        run: A folder made by python -m catalogue.train, or a .keras or .tflite file.
        out: The folder that gets the bundle (default: the run's, or for a file one under runs/).
    """
    will_convert = (run / "run.json").exists() and not ((out or run) / request.folder_name).exists()
    with started_early("export.tflite.worker", **NO_GPU) if will_convert else nullcontext():
        result = export(run, data=data, out=out, builders=common.builders, **vars(request), **vars(stated))
    by_reason: dict[str, list[str]] = {}
    for one in result["rejected"]:
        by_reason.setdefault(one["reason"], []).append(one["precision"])
    rejections = [f"Left out {', '.join(precisions)}: {reason}" for reason, precisions in by_reason.items()]
    if common.json:
        cli.print_json(result)
    elif result["artifacts"]:
        from catalogue.runtime.decoders import DECODERS

        metric = DECODERS[result["task"]].metrics[result["metric"]]
        scored, as_it_is = result["keras"]["val_score"] is not None, result.get("origin", {}).get("precision")
        print(f"{result['model']} on {result['dataset']}" + f": {metric.title}" * scored)
        reference = {"precision": "Keras", "bytes": None, "path": "", **result["keras"]}
        rows = [
            [
                one["precision"],
                size(one["bytes"]),
                size(one.get("gzip_bytes")),
                metric.show(one["val_score"]),
                metric.show(one["test_score"]),
                one["path"],
            ]
            for one in [reference] * (scored and not as_it_is) + result["artifacts"]
        ]
        cli.print_table(["Precision", "Size", "Gzipped", "Validation", "Test", "File"], rows)
        for line in [*rejections, *result["notes"]]:
            print(line)
        if len(result["artifacts"]) > 1:
            why = "within noise of float32 on validation data" if scored else "that is close to Keras on made-up input"
            merit = "one with fast kernels," if result["recommended"] == request.runtime.preferred else "smallest"
            print(f"Recommended: {result['recommended']}, the {merit} {why}.")
        print(f"Bundle: {result['bundle']}")
        for one in result["artifacts"]:
            if "firmware" in one:
                print(f"Firmware: {one['firmware']}")
    if result["rejected"] and (request.precision or not result["artifacts"]):
        raise WorkError(" ".join(rejections))


if __name__ == "__main__":
    cli.run(command, "python -m export")
