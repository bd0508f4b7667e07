"""evalrunner delete"""

from contextlib import closing
from typing import Annotated

from typer import Option

from runner.cli import options as shared
from runner.cli._records import confirm
from runner.core.errors import EvalError
from runner.core.text import count
from runner.store import runs
from runner.store.database import connect


def command(
    run: shared.RunName,
    yes: Annotated[bool, Option("--yes", help="Really delete it.")] = False,
    db: shared.DbPath = shared.DB,
    format: shared.Format = "text",
) -> None:
    """Delete a run with its results, traces and verdicts, for good. `archive` can be undone."""
    with closing(connect(db)) as database:
        found = runs.find(database, run)
        if not yes:
            raise EvalError(f"this would delete run {found.id}, of {count(found.case_count, 'case')}; add --yes")
        runs.delete(database, found)
    confirm("deleted", found, format)
