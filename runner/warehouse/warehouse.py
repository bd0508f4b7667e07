"""The async side of a warehouse. Each query waits for a free slot, then runs in a thread with a timeout."""

from collections.abc import Callable, Mapping
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

import anyio
from anyio import to_thread

from runner.core.config import WarehouseConfig
from runner.core.errors import Fault
from runner.core.text import suggest
from runner.warehouse.table import ClockRead, Schema, SqlError, Table
from runner.warehouse.threads import DaemonThreads

if TYPE_CHECKING:
    from runner.warehouse.constraints import Constraints
    from runner.warehouse.database import QuerySession, WarehouseEngine

T = TypeVar("T")
STOP_SECONDS = 5  # for the database to acknowledge an interruption
READ_ONLY_DIALECTS = ("sqlite", "duckdb", "postgres", "postgresql", "mysql", "mariadb")  # they refuse writes themselves


def dialect_of(url: str) -> str:
    return url.partition(":")[0].partition("+")[0].lower()


class Warehouse:
    def __init__(self, name: str, config: WarehouseConfig, folder: Path) -> None:
        self.name = name
        self.config = config
        self.dialect = dialect_of(config.url)
        self._folder = folder
        self._slots = anyio.Semaphore(config.concurrency, fast_acquire=True)
        self._threads = DaemonThreads()
        self._opening = anyio.Lock()
        self._database: WarehouseEngine | None = None
        self._schema: Schema | None = None
        self._constraints: Constraints | None = None
        self._describing = anyio.Lock()
        self._description: dict[str, str] | None = None
        self._reading_definitions = anyio.Lock()
        self._definitions: dict[str, list[str]] | None = None

    async def query(self, sql: str, as_of: datetime | None = None, max_rows: int | None = None) -> Table:
        """Run one query. Raise `SqlError` if the SQL is to blame, and `Fault` if the warehouse is."""
        cap = min(max_rows or self.config.max_rows, self.config.max_rows)
        return await self._run(lambda session: session.query(sql, as_of, cap))

    async def clock_reads(self, sql: str) -> tuple[ClockRead, ...]:
        """Where a query reads the clock, itself or through a view or a stored function. It raises as `query` does."""
        async with self._reading_definitions:
            if self._definitions is None:
                self._definitions = await self._run(lambda session: session.definitions())
        return await to_thread.run_sync(_clock_reads, sql, self.dialect, self._definitions)

    async def schema(self) -> Schema:
        if self._schema is None:
            self._schema = await self._run(lambda session: session.schema())
        return self._schema

    async def constraints(self) -> "Constraints":
        if self._constraints is None:
            self._constraints = await self._run(lambda session: session.constraints())
        return self._constraints

    async def description(self) -> dict[str, str]:
        """The values of `{{schema}}` and `{{dialect}}`."""
        async with self._describing:
            if self._description is None:
                self._description = await to_thread.run_sync(_describe, await self.schema(), self.dialect)
            return self._description

    async def ping(self) -> None:
        """Raise `Fault` unless the warehouse can run a trivial query."""
        await self.query("SELECT 1")

    async def aclose(self) -> None:
        if self._database:
            await self._clean_up(self._database.close)
        self._threads.close()

    async def _run(self, work: Callable[["QuerySession"], T]) -> T:
        if self._database is None:
            async with self._opening:
                self._database = self._database or await self._threads.run(self._open)
        session = self._database.session()
        async with self._slots:
            with anyio.move_on_after(self.config.timeout):
                try:
                    return await self._threads.run(lambda: work(session))
                except anyio.get_cancelled_exc_class():
                    await self._clean_up(session.interrupt)
                    raise
        if not session.connected:
            raise Fault(f'warehouse "{self.name}" gave no connection in {self.config.timeout:g} s', "connection")
        raise SqlError(f"the query was stopped at the warehouse's timeout of {self.config.timeout:g} s", "timeout")

    async def _clean_up(self, action: Callable[[], None]) -> None:
        with anyio.move_on_after(STOP_SECONDS, shield=True):
            await self._threads.run(action)

    def _open(self) -> "WarehouseEngine":
        from runner.warehouse.database import WarehouseEngine

        return WarehouseEngine(self.name, self.config, self._folder)


class Warehouses:
    """A config's warehouses by name. None is connected to until it is queried."""

    def __init__(self, configs: Mapping[str, WarehouseConfig], folder: Path) -> None:
        self._by_name = {name: Warehouse(name, config, folder) for name, config in configs.items()}

    def __getitem__(self, name: str | None) -> Warehouse:
        """With no name, the only one."""
        if name is None and len(self._by_name) == 1:
            return next(iter(self._by_name.values()))
        if name is None:
            raise Fault("say which of the config's `warehouses` to use, with `warehouse`", "request")
        if name not in self._by_name:
            raise Fault(f'the config has no warehouse "{name}"{suggest(name, self._by_name)}', "request")
        return self._by_name[name]

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for warehouse in self._by_name.values():
            await warehouse.aclose()


def _describe(schema: Schema, dialect: str) -> dict[str, str]:
    from runner.warehouse.describe import describe

    return describe(schema, dialect)


def _clock_reads(sql: str, dialect: str, definitions: Mapping[str, list[str]]) -> tuple[ClockRead, ...]:
    from runner.warehouse.clock import clock_reads

    return clock_reads(sql, "postgresql" if dialect == "postgres" else dialect, definitions)
