"""A compiled file on an emulated core."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from benchmarks.devices.cortex_m.cores import Core
from benchmarks.devices.cortex_m.emulator import Emulator, Profile
from export.compiler import Program

INVOKE = "model_invoke"


class EmulatedBuild:
    def __init__(self, program: Program, emulator: Emulator) -> None:
        self._program, self.emulator = program, emulator

    @classmethod
    def of(cls, program: Program, core: Core) -> EmulatedBuild:
        ports = (port.function for port in (*program.inputs, *program.outputs))
        return cls(program, Emulator(core.build(program.sources, INVOKE, *ports), core.timing))

    def run(self, sample: Sequence[np.ndarray]) -> list[np.ndarray]:
        """From the values of each input, those of each output."""
        self._fill(sample)
        self.emulator.call(INVOKE)
        return [
            np.frombuffer(self.emulator.read(self.emulator.call(port.function), port.nbytes), port.dtype)
            for port in self._program.outputs
        ]

    def profile(self, sample: Sequence[np.ndarray]) -> Profile:
        """Its parts are the layers."""
        self._fill(sample)
        return self.emulator.profile(INVOKE, [layer.function for layer in self._program.layers])

    def _fill(self, sample: Sequence[np.ndarray]) -> None:
        for values, port in zip(sample, self._program.inputs, strict=True):
            self.emulator.write(self.emulator.call(port.function), values.astype(port.dtype).tobytes())
