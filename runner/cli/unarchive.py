"""evalrunner unarchive"""

from runner.cli import options as shared
from runner.cli._records import set_archived


def command(run: shared.RunName, db: shared.DbPath = shared.DB, format: shared.Format = "text") -> None:
    """Bring back an archived run, by its id."""
    set_archived(run, db, format, archived=False)
