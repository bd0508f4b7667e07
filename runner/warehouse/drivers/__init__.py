"""What differs between databases: how each is opened, kept from writing and stopped, and what its errors mean."""

from pathlib import Path

from sqlalchemy import make_url

from runner.core.config import WarehouseConfig
from runner.warehouse.drivers.base import Driver
from runner.warehouse.drivers.cloud import BigQueryDriver, DatabricksDriver, SnowflakeDriver
from runner.warehouse.drivers.embedded import DuckDBDriver, SQLiteDriver
from runner.warehouse.drivers.mysql import MySQLDriver
from runner.warehouse.drivers.postgres import PostgresDriver

__all__ = ["Driver", "open_driver"]

_DRIVERS: dict[str, type[Driver]] = {
    "sqlite": SQLiteDriver,
    "duckdb": DuckDBDriver,
    "postgres": PostgresDriver,
    "postgresql": PostgresDriver,
    "mysql": MySQLDriver,
    "mariadb": MySQLDriver,
    "snowflake": SnowflakeDriver,
    "bigquery": BigQueryDriver,
    "databricks": DatabricksDriver,
}


def open_driver(config: WarehouseConfig, folder: Path) -> Driver:
    return _DRIVERS.get(make_url(config.url).get_backend_name(), Driver)(config, folder)
