"""An exported bundle, and its `predict.py` command."""

from __future__ import annotations

import signal
import sys
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from .adapter import Adapter
from .command import Parser, print_json, reporting
from .decoders import Decoder
from .encoders import Encoder
from .errors import InputError, WorkError, reading, suggest
from .migrations import BUNDLE_MIGRATIONS
from .model import Model
from .notes import collected
from .records import Json, stored, verified
from .samples import Samples

BLOCK = 10_000  # answers at a time
REMEDY = "Copy the bundle again."


def self_test_tolerance(model: Model, expected: ArrayLike) -> float:
    """Kernels round differently from one processor to the next, above all integer ones."""
    readout = model.adapter.readout
    step = model.output["quantization"][0] * max(map(abs, readout.gains)) / (2 if readout.softmax else 1)
    return max(0.05, 3 * step, 0.01 * float(np.abs(expected).max()))


class Bundle:
    """`Bundle(folder).predict("photo.jpg")` gives an answer for each sample."""

    def __init__(self, folder: Path | str, precision: str | None = None) -> None:
        self.folder = Path(folder)
        with stored(self.folder / "bundle.json", BUNDLE_MIGRATIONS, REMEDY) as self.manifest:
            self.artifacts: dict[str, Json] = {one["precision"]: one for one in self.manifest["artifacts"]}
            self.files = {name: (self.folder / one["file"], one["sha256"]) for name, one in self.artifacts.items()}
            self.precision = precision or self.manifest["recommended"]
            self.adapter = Adapter.from_record(record) if (record := self.manifest.get("adapter")) else None
            self.decoders = {
                name: Decoder.from_record(one.get("decoder") or self.manifest["decoder"])
                for name, one in self.artifacts.items()
            }
        if self.precision not in self.files:
            raise InputError(f"This bundle has no {self.precision} file. {suggest(self.precision, self.files)}")

    def whole_file(self, precision: str) -> Path:
        """Damaged weights would still run, and give wrong answers."""
        return verified(*self.files[precision], REMEDY)

    @cached_property
    def model(self) -> Model:
        return Model(self.whole_file(self.precision), adapter=self.adapter)

    @cached_property
    def encoder(self) -> Encoder:
        with reading(self.folder / "bundle.json", REMEDY):
            return Encoder.from_record(self.manifest["encoder"])

    def predict(self, path: Path | str, sheet: str | None = None) -> list[Json]:
        if not Path(path).exists():
            raise InputError(f"{path} does not exist. Check the path.")
        samples, names = self.encoder.load(Path(path), sheet)
        outputs, decoder = self.model.predict_on_all_cores(samples), self.decoders[self.precision]
        answers = (
            one for start in range(0, len(outputs), BLOCK) for one in decoder.answers(outputs[start : start + BLOCK])
        )
        return [{"input": name, **answer} for name, answer in zip(names, answers)]

    classify = predict

    def self_test(self) -> None:
        """Check that every file gives, on this machine, the outputs that it gave when exported."""
        samples = Samples.load(self.folder / "self_test.npz")
        for precision, artifact in self.artifacts.items():
            model = Model(self.whole_file(precision), adapter=self.adapter)
            difference = np.abs(model.predict(samples) - artifact["self_test"]).max()
            if not difference <= self_test_tolerance(model, artifact["self_test"]):
                raise WorkError(f"Self-test failed: an output of {model.path} is off by {difference:.3f}.")


def main(folder: Path) -> int:
    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # end quietly when piped into head
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    with reporting(sys.argv[1:], interrupted="Interrupted."), collected() as notes:
        parser = Parser(description="Predict from raw files with the model in this folder.")
        parser.add_argument("inputs", nargs="*", metavar="INPUT", help="files or folders like those trained on")
        parser.add_argument("--precision", help="the file to use (default: the recommended one)")
        parser.add_argument("--sheet", help="the sheet of a workbook to read")
        parser.add_argument("--self-test", action="store_true", help="check the files against their expected outputs")
        parser.add_argument("--json", action="store_true", help="print one JSON object")
        arguments = parser.parse_args()
        if not arguments.inputs and not arguments.self_test:
            parser.error("give an INPUT, or --self-test")
        bundle = Bundle(folder, arguments.precision)
        if arguments.self_test:
            bundle.self_test()
            print("Self-test passed.", file=sys.stderr)
        try:
            predictions = [one for path in arguments.inputs for one in bundle.predict(path, arguments.sheet)]
        except ImportError as error:
            raise WorkError(f"{error}. Run: pip install -r {folder / 'requirements.txt'}") from error
        if arguments.json:
            print_json({"precision": bundle.precision, "predictions": predictions, "notes": notes})
        else:
            line = bundle.decoders[bundle.precision].line
            for start in range(0, len(predictions), BLOCK):  # unbuffered, each line would be a system call
                sys.stdout.write(
                    "".join(f"{one['input']}\t{line(one)}\n" for one in predictions[start : start + BLOCK])
                )
    return 0
