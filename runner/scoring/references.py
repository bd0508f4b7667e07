"""Live ground truth. One result serves every target and repeat while it is fresh."""

import math
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial

import anyio

from runner.core import jsonio
from runner.core.config import FRESH_SECONDS
from runner.core.errors import Fault
from runner.core.reply import QueryRunner
from runner.core.suite import Case, Cube, Row
from runner.scoring.rows.ties import Ties, find_ties
from runner.warehouse import SqlError, Warehouse, Warehouses

RETRY_SECONDS = 2  # how long a failure serves, unless the SQL itself is to blame
MOST_SOURCES = 512
MOST_ROWS = 200_000  # kept over all sources


@dataclass(frozen=True, slots=True)
class Reference:
    """Expected rows, or the fault that left none. With neither, this target cannot run the reference."""

    rows: list[Row] | None = None
    fault: Fault | None = None
    source: "ReferenceSource | None" = field(
        default=None, repr=False
    )  # None for stored rows, which are never run again
    alternatives: tuple["Reference", ...] = ()  # one for each query, where the case has several

    @classmethod
    def any_of(cls, references: Sequence["Reference"]) -> "Reference":
        """A case's references as one, which stands for the first that ran. It has a fault only if none did."""
        if len(references) == 1:
            return references[0]
        first = next((each for each in references if each.rows is not None), references[0])
        return cls(first.rows, first.fault, first.source, alternatives=tuple(references))


class ReferenceSource:
    """One reference query and its latest result. Those who want it at the same time share one run."""

    def __init__(
        self,
        fetch: Callable[[], Awaitable[list[Row]]],
        fresh_for: float,
        find_ties: Callable[[list[Row]], Awaitable[Ties | None]] | None = None,
    ) -> None:
        self.latest = Reference()
        self._fetch = fetch
        self._fresh_for = fresh_for
        self._find_ties = find_ties
        self._ties: list[Ties | None] = []  # empty until they are looked for
        self._started = self._expires = -math.inf
        self._lock = anyio.Lock(fast_acquire=True)

    async def fresh(self) -> Reference:
        if anyio.current_time() < self._expires:  # without the lock, which a second look at a wrong answer may hold
            return self.latest
        async with self._lock:
            return self.latest if anyio.current_time() < self._expires else await self._run()

    async def again(self) -> Reference:
        """The result of a run that starts no earlier than now."""
        now = anyio.current_time()
        async with self._lock:
            return self.latest if self._started > now else await self._run()

    async def ties(self) -> Ties | None:
        async with self._lock:
            if self._find_ties and not self._ties:
                self._ties.append(await self._find_ties(self.latest.rows or []))
            return self._ties[0] if self._ties else None

    async def _run(self) -> Reference:
        started, lasts = anyio.current_time(), self._fresh_for
        try:
            result = Reference(await self._fetch(), source=self)
        except Fault as fault:
            result = Reference(fault=fault)
            lasts = lasts if isinstance(fault, SqlError) else min(lasts, RETRY_SECONDS)
        if result.rows != self.latest.rows or anyio.current_time() >= self._expires:
            self._ties.clear()
        self.latest, self._started, self._expires = result, started, anyio.current_time() + lasts
        return result


class ReferenceCache:
    def __init__(self, warehouses: Warehouses) -> None:
        self._warehouses = warehouses
        self._sources: OrderedDict[Hashable, ReferenceSource] = OrderedDict()
        self._row_counts: dict[Hashable, int] = {}

    async def get(self, case: Case, cube: Cube | None, runner: QueryRunner | None) -> Reference:
        return Reference.any_of([await self._get(each, cube, runner) for each in case.per_reference()])

    async def _get(self, case: Case, cube: Cube | None, runner: QueryRunner | None) -> Reference:
        if case.reference_query and runner is None:
            return Reference()
        key = (id(runner), jsonio.dumps(case.reference_query), cube) if case.reference_query else _sql_key(case)
        if key not in self._sources:
            self._make_room()
            self._sources[key] = self._source(case, cube, runner)
        self._sources.move_to_end(key)
        reference = await self._sources[key].fresh()
        if key in self._sources:
            self._row_counts[key] = len(reference.rows or ())
        return reference

    def _source(self, case: Case, cube: Cube | None, runner: QueryRunner | None) -> ReferenceSource:
        if case.reference_query and runner:
            return ReferenceSource(partial(runner.run_query, case.reference_query, cube), FRESH_SECONDS)
        warehouse = self._warehouses[case.warehouse]
        return ReferenceSource(
            partial(_whole, warehouse, case), warehouse.config.fresh_for, partial(find_ties, warehouse, case)
        )

    def _make_room(self) -> None:
        rows = sum(self._row_counts.values())
        while len(self._sources) >= MOST_SOURCES or rows > MOST_ROWS:
            rows -= self._row_counts.pop(self._sources.popitem(last=False)[0], 0)


def _sql_key(case: Case) -> Hashable:
    return case.warehouse, case.reference_sql, str(case.as_of)


async def _whole(warehouse: Warehouse, case: Case) -> list[Row]:
    table = await warehouse.query(case.references[0], case.as_of)
    if table.truncated:
        raise SqlError(f"it gives more than the warehouse's maxRows of {warehouse.config.max_rows:,}", "request")
    return table.rows
