"""The database from async code."""

from collections.abc import Callable
from functools import partial
from typing import Concatenate, ParamSpec, TypeVar

from anyio import CapacityLimiter, to_thread

from runner.store.database import Database

P = ParamSpec("P")
T = TypeVar("T")


class Store:
    """Calls the store's functions in a thread, one at a time."""

    def __init__(self, db: Database) -> None:
        self.path = db.path
        self._db = db
        self._turn = CapacityLimiter(1)

    async def call(self, function: Callable[Concatenate[Database, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await to_thread.run_sync(partial(function, self._db, *args, **kwargs), limiter=self._turn)
