"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import load_digits

from tests import support
from tests.support import PROJECT, command

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]


SMALLER = {  # what the manual names, and what stands in for it here
    "--data mnist": "--data digits",
    " --device ssh://pi@board": "",
    " --device ssh://pi@raspberrypi.local": "",
    "--label species --ignore year": "--label plan --ignore joined",
    " --scheduler tcp://127.0.0.1:8786": "",
    "python bundle-with-samples/": "python runs/digits/bundle-with-samples/",
    "python bundle/": "python runs/digits/bundle/",
    "export RUN --": "export runs/mlp --tolerance 100 --epochs 1 --",
}


def blocks(page, language):
    found = re.findall(r"^ *```(\w*)\n(.*?)```", (PROJECT / page).read_text(), re.DOTALL | re.MULTILINE)
    return [block for name, block in found if name == language]


def commands(page):
    """A page's calls of the product, with small data and short training."""
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        for named, stand_in in SMALLER.items():
            line = line.replace(named, stand_in)
        program, *words = shlex.split(line, comments=True) or [""]
        if program == "python" and "pytest" not in words:
            short = {"catalogue.train": ["--epochs", "3"], "benchmarks.compare": ["--epochs", "1", "--seeds", "1"]}
            extra = short.get(words[1] if words[0] == "-m" else "", [])
            yield words + extra[: 2 if "--seeds" in words else 4] * ("gauges.npz" not in words)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (path or page.name)
        assert target.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]


def test_the_python_examples_run(tmp_path):
    examples = [*blocks("docs/python.md", "python"), *blocks("docs/builders.md", "python")]
    (tmp_path / "examples.py").write_text("\n".join(examples))
    accuracy, *_ = command("examples", cwd=tmp_path).stdout.split()
    assert float(accuracy) > 0.9


@pytest.mark.parametrize(
    "pages",
    [
        "docs/training.md docs/export.md",
        *(
            pytest.param(pages, marks=pytest.mark.slow)
            for pages in ("README.md", "docs/training.md docs/compression.md")
            + ("docs/training.md docs/export.md docs/split.md",)
            + tuple(
                f"docs/{name}.md"
                for name in ("builders", "compare", "data", "devices", "firmware", "regression", "tutorials")
            )
        ),
    ],
)
def test_the_documented_commands_run(pages, tmp_path):
    support.write_photos(tmp_path / "my_photos", count=250)
    for name in ("digit.png", "photo.png"):
        (tmp_path / name).write_bytes((tmp_path / "my_photos/red/0.png").read_bytes())
    support.make_table().to_csv(tmp_path / "penguins.csv", index=False)
    support.make_table().rename(columns={"income": "price", "height": "rent"}).to_csv(
        tmp_path / "houses.csv", index=False
    )
    support.make_recordings().to_csv(tmp_path / "motion.csv", index=False)
    for take, rows in support.make_recordings().groupby("take"):
        subject, activity = take.split("-")
        readings = rows[["ax", "ay"]]
        exported = f"gestures-export/{'testing' if subject == 's0' else 'training'}/{activity}.{subject}.csv"
        timed = readings.assign(timestamp=20 * np.arange(len(rows)))
        for name, table in ((f"motion/{activity}/{subject}.csv", readings), (exported, timed)):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            table.to_csv(tmp_path / name, index=False)
    x, y = load_digits().images, load_digits().target
    np.savez(tmp_path / "grown.npz", x=np.concatenate([x, x[:200, ::-1]]), y=np.concatenate([y, y[:200]]))
    np.savez(tmp_path / "fresh.npz", x=x[:200, :, ::-1], y=y[:200])
    (tmp_path / "mine.py").write_text(blocks("docs/builders.md", "python")[0])
    subprocess.run([sys.executable, "-c", *blocks("docs/compression.md", "python")], cwd=tmp_path, check=True)
    calls = [call for page in pages.split() for call in commands(page)]
    assert calls
    for first, *rest in calls:
        if first == "-m":
            command(*rest, cwd=tmp_path)
        else:
            subprocess.run([sys.executable, first, *rest], cwd=tmp_path, check=True)


def test_imports_point_one_way():
    forbidden = {
        "catalogue": "export|benchmarks",
        "export": "benchmarks",
        "catalogue/runtime": "catalogue|tensorflow|keras",
    }
    for folder, names in forbidden.items():
        for path in (PROJECT / folder).rglob("*.py"):
            assert not re.search(rf"^\s*(from|import) ({names})\b", path.read_text(), re.MULTILINE), path
