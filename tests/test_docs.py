"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys

import pytest

from tests.support import PROJECT, command

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (PROJECT / "docs" / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (path or page.name)
        assert target.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]


def test_the_python_examples_run(tmp_path):
    (tmp_path / "examples.py").write_text("\n".join(blocks("python.md", "python")))
    accuracy, *_ = command("examples", cwd=tmp_path).stdout.split()
    assert float(accuracy) > 0.9


@pytest.mark.slow
def test_the_commands_on_built_in_data_run(tmp_path):
    (tmp_path / "mine.py").write_text(blocks("python.md", "python")[1])
    scripts = "".join(block for page in ("training.md", "export.md", "python.md") for block in blocks(page, "sh"))
    assert len(scripts.splitlines()) == 5
    for line in scripts.splitlines():
        _, first, *rest = shlex.split(line)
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
