"""What a run's page shows, kept when the run ends so that the page need not read its results."""

from typing import Any

from runner.core import jsonio
from runner.core.run import Run
from runner.store.database import Database


def put(db: Database, run: Run, summary: dict[str, Any]) -> None:
    db.execute("INSERT OR REPLACE INTO synopses VALUES (?, ?)", (run.key, jsonio.dumps(summary)))


def get(db: Database, run: Run) -> dict[str, Any] | None:
    """None too for a run that has been resumed since."""
    row = db.execute("SELECT body FROM synopses WHERE run = ?", (run.key,)).fetchone()
    return jsonio.loads(row[0]) if row and run.decision else None
