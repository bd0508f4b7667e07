"""The only way in which a diagnosis reaches a warehouse: a bounded number of queries, none of them run twice."""

import math
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass
from datetime import datetime
from weakref import WeakValueDictionary

import anyio

from runner.warehouse import SqlError, Table, Warehouse

MOST_CELLS = 2_000_000  # kept over all cached results
# A changed query may be far slower than the ones that it came from, as when a join loses its condition.
SLOWDOWN = 10
LEAST_SECONDS = 5
MOST_TIMEOUTS = 3  # for one failure


@dataclass(frozen=True, slots=True)
class QueryLimits:
    each: int = 100  # for one failure
    total: int = 10_000  # for one command


class OutOfQueries(Exception):
    """A limit on queries was reached. The message names it."""


@dataclass(frozen=True, slots=True)
class _Answer:
    result: Table | SqlError
    seconds: float

    @property
    def cells(self) -> int:
        return 100 + (len(self.result.rows) * len(self.result.columns) if isinstance(self.result, Table) else 0)

    def serves(self, max_rows: int) -> bool:
        return isinstance(self.result, SqlError) or not self.result.truncated or len(self.result.rows) >= max_rows


class QueryCache:
    """Shared by all the work of one command. It counts the queries that reach a warehouse."""

    def __init__(self, limits: QueryLimits) -> None:
        self.limits = limits
        self.sent = 0
        self._answers: OrderedDict[Hashable, _Answer] = OrderedDict()
        self._cells = 0
        self._running: WeakValueDictionary[Hashable, anyio.Lock] = WeakValueDictionary()
        self._slots: dict[str, anyio.Semaphore] = {}

    def bounded(self, warehouse: Warehouse) -> "BoundedWarehouse":
        """The warehouse, with a new allowance of `limits.each` queries."""
        return BoundedWarehouse(warehouse, self)

    async def answer(
        self, warehouse: Warehouse, sql: str, as_of: datetime | None, max_rows: int, seconds: float
    ) -> _Answer:
        key = (warehouse.name, sql, str(as_of))
        async with self._running.setdefault(key, anyio.Lock()):
            if key not in self._answers or not self._answers[key].serves(max_rows):
                if self.sent >= self.limits.total:
                    raise OutOfQueries(f"the limit of {self.limits.total:,} queries in all (--max-queries)")
                self.sent += 1
                self._keep(key, await self._run(warehouse, sql, as_of, max_rows, seconds))
            self._answers.move_to_end(key)
            return self._answers[key]

    async def _run(
        self, warehouse: Warehouse, sql: str, as_of: datetime | None, max_rows: int, seconds: float
    ) -> _Answer:
        # The warehouse has slots too, but waiting for one there would count against `seconds`.
        async with self._slots.setdefault(warehouse.name, anyio.Semaphore(warehouse.config.concurrency)):
            started = anyio.current_time()
            result: Table | SqlError = SqlError(f"the query was stopped after {seconds:.0f} s", "timeout")
            with anyio.move_on_after(seconds):
                try:
                    result = await warehouse.query(sql, as_of, max_rows)
                except SqlError as error:
                    result = SqlError(str(error), error.kind)  # without the frames, which would stay in the cache
            return _Answer(result, anyio.current_time() - started)

    def _keep(self, key: Hashable, answer: _Answer) -> None:
        if key in self._answers:
            self._cells -= self._answers.pop(key).cells
        while self._answers and self._cells + answer.cells > MOST_CELLS:
            self._cells -= self._answers.popitem(last=False)[1].cells
        self._answers[key] = answer
        self._cells += answer.cells


class BoundedWarehouse:
    """A warehouse as the work on one failure sees it."""

    def __init__(self, warehouse: Warehouse, cache: QueryCache) -> None:
        self.warehouse = warehouse
        self.dialect = warehouse.dialect
        self._cache = cache
        self._asked: set[str] = set()  # cached ones count too, so that no explanation depends on which came first
        self._slowest = 0.0
        self._timeouts: set[str] = set()

    @property
    def queries_left(self) -> int:
        return self._cache.limits.each - len(self._asked)

    async def query(self, sql: str, as_of: datetime | None = None, max_rows: int | None = None) -> Table:
        """As `Warehouse.query`, for SQL that a person or an agent wrote. It may also raise `OutOfQueries`."""
        answer = await self._answer(sql, as_of, max_rows, math.inf)
        if isinstance(answer.result, SqlError):
            raise SqlError(str(answer.result), answer.result.kind)
        self._slowest = max(self._slowest, answer.seconds)
        return answer.result

    async def try_query(self, sql: str, as_of: datetime | None, max_rows: int | None = None) -> Table | None:
        """For SQL that we made up. None if the database rejects it, or it is far slower than any run by `query`."""
        if len(self._timeouts) >= MOST_TIMEOUTS:
            raise OutOfQueries(f"the limit of {MOST_TIMEOUTS} queries that take too long")
        answer = await self._answer(sql, as_of, max_rows, max(LEAST_SECONDS, SLOWDOWN * self._slowest))
        if isinstance(answer.result, SqlError) and answer.result.kind == "timeout":
            self._timeouts.add(sql)
        return answer.result if isinstance(answer.result, Table) else None

    async def _answer(self, sql: str, as_of: datetime | None, max_rows: int | None, seconds: float) -> _Answer:
        if sql not in self._asked and self.queries_left <= 0:
            raise OutOfQueries(f"the limit of {self._cache.limits.each:,} queries for one case (--max-queries-each)")
        self._asked.add(sql)
        most = self.warehouse.config.max_rows
        return await self._cache.answer(self.warehouse, sql, as_of, min(max_rows or most, most), seconds)
