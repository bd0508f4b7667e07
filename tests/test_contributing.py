"""Applies each worked example in CONTRIBUTING.md to a copy of the source, and runs it.

In an example, a code block whose first line is `# PATH` is a new file. A `diff` block adds lines to the file that it names.
"""

import os
import re
import shutil
import subprocess
import sys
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
