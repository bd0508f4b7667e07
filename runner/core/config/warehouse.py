"""Settings of a database that reference SQL and the analyst read."""

from pydantic import PositiveInt

from runner.core.spec import Seconds, Spec

DEMO_URL = "demo"  # the generated retail warehouse
FRESH_SECONDS = 300


class WarehouseConfig(Spec):
    url: str
    timeout: Seconds = 60
    max_rows: PositiveInt = 100_000
    concurrency: PositiveInt = 4
    fresh_for: Seconds = FRESH_SECONDS  # how long one result of a reference serves
    readable_folders: tuple[str, ...] = ()  # where DuckDB may read files, as views over Parquet must
