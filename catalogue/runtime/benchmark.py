"""The benchmark on a board: a bundle's `benchmark.py` command, and the far end of `--device ssh://`."""

from __future__ import annotations

import json
import os
import platform
import sys
from collections.abc import Callable
from pathlib import Path

from .adapter import Adapter
from .bundle import Bundle
from .command import Parser, print_json, reporting
from .decoders import Decoder
from .measure import Job, measure
from .records import Json
from .samples import Samples

FORMAT = 2
FILE_FIGURES = ("sha256", "bytes", "gzip_bytes", "params", "multiply_adds", "val_score")


def serve(folder: Path, send: Callable[..., None]) -> None:
    """Measure what the host has put in `folder`, and send it each figure."""
    order = json.loads((folder / "order.json").read_text(encoding="utf-8"))
    samples = {name: Samples.load(folder / name) for name in {job["samples"] for job in order["jobs"]}}
    jobs = [
        Job(
            folder / job["file"],
            samples[job["samples"]],
            Decoder.from_record(job["decoder"]),
            job["encoder"],
            job["adapter"] and Adapter.from_record(job["adapter"]),
        )
        for job in order["jobs"]
    ]
    for index, figures in measure(jobs, order["threads"], sweep=True, tick=send):
        send(index=index, figures=figures)


def benchmark(bundle: Bundle, threads: int, out: Path) -> list[Json]:
    """Measure every file of a bundle. `out` is rewritten as figures come, so an interruption keeps them."""
    manifest, scored = bundle.manifest, (bundle.folder / "test_samples.npz").exists()
    if not scored:
        print("This bundle is timed on noise. For its score, export it with --with-samples.", file=sys.stderr)
    samples = Samples.load(bundle.folder / ("test_samples.npz" if scored else "self_test.npz"))
    jobs = [
        Job(bundle.whole_file(precision), samples, decoder, manifest["encoder"], bundle.adapter)
        for precision, decoder in bundle.decoders.items()
    ]
    common = {"dataset": manifest["dataset"] if scored else None, "device": platform.node(), "threads": threads}
    results = []
    for job, artifact in zip(jobs, manifest["artifacts"]):
        figures = {key: artifact.get(key) for key in (*FILE_FIGURES, f"val_{job.decoder.metric.name}")}
        results.append({"path": str(job.path), **common, **figures, "latency_us": None})
    draft = out.with_name(f".draft-{os.getpid()}-{out.name}")
    for index, figures in measure(jobs, threads, sweep=True):
        results[index].update(figures)
        report = {"format": FORMAT, "results": [one for one in results if "machine" in one]}
        draft.write_text(json.dumps(report, indent=1) + "\n", encoding="utf-8")
        draft.replace(out)
    return results


def main(folder: Path) -> int:
    with reporting(sys.argv[1:], interrupted="Interrupted."):
        parser = Parser(description="Measure the files in this folder on this machine.")
        parser.add_argument("--threads", type=int, default=1, help="the threads that the runtime may use (default: 1)")
        parser.add_argument("--out", type=Path, default=Path("benchmark.json"), help="default: benchmark.json")
        parser.add_argument("--json", action="store_true", help="print that file")
        arguments = parser.parse_args()
        if not 1 <= arguments.threads <= 256:
            parser.error("--threads goes from 1 to 256")
        if arguments.out.is_dir() or not arguments.out.parent.is_dir():
            parser.error("--out takes a file in a folder that exists")
        results = benchmark(bundle := Bundle(folder), arguments.threads, arguments.out)
        if arguments.json:
            print_json({"format": FORMAT, "results": results})
        else:
            for one in results:
                score = bundle.decoders[bundle.precision].metric.show(one["score"])
                print(f"{Path(one['path']).name}\t{score}\t{one['latency_us']['p50']:.1f} us")
        print(f"Wrote {arguments.out}. Read it on your computer with: python -m benchmarks FILE", file=sys.stderr)
    return 0
