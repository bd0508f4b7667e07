"""Read-only SQL, for reference queries and the analyst. SQLAlchemy and sqlglot load with the first query."""

from runner.warehouse.table import ClockRead, SqlError, Table
from runner.warehouse.warehouse import Warehouse, Warehouses

__all__ = ["ClockRead", "SqlError", "Table", "Warehouse", "Warehouses"]
