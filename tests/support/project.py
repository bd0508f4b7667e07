"""A user's folder, with a config and a suite whose case N passes when the answer holds "item N."."""

import json
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager

from tests.support.server import Response


def write_config(folder, targets, name="evals.yaml", **top):
    """A target is its settings, or a server, or a pair of the two."""

    def settings(target):
        server, extra = target if isinstance(target, tuple) else (target, {})
        return server if isinstance(server, dict) else {"type": "http", "url": server.url, **extra}

    config = {"targets": {name: settings(target) for name, target in targets.items()}, **top}
    (folder / name).write_text(json.dumps(config, indent=1))


def case(n, **fields):
    return {"name": f"case-{n}", "question": f"item {n}.", "expectedAnswerContains": [f"item {n}."], **fields}


def write_suite(folder, cases, name="s", **fields):
    cases = [case(n) for n in range(cases)] if isinstance(cases, int) else cases
    (folder / "suites").mkdir(exist_ok=True)
    (folder / "suites" / f"{name}.yaml").write_text(json.dumps({"name": name, **fields, "cases": cases}, indent=1))


def echo(request, **fields):
    return {"answer": request.json["question"], **fields}


def slow_echo(delay):
    return lambda request: Response(echo(request), delay=delay)


def number(request):
    return int(request.json["case"].removeprefix("case-"))


def asked(server):
    return Counter(request.json["case"] for request in server.requests)


def report(cli, run="latest", *flags):
    return json.loads(cli("report", run, "--format", "json", *flags).stdout)


def verdicts(report):
    return [
        (suite["suiteName"], suite["target"], outcome["caseName"], outcome["repeat"], outcome["status"])
        for suite in report["suites"]
        for outcome in suite["outcomes"]
    ]


@contextmanager
def started(folder, *arguments, **options):
    """The real command, in the background."""
    command = [sys.executable, "-m", "runner", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=folder, **(pipes | options)) as process:
        try:
            yield process
        finally:
            process.kill()


def finish(process):
    process.communicate(timeout=120)
    return process.returncode


def until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def stored_count(db):
    return db.execute("SELECT count(*) FROM results").fetchone()[0]
