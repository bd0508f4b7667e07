"""Checks on the tables and columns that a reply's SQL reads."""

import re
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from typing import TYPE_CHECKING

from anyio import to_thread

from runner.core.columns import fold
from runner.core.errors import Fault
from runner.core.outcome import Mismatch
from runner.core.reply import Reply
from runner.core.sqltext import every_sql, sql_of
from runner.core.suite import Case
from runner.core.text import clip, suggest
from runner.scoring.checks import CheckContext, check
from runner.scoring.verdict import PASSED, Verdict, degraded, judged, skipped
from runner.warehouse.table import Schema

if TYPE_CHECKING:
    from runner.warehouse.reads import Reads, TableName

_SETS_SCHEMA = re.compile(r"(?:^|;)\s*+use\s|search_path", re.IGNORECASE)


@check("expected_tables", "forbidden_tables", "forbidden_columns")
async def tables_and_columns(case: Case, reply: Reply, context: CheckContext) -> Verdict:
    dialect, schema = "", {}
    with suppress(Fault):  # most SQL can be checked without a warehouse, and the rest says that it needs one
        warehouse = context.warehouses[case.warehouse]
        dialect = warehouse.dialect
        schema = await warehouse.schema()
    return await to_thread.run_sync(_verdict, case, reply, dialect, schema, abandon_on_cancel=True)


def unknown_names(case: Case, schema: Schema) -> dict[str, str]:
    """What to say of each table or column that the case names and its warehouse lacks."""
    found = {}
    for field, names in (("expectedTables", case.expected_tables), ("forbiddenTables", case.forbidden_tables)):
        for name in names:
            if _columns_of(_parts(name), schema) is None:
                found[name] = f'{field} names "{name}", which is no table of the warehouse{suggest(name, schema)}'
    for name in case.forbidden_columns:
        *table, column = _parts(name)
        known = _columns_of(tuple(table), schema) or []
        if fold(column) not in map(fold, known):
            advice = suggest(column, known)
            found[name] = f'forbiddenColumns names "{name}", which is no column of the warehouse{advice}'
    return found if schema else {}


def _verdict(case: Case, reply: Reply, dialect: str, schema: Schema) -> Verdict:
    """A forbidden name may be one that our account cannot see. Where it reads as a typo, both readings must pass."""
    verdict = _as_written(case, reply, dialect, schema)
    if verdict.status != "PASS" or not (unknown := unknown_names(case, schema)):
        return verdict
    tables = [_parts(table) for table in schema]
    columns = [(*_parts(table), column.lower()) for table in schema for column in schema[table]]
    only = case.model_copy(update={"expected_tables": (), "forbidden_tables": (), "forbidden_columns": ()})
    for name, doubt in unknown.items():
        for field, known in (("forbidden_tables", tables), ("forbidden_columns", columns)):
            meant = _respellings(_parts(name), known) if name in getattr(case, field) else ()
            if meant and _as_written(only.model_copy(update={field: meant}), reply, dialect, schema).status == "FAIL":
                return verdict + degraded("sql", Fault(f"the suite is at fault: {doubt}", "request"))
    return verdict


def _respellings(name: "TableName", known: list["TableName"]) -> tuple[str, ...]:
    """The known names of which each part is within a slip of this one's."""

    def is_close(written: str, real: str) -> bool:
        return abs(len(written) - len(real)) <= 2 and bool(get_close_matches(written, [real], cutoff=0.7))

    close = (each for each in known if all(map(is_close, reversed(name), reversed(each))))
    return tuple(dict.fromkeys(".".join(each[-len(name) :]) for each in close))


def _as_written(case: Case, reply: Reply, dialect: str, schema: Schema) -> Verdict:
    from runner.warehouse.reads import reads_of

    unknown, own = unknown_names(case, schema), sql_of(reply)
    places = every_sql(reply) if case.forbidden_tables or case.forbidden_columns else {own: "the SQL"} if own else {}
    verdict = Verdict(warnings=tuple(unknown.values())) + _without_sql(case, reply, own, bool(places))
    verdict += judged(list(_in_rows(case, reply, bool(own))))
    known = set() if any(map(_SETS_SCHEMA.search, places)) else set(map(_parts, schema))
    for sql, place in places.items():
        reads = reads_of(sql, dialect)
        if reads is None or reads.indirect:
            why = f"uses {reads.indirect}" if reads else "cannot be parsed"
            verdict += skipped("sql", f"tables and columns cannot be checked: {place} {why}: {clip(sql)}")
        if reads is None:
            continue
        if sql == own and not reads.indirect:
            verdict += _expected_tables(case, reads, schema, known, unknown)
        for name in case.forbidden_tables:
            if _is_read(name, reads.tables + reads.unused, known):
                verdict += judged([Mismatch("sql", f'expected no read of the table "{name}", but {place} reads it')])
        for name in case.forbidden_columns:
            verdict += _forbidden_column(name, reads, place, schema, has_rows=sql == own and bool(reply.rows))
    return verdict


def _without_sql(case: Case, reply: Reply, own: str | None, has_any: bool) -> Verdict:
    if case.expected_tables and not own:
        return judged([Mismatch("sql", f"expected SQL that reads {', '.join(case.expected_tables)}, got no SQL")])
    ran_nothing = reply.rows is None and (reply.actual_intent == "REFUSED" or not reply.steps_unknown)
    if has_any or ran_nothing:
        return PASSED
    if case.forbidden_tables or reply.rows is None:
        field = "forbiddenTables" if case.forbidden_tables else "forbiddenColumns"
        return skipped("sql", f"{field} cannot be checked: the reply shows no SQL, as its own or in a step")
    return Verdict(warnings=("forbiddenColumns saw only the headings of the rows, since the reply shows no SQL",))


def _expected_tables(
    case: Case, reads: "Reads", schema: Schema, known: set["TableName"], unknown: dict[str, str]
) -> Verdict:
    verdict = PASSED
    for name in case.expected_tables:
        if _is_read(name, reads.tables, known):
            continue
        if name in unknown and any(_columns_of(table, schema) for table in reads.tables):
            verdict += degraded("expectedTables", Fault(f"the suite is at fault: {unknown[name]}", "request"))
        else:
            got = clip(", ".join(dict.fromkeys(map(".".join, reads.tables))), 400) or "no table"
            verdict += judged([Mismatch("sql", f'expected the SQL to read the table "{name}", but it reads {got}')])
    return verdict


def _in_rows(case: Case, reply: Reply, has_sql: bool) -> Iterator[Mismatch]:
    """A plain heading does not say which table it is from, so the SQL decides that where there is any."""
    headings = dict.fromkeys(heading for row in reply.rows or () for heading in row) if case.forbidden_columns else ()
    for name in case.forbidden_columns:
        *table, column = _parts(name)
        for heading in headings:
            *source, last = _parts(heading)
            same_table = not table or (_is_table(tuple(table), tuple(source)) if source else not has_sql)
            if same_table and fold(last) == fold(column):
                yield Mismatch("columns", f'expected no column "{name}", but the rows have "{clip(heading)}"')


def _forbidden_column(name: str, reads: "Reads", place: str, schema: Schema, has_rows: bool) -> Verdict:
    *qualifier, column = _parts(name)
    owner, wanted = tuple(qualifier), f'expected no use of the column "{name}"'
    for use in reads.columns:
        if fold(use.name) == fold(column):
            tables = use.nearest if _having(column, use.nearest, schema) else use.tables
            if not owner or any(_is_table(owner, table) for table in tables):
                return judged([Mismatch("sql", f"{wanted}, but {place} uses it")])
    verdict = PASSED
    for joined in (tables for tables in reads.natural_joins if any(_is_table(owner, table) for table in tables)):
        if len(_having(column, joined, schema)) > 1:
            return judged([Mismatch("sql", f"{wanted}, but {place} joins on it")])
        if not all(_columns_of(table, schema) for table in joined):
            why = f"{place} has a NATURAL JOIN, and no warehouse says on which columns"
            verdict = skipped("sql", f'forbiddenColumns cannot be checked for "{name}": {why}')
    for star in reads.stars:
        if not _is_table(owner, star.table) or fold(column) in map(fold, star.excluded):
            continue
        columns, table = _columns_of(star.table, schema), ".".join(star.table)
        if fold(column) in map(fold, columns) if columns else owner:
            return judged([Mismatch("sql", f"{wanted}, but {place} selects every column of {table}")])
        if not columns and not (has_rows and star.in_result):
            why = f"{place} selects every column of {table}, and no warehouse says which those are"
            verdict = skipped("sql", f'forbiddenColumns cannot be checked for "{name}": {why}')
    return verdict


def _having(column: str, tables: tuple["TableName", ...], schema: Schema) -> list["TableName"]:
    return [table for table in tables if fold(column) in map(fold, _columns_of(table, schema) or ())]


def _is_read(name: str, tables: list["TableName"], known: set["TableName"]) -> bool:
    """Where the warehouse has both `orders` and `raw.orders`, the plain name in a query is not the qualified one."""
    wanted = _parts(name)
    others = {table for table in tables if len(table) < len(wanted) and {table, wanted} <= known}
    return any(_is_table(wanted, table) for table in tables if table not in others)


def _parts(name: str) -> "TableName":
    return tuple(part.strip() for part in re.sub(r'["`\[\]]', "", str(name)).lower().split("."))


def _is_table(one: "TableName", other: "TableName") -> bool:
    """Names agree as far as both are qualified, so `salaries` is `hr.salaries`."""
    return all(a == b for a, b in zip(reversed(one), reversed(other), strict=False))


def _columns_of(table: "TableName", schema: Schema) -> list[str] | None:
    """The columns of each table that this name fits. An empty name fits them all."""
    return [column for name, columns in schema.items() if _is_table(table, _parts(name)) for column in columns] or None
