"""Emulated Cortex-M cores: the cycles, flash and RAM of a file's generated C."""

from __future__ import annotations

import importlib.metadata
from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks.devices.device import Device, Job, device
from catalogue.runtime.errors import InputError, WorkError
from catalogue.runtime.records import Json
from export.targets.c import TARGET, toolchain
from export.tflite import feeding

METHOD = (
    "emulated; cycles are an estimate from the core's manual, without wait states; flash and RAM are the network's own"
)
USUAL_CLOCKS = {"cortex-m4": 80e6, "cortex-m0plus": 48e6}
CHECKED, CHECK_INSTRUCTIONS = 32, 10**8  # samples that must be equal on the core, but no more than take so long
# By core and precision: what takes the core seconds, and the emulator about a minute.
MAX_MULTIPLY_ADDS = {
    "cortex-m4": {"int8": 4 * 10**8, "int16x8": 10**8, "float32": 10**8},
    "cortex-m0plus": {"int8": 10**8, "int16x8": 10**7, "float32": 2 * 10**6},
}


@device(*USUAL_CLOCKS)
class CortexM(Device):
    target = TARGET.name

    def __init__(self, address: str) -> None:
        if address not in USUAL_CLOCKS:
            raise InputError(f"Name the core alone, as in --device {address.partition(':')[0]}.")
        super().__init__(address)
        self.clock_hz: float = USUAL_CLOCKS[address]

    def check(self) -> None:
        toolchain.require("unicorn", "capstone", "elftools")

    def refusal(self, job: Job) -> str | None:
        from export.compiler import Unsupported
        from export.tflite.anatomy import describe, parse, precision

        count, limits = describe(job.path).multiply_adds or 0, MAX_MULTIPLY_ADDS[self.address]
        if count > (limit := limits.get(form := precision(parse(job.path.read_bytes())), limits["float32"])):
            return f"it takes {count:,} multiply-adds, and the emulator's limit for {form} is {limit:,}."
        try:
            TARGET.run(job.path, job.samples.take(np.arange(1)), adapter=job.adapter)
        except Unsupported as reason:
            return str(reason)
        return None

    def measure(self, jobs: Sequence[Job], threads: int) -> Iterator[tuple[int, Json]]:
        if threads != 1:
            raise InputError("A Cortex-M has one core. Leave out --threads.")
        return ((index, self._figures(job)) for index, job in enumerate(jobs))

    def _figures(self, job: Job) -> Json:
        from benchmarks.devices.cortex_m.cores import CORES
        from benchmarks.devices.cortex_m.firmware import EmulatedBuild
        from export.targets.c import host

        core, here, model = CORES[self.address], host.built(job.path), job.model()
        there, inputs = EmulatedBuild.of(here.program, core), feeding.stored_inputs(model, [job.samples])
        outputs, profile = here.run(inputs), there.profile([one[0] for one in inputs])
        count = min(CHECKED, len(inputs[0]), 1 + CHECK_INSTRUCTIONS // profile.instructions)
        for row in np.linspace(0, len(inputs[0]) - 1, count, dtype=int):
            for ours, theirs in zip(outputs, there.run([one[row] for one in inputs]), strict=True):
                if not np.array_equal(ours[row], theirs, equal_nan=True):
                    raise WorkError(f"{job.path} answers differently on the {core.title} than on this machine.")
        (answers,) = feeding.answers(model, outputs[model.adapter.output], [job.samples])
        layers = zip(here.program.layers, profile.parts, strict=True)
        runtime = f"{TARGET.require()}, in Unicorn {importlib.metadata.version('unicorn')}"
        return {
            **job.decoder.scores(answers, job.samples.labels),
            "cycles": profile.cycles,
            "instructions": profile.instructions,
            "clock_hz": self.clock_hz,
            "latency_us": dict.fromkeys(("p50", "p95", "p99"), 1e6 * profile.cycles / self.clock_hz),
            "flash_bytes": there.emulator.flash_bytes,
            "static_ram_bytes": there.emulator.static_ram_bytes,
            "stack_bytes": profile.stack_bytes,
            "ram_bytes": there.emulator.static_ram_bytes + profile.stack_bytes,
            "layers": [{"function": layer.function, "ops": layer.ops, "cycles": cycles} for layer, cycles in layers],
            "load_ms": None,
            "machine": {"cpu": f"emulated {core.title}", "runtime": runtime},
            "method": METHOD,
        }
