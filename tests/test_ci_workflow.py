"""The workflow that docs/ci.md offers, and the project's own."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

PAGE = Path(__file__).parents[1] / "docs/ci.md"
[WORKFLOW] = re.findall(r"```yaml\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
OWN_WORKFLOW = (PAGE.parents[1] / ".github/workflows/ci.yml").read_text(encoding="utf-8")


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint on PATH")
@pytest.mark.parametrize("workflow", [WORKFLOW, OWN_WORKFLOW], ids=["offered", "own"])
def test_it_passes_actionlint(workflow):
    done = subprocess.run(["actionlint", "-"], input=workflow, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_a_pull_request_fails_only_for_what_it_breaks(cli, tmp_path, executable):
    steps = yaml.safe_load(WORKFLOW)["jobs"]["evals"]["steps"]
    [script] = [step["run"] for step in steps if step.get("name") == "Run the evals"]
    path = os.pathsep.join([str(executable.parent), os.environ["PATH"]])

    def job(event, target):
        env = os.environ | {"PATH": path, "GITHUB_EVENT_NAME": event, "TARGET": target}
        return subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=env, capture_output=True).returncode

    def push(target):
        assert job("push", target) == 0
        shutil.copytree(tmp_path / "reports", tmp_path / "baseline", dirs_exist_ok=True)
        shutil.rmtree(tmp_path / "results")

    cli("init")
    push("demo-buggy")
    assert job("pull_request", "demo-buggy") == 0
    push("demo")
    assert job("pull_request", "demo-buggy") == 1
