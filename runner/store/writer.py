"""The one writer of a run's results. It commits them in batches, since one commit for each is far too slow."""

import sqlite3
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import aiosqlite
import anyio
from anyio import to_thread

from runner.core.offload import is_large, offload
from runner.core.outcome import Result
from runner.core.secrets import Secrets
from runner.store import rows
from runner.store.database import BUSY_TIMEOUT

INTERVAL = 0.02  # seconds between commits, and so about what kill -9 can lose
BATCH_ROWS = 500  # 17,000 parameters, within SQLite's limit for one statement
BATCH_BYTES = 4 * 2**20
_INSERT = f"INSERT OR REPLACE INTO results ({rows.COLUMNS}) VALUES "
_VALUES = f"({','.join('?' for _ in rows.COLUMNS.split(','))})"


class Writer:
    """Takes results for one run. A second result for the same attempt replaces the first."""

    def __init__(self, run_key: int, secrets: Secrets) -> None:
        self._run_key = run_key
        self._secrets = secrets
        self._batch: list[list[Any]] = []
        self._bytes = 0
        self._wanted = anyio.Event()
        self._committed = anyio.Event()
        self._closing = False
        self.failed = False

    async def put(self, result: Result) -> None:
        """Cancellation cannot lose it. Raise ValueError if it cannot be written as JSON."""
        if is_large(result.trace):
            with anyio.CancelScope(shield=True):
                row = await offload(rows.encode, self._run_key, result, self._secrets, True)
        else:
            row = rows.encode(self._run_key, result, self._secrets)
        self._batch.append(row)
        self._bytes += len(row[-1])
        self._wanted.set()

    async def make_room(self) -> None:
        """Call this after `put`, so that memory stays bounded while the database is slow."""
        if self._is_full():
            await self.flush()

    async def flush(self) -> None:
        """Wait until all that was put is committed."""
        if not self.failed:
            self._wanted.set()
            await self._committed.wait()

    def _is_full(self) -> bool:
        return len(self._batch) >= BATCH_ROWS or self._bytes >= BATCH_BYTES

    async def _work(self, connection: aiosqlite.Connection, on_failure: Callable[[sqlite3.Error], None]) -> None:
        with anyio.CancelScope(shield=True):
            while self._batch or not self._closing:
                await self._wanted.wait()
                if not (self._closing or self._is_full()):
                    await anyio.sleep(INTERVAL)
                batch, committed = self._batch, self._committed
                self._batch, self._bytes, self._wanted, self._committed = [], 0, anyio.Event(), anyio.Event()
                try:
                    await _insert(connection, batch)
                except sqlite3.Error as error:
                    self.failed = True
                    self._committed.set()
                    on_failure(error)
                    return
                finally:
                    committed.set()


async def _insert(connection: aiosqlite.Connection, batch: list[list[Any]]) -> None:
    if any(len(row[-1]) > rows.COMPRESS_ABOVE for row in batch):
        await to_thread.run_sync(rows.compress, batch)
    # One statement for many rows: executemany would queue for the interpreter lock once for each.
    for start in range(0, len(batch), BATCH_ROWS):
        part = batch[start : start + BATCH_ROWS]
        values = [value for row in part for value in row]
        await connection.execute_fetchall(_INSERT + ",".join([_VALUES] * len(part)), values)


@asynccontextmanager
async def open_writer(
    path: Path, run_key: int, secrets: Secrets, on_failure: Callable[[sqlite3.Error], None]
) -> AsyncIterator[Writer]:
    """All that was put is committed on the way out, however the block ends, unless `on_failure` was called."""
    writer = Writer(run_key, secrets)
    connection = await aiosqlite.connect(path, timeout=BUSY_TIMEOUT, isolation_level=None, cached_statements=0)
    try:
        await connection.execute_fetchall("PRAGMA synchronous = NORMAL")
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(writer._work, connection, on_failure)
            try:
                yield writer
            finally:
                writer._closing = True
                writer._wanted.set()
    finally:
        with anyio.CancelScope(shield=True):
            await connection.close()
