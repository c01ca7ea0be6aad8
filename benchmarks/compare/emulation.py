"""Measuring a candidate on an emulated core, which is exact but takes long for files that could never fit."""

from __future__ import annotations

from collections.abc import Sequence

from benchmarks.compare.budget import Budget
from benchmarks.devices import Device, Job
from benchmarks.records import Costs, Latency
from catalogue.runtime.errors import WorkError
from export.manifest import Artifact
from export.tflite.anatomy import describe

TUNED = "int8"  # the precision that has fast kernels, and whose dead filters are removed


def emulate(
    files: Sequence[tuple[Artifact, Job]], device: Device, budget: Budget
) -> tuple[dict[str, Costs], dict[str, str]]:
    """By precision, the costs of a candidate's files, and why the others have none. Raises if none has any."""
    costs: dict[str, Costs] = {}
    left_out: dict[str, str] = {}
    for artifact, job in sorted(files, key=lambda file: (file[0].precision != TUNED, file[0].bytes)):
        # The first is always measured: widths and the nearest miss need real figures.
        if costs and (broken := budget.broken(_least_costs(artifact, device))):
            left_out[artifact.precision] = f"at the very least, {broken}."
        elif reason := device.refusal(job):
            left_out[artifact.precision] = reason
        else:
            figures = {key: value for _, more in device.measure([job], 1) for key, value in more.items()}
            costs[artifact.precision] = Costs(**describe(job.path).as_json() | figures)
    if not costs:
        raise WorkError(f"It can't run on {device.address}: {' '.join(dict.fromkeys(left_out.values()))}")
    return costs, left_out


def _least_costs(artifact: Artifact, device: Device) -> Costs:
    """What a file in plain kernels can't go below: its weights, its arena, and a cycle for each multiply-add."""
    assert device.clock_hz
    microseconds = 1e6 * (artifact.multiply_adds or 0) / device.clock_hz
    return Costs.model_construct(
        bytes=artifact.bytes,
        flash_bytes=artifact.params * (4 if artifact.precision == "float32" else 1),
        ram_bytes=artifact.ram_bytes or 0,
        latency_us=Latency(p50=microseconds, p95=microseconds, p99=microseconds),
        clock_hz=device.clock_hz,
    )
