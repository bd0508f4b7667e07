"""Each page's examples, in order, in a fresh folder after `evalrunner init`.

A block with `title="NAME"` is written to that file. Each line of an `sh` block must exit 0, or N if it ends with
`# exits N`. A `python` block is run. A `console` block needs a real service: only its flags are checked.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer
import yaml

from runner.cli import COMMANDS, application

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r'^```(\w*)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
SUITE = re.compile(r"suites/.*(?<!\.rubric)(?<!\.model)\.ya?ml")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


@each_page
def test_the_examples_work(page, tmp_path, cli, executable):
    if "\nevalrunner init" not in page.read_text():
        assert cli("init").returncode == 0
    if "examples/" in page.read_text():
        shutil.copytree(ROOT / "examples", tmp_path / "examples")
    path = os.pathsep.join([str(executable.parent), str(Path(sys.executable).parent), os.environ["PATH"]])

    def execute(command, status):
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True)
        assert done.returncode == status, f"{command[-1]}\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}"

    unchecked = []
    for language, title, text in FENCE.findall(page.read_text()):
        if title:
            (tmp_path / title).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / title).write_text(text)
            unchecked.append(title)
        elif language == "sh":
            validate(cli, unchecked)
            for line in lines(text):
                expected = re.search(r"# exits (\d+)", line)
                execute(["bash", "-o", "pipefail", "-c", line], int(expected[1]) if expected else 0)
        elif language == "python":
            execute([sys.executable, "-c", text], 0)
        elif language == "console":
            for line in lines(text):
                check_flags(line)
        elif language in ("yaml", "json"):
            (yaml.safe_load if language == "yaml" else json.loads)(text)
    validate(cli, unchecked)


@each_page
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCE.sub("", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_readme_leads_to_every_page_and_the_docs_name_every_command():
    readme, everything = PAGES[0].read_text(), "".join(page.read_text() for page in PAGES)
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()})" not in readme] == []
    assert [name for names in COMMANDS.values() for name in names if f"evalrunner {name}" not in everything] == []


def test_the_readme_shows_what_its_first_commands_print(cli):
    shown = next(text for language, _, text in FENCE.findall(PAGES[0].read_text()) if language == "text")
    cli("init")
    printed = cli("run", "-t", "demo-buggy", "--case", "last-month", "--format", "summary").stdout
    assert " ".join(shown.split()) in " ".join(printed.split())


def lines(text):
    return [line for line in text.replace("\\\n", " ").splitlines() if line.strip()]


def validate(cli, written):
    """The new suites, or else the config with the suites that `init` wrote."""
    suites = [name for name in written if SUITE.fullmatch(name)]
    if suites or "evals.yaml" in written:
        done = cli("validate", *dict.fromkeys(suites))
        assert done.returncode == 0, done.stdout + done.stderr
    written.clear()


def check_flags(line):
    if found := re.match(r"\$ (?:\w+=\S+ )*evalrunner (\w+)([^|>;&#]*)", line):
        command = typer.main.get_command(application([found[1]])).commands[found[1]]
        known = {"--help", *(flag for each in command.params for flag in (*each.opts, *each.secondary_opts))}
        assert {word.split("=")[0] for word in shlex.split(found[2]) if word.startswith("-")} <= known, line
    elif found := re.match(r"\$ (?:\w+=\S+ )*make (\w+)", line):
        assert f"\n{found[1]}:" in (ROOT / "Makefile").read_text(), line
