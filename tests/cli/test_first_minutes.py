"""`init`, and the shell's completion."""

import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

import runner
from tests.support.server import Response, Server

BLANK = (Path(runner.__file__).parent / "cli/blank/evals.yaml").read_text()
STYLES = dict(re.findall(r"^(?=  # ([\w-]+):\n)((?:  # .*\n)+)", BLANK, re.MULTILINE))
SQL = "SELECT count(id) FROM orders"


@pytest.fixture
def blank(cli, tmp_path):
    """Uncomments one target of a blank project, whose files and variables exist, and runs a command in it."""
    assert "evalrunner ask" in cli("init", "--blank").stdout
    with closing(sqlite3.connect(tmp_path / "shop.db")) as shop:
        shop.executescript("CREATE TABLE orders (id); INSERT INTO orders VALUES (1), (2)")
    (tmp_path / "agent.py").write_text(f"def ask(request): return {SQL!r}")
    (tmp_path / "answers.csv").write_text(f"case,sql\norder-count,{SQL}\n")
    (tmp_path / "my-agent").write_text(f"#!/bin/sh\necho '{SQL}'\n")
    (tmp_path / "my-agent").chmod(0o755)

    def run(style, command, url="http://127.0.0.1/ask"):
        uncommented = re.sub(r"^  # ", "  ", STYLES[style], flags=re.MULTILINE)
        (tmp_path / "evals.yaml").write_text(BLANK.replace(STYLES[style], uncommented))
        variables = {"WAREHOUSE_URL": "sqlite:///shop.db", "AGENT_URL": url, "OPENAI_API_KEY": "not-a-real-key"}
        return cli(command, "-t", style, env=os.environ | variables)

    return run


def test_a_blank_project_is_valid_and_has_no_demo(cli):
    assert cli("init", "--blank").returncode == 0
    assert cli("validate").returncode == 0
    assert "demo" not in BLANK
    assert len(STYLES) == BLANK.count("type:") > 5


@pytest.mark.parametrize("style", STYLES)
def test_each_commented_target_is_valid(blank, style):
    assert "0 errors, 0 warnings" in blank(style, "validate").stdout


@pytest.mark.parametrize("style", ["sql-api", "rows-api", "stream", "job", "function", "program", "saved"])
def test_a_commented_target_passes_with_an_agent_of_its_style(blank, style):
    table = json.dumps("| orders |\n|---|\n| 2 |")
    replies = {
        "sql-api": {"sql": SQL},
        "rows-api": {"rows": [{"orders": 2}]},
        "stream": Response(f"event: token\ndata: {table}\n\n", headers={"Content-Type": "text/event-stream"}),
        "job": {"id": 7, "state": "DONE", "result": {"sql": SQL}},
    }
    with Server(lambda request: replies[style]) as server:
        done = blank(style, "run", server.url)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_example_tracker_is_written_and_fits_its_schema(cli, tmp_path):
    assert cli("init", "--tracker").returncode == 0
    assert cli("screen", "tracker.yaml").returncode == 0
    validator = Draft202012Validator(json.loads(cli("schema", "tracker").stdout))
    tracker = json.loads(json.dumps(yaml.safe_load((tmp_path / "tracker.yaml").read_text()), default=str))
    validator.validate(tracker)
    validator.validate(tracker | {"models": ["a", {"name": "b", "scores": {"sql": {"value": 1}, "cost": None}}]})
    assert not validator.is_valid(tracker | {"shortList": 2})
    assert not validator.is_valid(tracker | {"models": [{"name": "a", "scores": {"sql": [1]}}]})


@pytest.mark.parametrize(
    ("line", "offered"),
    [("run", {"run", "runs"}), ("run --dry", {"--dry-run"}), ("validate --format ''", {"text", "json"})],
)
def test_bash_completes_commands_flags_and_choices(executable, tmp_path, line, offered):
    script = f"""evalrunner --install-completion >&2 && source ~/.bashrc
        COMP_WORDS=(evalrunner {line}); COMP_CWORD={len(line.split())}
        _evalrunner_completion evalrunner; echo "${{COMPREPLY[@]}}" """
    path = os.pathsep.join([str(executable.parent), os.environ["PATH"]])
    # A process of its own, since the shell is recognized among the command's parents.
    script = f'evalrunner() {{ "{sys.executable}" -m runner "$@"; }}\n{script}'
    done = subprocess.run(
        ["bash", "-c", script], env=os.environ | {"HOME": str(tmp_path), "PATH": path}, capture_output=True, text=True
    )
    assert set(done.stdout.split()) == offered, done.stderr


def test_zsh_and_fish_are_answered(cli):
    def ask(shell, line, **more):
        return cli(env=os.environ | {"_EVALRUNNER_COMPLETE": f"complete_{shell}", "_TYPER_COMPLETE_ARGS": line, **more})

    assert '"--blank"' in ask("zsh", "evalrunner init --b").stdout
    assert ask("fish", "evalrunner in", _TYPER_COMPLETE_FISH_ACTION="get-args").stdout == "init\n"
    assert ask("fish", "evalrunner in", _TYPER_COMPLETE_FISH_ACTION="is-args").returncode == 0
    assert ask("fish", "evalrunner run sui", _TYPER_COMPLETE_FISH_ACTION="is-args").returncode == 1
