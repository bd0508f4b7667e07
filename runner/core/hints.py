"""The commands that messages and reports suggest, and the default paths that those can leave out."""

import shlex
from pathlib import Path

from runner.core.text import one_line

CONFIG = Path("evals.yaml")
RESULTS = Path("results")
DB = RESULTS / "evals.db"


def command(*words: str, db: Path = DB, config: Path = CONFIG) -> str:
    """A command that works when it is pasted into a shell in the current folder."""
    return one_line(shlex.join(["evalrunner", *words, *_flag("--db", db, DB), *_flag("-c", config, CONFIG)]))


def _flag(name: str, path: Path, default: Path) -> tuple[str, ...]:
    whole, here = path.resolve(), Path().resolve()
    if whole == default.resolve():
        return ()
    return name, str(whole.relative_to(here) if whole.is_relative_to(here) else whole)
