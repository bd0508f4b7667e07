"""What a database promises about its tables: keys, foreign keys, NOT NULL and CHECK."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

# Each query gives a row for each column of a constraint: table, kind, the constraint's id, column, and two details.
# Those are the table and the column that a foreign key refers to, or text that holds a CHECK.
_SQLITE = """
    WITH t AS (SELECT name, sql FROM sqlite_master WHERE type = 'table' AND sql NOT LIKE 'CREATE VIRTUAL%')
    SELECT t.name, 'NOT NULL', '', c.name, '', '' FROM t, pragma_table_info(t.name) c WHERE c."notnull" OR c.pk
    UNION ALL SELECT t.name, 'KEY', '', c.name, '', '' FROM t, pragma_table_info(t.name) c WHERE c.pk
    UNION ALL SELECT t.name, 'KEY', i.name, c.name, '', ''
    FROM t, pragma_index_list(t.name) i, pragma_index_info(i.name) c WHERE i."unique" AND NOT i.partial
    UNION ALL SELECT t.name, 'FOREIGN KEY', f.id, f."from", f."table",
                     coalesce(f."to", (SELECT name FROM pragma_table_info(f."table") WHERE pk = f.seq + 1))
    FROM t, pragma_foreign_key_list(t.name) f
    UNION ALL SELECT name, 'CHECK', '', '', sql, '' FROM t WHERE sql LIKE '%CHECK%'
"""
_DUCKDB = """
    SELECT table_name, CASE WHEN constraint_type IN ('PRIMARY KEY', 'UNIQUE') THEN 'KEY' ELSE constraint_type END,
           constraint_index, unnest(constraint_column_names), coalesce(referenced_table, constraint_text),
           unnest(referenced_column_names)
    FROM duckdb_constraints()
"""
_POSTGRES = """
    WITH a AS (
        SELECT attrelid, attnum, attname::text, attnotnull, relname::text
        FROM pg_attribute JOIN pg_class AS c ON c.oid = attrelid JOIN pg_namespace AS n ON n.oid = relnamespace
        WHERE attnum > 0 AND nspname NOT IN ('information_schema', 'pg_catalog', 'pg_toast')
    )
    SELECT relname, 'NOT NULL', '', attname, '', '' FROM a WHERE attnotnull
    UNION ALL SELECT relname, 'KEY', indexrelid::text, attname, '', ''
    FROM pg_index JOIN a ON attrelid = indrelid AND attnum = ANY(indkey) WHERE indisunique AND indpred IS NULL
    UNION ALL SELECT a.relname, 'FOREIGN KEY', k.oid::text, a.attname, p.relname, p.attname
    FROM pg_constraint AS k CROSS JOIN unnest(conkey, confkey) AS u(own, other)
    JOIN a ON a.attrelid = conrelid AND a.attnum = own JOIN a AS p ON p.attrelid = confrelid AND p.attnum = other
    UNION ALL SELECT relname, 'CHECK', '', '', pg_get_constraintdef(k.oid), ''
    FROM pg_constraint AS k JOIN a ON attrelid = conrelid AND attnum = conkey[1] WHERE contype = 'c'
"""
_MYSQL = """
    SELECT table_name, 'NOT NULL', '', column_name, '', '' FROM information_schema.columns
    WHERE table_schema = DATABASE() AND is_nullable = 'NO'
    UNION ALL SELECT table_name, IF(referenced_table_name IS NULL, 'KEY', 'FOREIGN KEY'), constraint_name,
                     column_name, referenced_table_name, referenced_column_name
    FROM information_schema.key_column_usage WHERE table_schema = DATABASE()
"""
QUERIES = {"sqlite": _SQLITE, "duckdb": _DUCKDB, "postgresql": _POSTGRES, "mysql": _MYSQL, "mariadb": _MYSQL}


@dataclass(slots=True)
class TableConstraints:
    """Names are in lower case, and a table's has no schema."""

    keys: list[set[str]] = field(default_factory=list)
    not_null: set[str] = field(default_factory=set)
    references: dict[str, tuple[str, str]] = field(default_factory=dict)  # a column, to a table and its column
    checks: set[str] = field(default_factory=set)  # SQL in which `CHECK (...)` stands


Constraints = Mapping[str, TableConstraints]


def read_constraints(records: Iterable[Sequence[Any]]) -> Constraints:
    tables: defaultdict[str, TableConstraints] = defaultdict(TableConstraints)
    keys: defaultdict[tuple[str, object], set[str]] = defaultdict(set)
    for name, kind, identity, column, detail, other_column in records:
        table, own = tables[name.lower()], (column or "").lower()
        if kind == "KEY":
            keys[name.lower(), identity].add(own)
        elif kind == "NOT NULL":
            table.not_null.add(own)
        elif kind == "FOREIGN KEY":
            table.references[own] = (detail.lower(), (other_column or "").lower())
        elif kind == "CHECK":
            table.checks.add(detail)
    for (name, _), columns in keys.items():
        tables[name].keys.append(columns)
    return dict(tables)
