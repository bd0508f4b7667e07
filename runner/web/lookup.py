"""Finds the stored runs that a request names. Unlike on the command line, a name is never read as a file."""

from collections.abc import Sequence

from starlette.convertors import StringConvertor, register_url_convertor

from runner.compare import sides
from runner.compare.sides import Side
from runner.core.errors import EvalError
from runner.core.run import Run
from runner.core.text import clip
from runner.store import runs
from runner.store.database import Database
from runner.web.errors import HTTPError

MOST_CANDIDATES = 50


class _RunName(StringConvertor):
    """`{run:run}` in a route. A label may hold slashes, so the name goes on until a word that a route adds to it."""

    regex = "[^/]+(?:/(?!(?:cases|results|cancel|explain)(?:/|$))[^/]+)*"


register_url_convertor("run", _RunName())


def run(db: Database, name: str) -> Run:
    try:
        return runs.find(db, name)
    except EvalError:
        raise HTTPError(404, f'there is no run "{clip(name)}"') from None


def pairs(db: Database, base: str, candidates: Sequence[str]) -> list[tuple[Side, Side]]:
    """As `sides.pairs`, of stored runs alone."""
    if len(candidates) > MOST_CANDIDATES:
        raise HTTPError(400, f"a comparison has {MOST_CANDIDATES} candidates at most")

    def by_id(ref: str) -> str:
        name, _, target = ref.partition(":")
        return f"{run(db, name).id}:{target}".removesuffix(":")

    pinned = [by_id(ref) for ref in (base, *candidates)]
    if any(sides.is_file(sides.split(ref)[0]) for ref in pinned):
        raise HTTPError(400, "only stored runs can be compared here, and no file")
    return sides.pairs(db, pinned[0], pinned[1:])
