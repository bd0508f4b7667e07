"""Record what a release stores: `python -m tests.release.record PATH_OF_ITS_EXECUTABLE FOLDER`.

Run it once for each release. The folder is then kept as it is, and `test_stored.py` tests today's code against it.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.judges import behavior, grade
from tests.support.providers import provider, reply
from tests.support.server import Server

PROJECT = Path(__file__).with_name("project")
TARGETS = ("demo", "function", "recorded", "service", "model")

# The commands whose JSON is kept, by the name of the file that keeps it.
READINGS = {
    "runs": "runs",
    "archived-runs": "runs --archived",
    "report": "report complete",
    "interrupted-report": "report interrupted",
    "load-report": "report load",
    "result": "show complete last-quarter --target buggy",
    "verdicts": "label complete",
    "rounds": "screen --rounds",
}


def service(request):
    """An HTTP agent, a model and a judge on one server."""
    if request.path == "/ask":
        return {"answer": "Orders rose.", "rows": [{"tickets": 31}], "steps": []}
    is_judge = request.path.endswith("/messages")
    return provider(grade(0, behavior(1, False, None, None)) if is_judge else reply("Orders rose."))(request)


def record(executable, folder, destination):
    with Server(service) as server:

        def cli(line, status=0, **variables):
            env = os.environ | {"SERVICE_URL": server.url, **variables}
            done = subprocess.run([executable, *line.split()], cwd=folder, env=env, capture_output=True, text=True)
            assert done.returncode == status, f"{line}\n{done.stdout}{done.stderr}"
            return done.stdout

        cli("run --label old --no-judge --case off-topic")
        cli("archive old")
        cli("run --label complete -t demo -t buggy -t function --repeats 2 --no-judge", 1)
        cli("label complete last-quarter fail --target buggy --repeat 1 --note Off-by-one")
        cli("screen tracker.yaml --against complete")
        cli("export complete --out export.jsonl")
        cli("run --label judged -t service", 1)
        cli("load --label load --rate 10,20 --duration 0.5s --arrivals constant --no-judge")
        cli(f"run --label interrupted -t {' -t '.join(TARGETS)}", 130, INTERRUPT_AT="off-topic")

        destination.mkdir()
        for name, line in READINGS.items():
            (destination / f"{name}.json").write_text(cli(f"{line} --format json"), encoding="utf-8")
        cli(f"export judged --out {destination}/judged-export.json")
        (destination / "service.json").write_text(json.dumps({"url": server.url}) + "\n")
    shutil.copy(folder / "export.jsonl", destination)
    with closing(sqlite3.connect(folder / "results/evals.db")) as db:
        db.execute("VACUUM")
    shutil.copy(folder / "results/evals.db", destination)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record(sys.argv[1], shutil.copytree(PROJECT, Path(scratch, "project")), Path(sys.argv[2]).resolve())
