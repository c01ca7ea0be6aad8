"""The `edge-catalogue` script: the same commands under one name."""

import importlib
import importlib.metadata
import sys

from catalogue import cli
from catalogue.runtime.command import reporting
from catalogue.runtime.errors import InputError, suggest

COMMANDS = {
    "list": "catalogue.__main__",
    "train": "catalogue.train",
    "export": "export.__main__",
    "benchmark": "benchmarks.__main__",
    "compare": "benchmarks.compare.__main__",
    "report": "benchmarks.report.__main__",
}


def main() -> None:
    name, *arguments = sys.argv[1:] or ["--help"]
    name = {"benchmarks": "benchmark"}.get(name, name)
    if name in COMMANDS:
        cli.run(importlib.import_module(COMMANDS[name]).command, f"edge-catalogue {name}", arguments)
    if name == "--version":
        print(importlib.metadata.version("edge-catalogue"))
    elif name in ("--help", "-h"):
        print("Usage: edge-catalogue COMMAND [--help]\n")
        for name, module in COMMANDS.items():
            print(f"  {name:<10} {importlib.import_module(module).command.__doc__.splitlines()[0]}")
    else:
        with reporting(arguments):
            raise InputError(f"There is no command {name!r}. {suggest(name, COMMANDS)}")
