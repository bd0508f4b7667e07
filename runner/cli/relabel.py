"""evalrunner relabel"""

from contextlib import closing
from typing import Annotated

from typer import Option

from runner.cli import options as shared
from runner.cli._records import print_json
from runner.core.errors import EvalError
from runner.store import runs
from runner.store.database import connect


def command(
    run: shared.RunName,
    add: Annotated[list[str] | None, Option(metavar="LABEL", help="Add this label. Repeatable.")] = None,
    remove: Annotated[list[str] | None, Option(metavar="LABEL", help="Remove this label. Repeatable.")] = None,
    db: shared.DbPath = shared.DB,
    format: shared.Format = "text",
) -> None:
    """Add labels to a run, or remove them. A label stands for the newest run that has it."""
    with closing(connect(db)) as database:
        found = runs.find(database, run)
        if absent := [label for label in remove or () if label not in found.labels]:
            raise EvalError(f'run {found.id} has no label "{absent[0]}"')
        runs.set_labels(database, found, [each for each in (*found.labels, *(add or ())) if each not in (remove or ())])
        labels = runs.find(database, found.id).labels
    if format == "json":
        print_json({"runId": found.id, "labels": labels})
    else:
        print(f"Run {found.id} has {'the labels ' + ', '.join(labels) if labels else 'no label'}.")
