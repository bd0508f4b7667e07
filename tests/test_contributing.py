"""Applies each worked example in CONTRIBUTING.md to a copy of the source, and runs it.

A code block whose first line is `# PATH` is a new file. A `diff` block adds lines to the file that it names.
"""

import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def apply_example(heading, folder):
    """Make the example's changes in `folder`, and return the paths that it touched."""
    section = (ROOT / "CONTRIBUTING.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    touched = []
    for language, name, body in re.findall(r"```(\w+)\n# (\S+)\n(.*?)```", section, re.DOTALL):
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(patched(path.read_text(), body) if language == "diff" else body)
        touched.append(name)
    return touched


def patched(text, diff):
    lines = diff.splitlines(keepends=True)
    before, after = ("".join(line[1:] for line in lines if line[0] != other) for other in "+-")
    assert text.count(before) == 1
    return text.replace(before, after)


@pytest.fixture
def clone(tmp_path):
    shutil.copytree(ROOT / "runner", tmp_path / "runner")
    return tmp_path


def python(folder, *arguments):
    """Run Python on the copy of the source in `folder`."""
    environment = {**os.environ, "PYTHONPATH": str(folder)}
    return subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True, timeout=120
    )


def test_add_a_check(clone):
    shutil.copytree(ROOT / "tests/support", clone / "tests/support")
    (clone / "tests/__init__.py").touch()
    *_, test = apply_example("Add a check", clone)
    done = python(clone, "-m", "pytest", "-q", test)
    assert "1 passed" in done.stdout, done.stdout + done.stderr


def test_a_check_field_without_its_module_never_passes(clone):
    _, module, _ = apply_example("Add a check", clone)
    (clone / module).unlink()
    done = run_table(clone, "question,maxWords\nSales?,5\n")
    assert done.returncode == 2
    assert "no check is registered for max_words" in done.stdout


def test_add_a_field_to_a_case(clone):
    assert apply_example("Add a field to a case", clone) == ["runner/core/suite.py"]
    done = run_table(clone, 'question,expectedAnswerContains,Owners\nSales?,Down,"finance, growth"\n')
    assert done.returncode == 1, done.stdout + done.stderr
    page = python(clone, "-m", "runner", "report", "latest", "--format", "html").stdout
    assert all(word in page for word in ("owners", "finance", "growth"))
    assert "finance, growth" not in page  # they were read as two names
    assert '"owners"' in python(clone, "-m", "runner", "schema", "suite").stdout


def run_table(folder, cases):
    """Run these CSV cases against an agent that always answers "Up"."""
    (folder / "agent.py").write_text("def ask(request):\n    return 'Up'\n")
    (folder / "evals.yaml").write_text("targets: {agent: {type: python, function: 'agent:ask'}}")
    (folder / "cases.csv").write_text(cases)
    (folder / "suite.yaml").write_text("{name: sales, cases: cases.csv}")
    return python(folder, "-m", "runner", "run", "suite.yaml")


def test_no_two_classes_share_a_name():
    sources = (path.read_text() for path in (ROOT / "runner").rglob("*.py"))
    names = Counter(name for source in sources for name in re.findall(r"^class (\w+)", source, re.MULTILINE))
    assert [name for name, times in names.items() if times > 1] == []
