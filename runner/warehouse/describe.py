"""Describes a warehouse to a model, for `{{schema}}` and `{{dialect}}`."""

import re

from sqlglot import exp

from runner.warehouse.statement import sqlglot_dialect
from runner.warehouse.table import Schema

_DIALECT_NAMES = {
    "sqlite": "SQLite",
    "duckdb": "DuckDB",
    "postgres": "PostgreSQL",
    "postgresql": "PostgreSQL",
    "mysql": "MySQL",
    "mariadb": "MariaDB",
    "mssql": "T-SQL",
    "bigquery": "BigQuery",
}


def describe(schema: Schema, dialect: str) -> dict[str, str]:
    """The schema is written as CREATE TABLE statements, which is the form that models are trained on."""

    def quoted(name: str) -> str:
        is_plain = re.fullmatch(r"[a-z_][a-z0-9_]*", name if dialect.startswith("postgres") else name.lower())
        return name if is_plain else exp.to_identifier(name, quoted=True).sql(sqlglot_dialect(dialect))

    def create(table: str, columns: dict[str, str]) -> str:
        listed = ", ".join(f"{quoted(name)} {kind}".rstrip() for name, kind in columns.items())
        return f"CREATE TABLE {'.'.join(map(quoted, table.split('.')))} ({listed});"

    tables = "\n".join(create(table, columns) for table, columns in schema.items())
    return {"schema": tables, "dialect": _DIALECT_NAMES.get(dialect, dialect.title())}
