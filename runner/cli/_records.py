"""What the commands on runs as records share."""

from contextlib import closing
from pathlib import Path

from runner.core import jsonio
from runner.core.errors import EvalError
from runner.core.run import Run
from runner.store import runs
from runner.store.database import connect


def print_json(value: object) -> None:
    print(jsonio.dumps(value, indent=True).decode())


def confirm(done: str, run: Run, format: str) -> None:
    if format == "json":
        print_json({"runId": run.id, done: True})
    else:
        print(f"{done.capitalize()} run {run.id}.")


def set_archived(name: str, path: Path, format: str, *, archived: bool) -> None:
    if name == runs.LATEST and not archived:
        raise EvalError("latest is never an archived run; give an id from `evalrunner runs --archived`")
    with closing(connect(path)) as db:
        run = runs.find(db, name)
        runs.set_archived(db, run, archived)
    confirm("archived" if archived else "unarchived", run, format)
