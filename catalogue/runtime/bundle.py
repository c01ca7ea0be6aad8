"""An exported bundle, and its `predict.py` command."""

from __future__ import annotations

import importlib
import signal
import sys
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from .errors import InputError, WorkError, suggest
from .model import Model
from .notes import collected
from .outcome import Parser, print_json, reporting
from .records import stored, verified
from .samples import Encoder, Samples

FORMAT = 2
INPUT_FORMATS = ("images", "tables", "series", "recordings", "nodes", "graphs")
REMEDY = "Copy the bundle again."
SELF_TEST_TOLERANCE = 0.05  # integer kernels round differently from one processor to the next


def load_raw(encoder: Encoder, path: Path, sheet: str | None = None) -> tuple[Samples, list[str]]:
    """The encoded samples in a raw file or folder, and a name for each."""
    if encoder["format"] not in INPUT_FORMATS:
        raise InputError(f"Unknown input format {encoder['format']!r}. Export the bundle again.")
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    return importlib.import_module(f".{encoder['format']}", __package__).load(encoder, path, sheet)


class Bundle:
    """`Bundle(folder).classify("photo.jpg")` gives a label and a probability for each sample."""

    def __init__(self, folder: Path | str, precision: str | None = None) -> None:
        self.folder = Path(folder)
        with stored(self.folder / "bundle.json", FORMAT, REMEDY) as self.manifest:
            self.checksums = {one["precision"]: one["sha256"] for one in self.manifest["artifacts"]}
            self.files = {one["precision"]: self.folder / one["file"] for one in self.manifest["artifacts"]}
            self.precision = precision or self.manifest["recommended"]
        if self.precision not in self.files:
            raise InputError(f"This bundle has no {self.precision} file. {suggest(self.precision, self.files)}")

    def whole_file(self, precision: str) -> Path:
        """Damaged weights would still run, and give wrong answers."""
        return verified(self.files[precision], self.checksums[precision], REMEDY)

    @cached_property
    def model(self) -> Model:
        return Model(self.whole_file(self.precision))

    def classify(self, path: Path | str, sheet: str | None = None) -> list[dict[str, Any]]:
        samples, names = load_raw(self.manifest["encoder"], Path(path), sheet)
        probabilities = self.model.predict_on_all_cores(samples)
        classes = self.manifest["classes"]
        return [
            {"input": name, "label": classes[index], "probability": probability}
            for name, index, probability in zip(names, probabilities.argmax(1).tolist(), probabilities.max(1).tolist())
        ]

    def self_test(self) -> None:
        """Check that every file gives, on this machine, the outputs that it gave when exported."""
        samples = Samples.load(self.folder / "self_test.npz")
        for artifact in self.manifest["artifacts"]:
            path = self.whole_file(artifact["precision"])
            difference = np.abs(Model(path).predict(samples) - artifact["self_test"]).max()
            if not difference <= SELF_TEST_TOLERANCE:
                raise WorkError(f"Self-test failed: a probability from {path} is off by {difference:.3f}.")


def main(folder: Path) -> int:
    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # end quietly when piped into head
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    with reporting(sys.argv[1:], interrupted="Interrupted."), collected() as notes:
        parser = Parser(description="Classify raw files with the model in this folder.")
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
            predictions = [one for path in arguments.inputs for one in bundle.classify(path, arguments.sheet)]
        except ImportError as error:
            raise WorkError(f"{error}. Run: pip install -r {folder / 'requirements.txt'}") from error
        if arguments.json:
            print_json({"precision": bundle.precision, "predictions": predictions, "notes": notes})
        else:
            for one in predictions:
                print(f"{one['input']}\t{one['label']}\t{one['probability']:.3f}")
    return 0
