"""Which tables and columns a piece of SQL reads. Names are in lower case. Parsing is slow, so call this in a thread."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from runner.core.text import clip
from runner.warehouse.statement import sqlglot_dialect

LONGEST_SQL = 200_000  # characters
_DIALECTS = ("", "duckdb", "postgres", "sqlite", "mysql", "snowflake", "bigquery", "tsql")
_EXPLAIN = re.compile(r"^\s*explain\s+(?:analyze\s+|query\s+plan\s+)?", re.IGNORECASE)
_READS_NO_ROWS = (exp.Describe, exp.Pragma, exp.Show, exp.Use, exp.Transaction, exp.Commit, exp.Semicolon)
_STATEMENTS = (exp.Query, exp.Values, exp.DML, exp.DDL, exp.Drop, exp.Pivot, exp.Summarize)
# These take the name of a table, or a whole query, as text.
_INDIRECT = re.compile(r"query|query_table|(?:query|table)_to_xml\w*|dblink|identifier|\w*(?:open|external_)query")

TableName = tuple[str, ...]  # such as ("hr", "salaries")


class ColumnUse(NamedTuple):
    name: str
    tables: tuple[TableName, ...]  # those that it may come from
    nearest: tuple[TableName, ...] = ()  # those of its own query, which come before those of the queries around it


class StarUse(NamedTuple):
    """A use of all of a table's columns, as by `*`."""

    table: TableName
    excluded: frozenset[str]
    in_result: bool  # the result's headings show them


@dataclass(slots=True)
class Reads:
    tables: list[TableName] = field(default_factory=list)
    unused: list[TableName] = field(default_factory=list)  # named only in a CTE that nothing selects from
    columns: list[ColumnUse] = field(default_factory=list)
    stars: list[StarUse] = field(default_factory=list)
    natural_joins: list[tuple[TableName, ...]] = field(default_factory=list)  # each uses the columns that these share
    indirect: str | None = None  # an expression that hides what is read


def reads_of(sql: str, dialect: str = "") -> Reads | None:
    """None if the SQL cannot be parsed, in the warehouse's dialect or any other."""
    for each in dict.fromkeys((dialect, *_DIALECTS)) if len(sql) <= LONGEST_SQL else ():
        with suppress(SqlglotError, RecursionError):
            parsed = sqlglot.parse(_EXPLAIN.sub("", sql), sqlglot_dialect(each))
            statements = [tree for tree in parsed if tree and not isinstance(tree, _READS_NO_ROWS)]
            if all(map(_is_understood, statements)):
                reads = Reads()
                for tree in statements:
                    _collect(tree, reads)
                return reads
    return None


def _is_understood(tree: exp.Expr) -> bool:
    """Other dialects take PostgreSQL's `FROM ONLY t` for a table named "only"."""
    misread = (table.alias and table.name.lower() == "only" for table in tree.find_all(exp.Table))
    return isinstance(tree, _STATEMENTS) and not any(misread)


def _collect(tree: exp.Expr, reads: Reads) -> None:
    has_ctes = tree.find(exp.CTE) is not None
    for table in tree.find_all(exp.Table):
        table.meta["cte"] = _cte_of(table) if has_ctes else None
    used = _used_ctes(tree) if has_ctes else set()
    for node in tree.walk():
        if isinstance(node, exp.Table) and _is_stored(node):
            cte = node.find_ancestor(exp.CTE) if has_ctes else None
            (reads.tables if cte is None or id(cte) in used else reads.unused).append(_name(node))
            if node.alias_column_names or isinstance(node.parent, exp.Pivot | exp.Summarize):  # all, by position
                reads.stars.append(StarUse(_name(node), frozenset(), in_result=False))
        elif isinstance(node, exp.Column) and isinstance(node.parent, exp.In) and node.arg_key == "field":
            reads.tables.append(tuple(part.name.lower() for part in node.parts))  # SQLite's `id IN salaries`
            _add_column(node, reads)
        elif isinstance(node, exp.Star):
            reads.stars += _star_uses(node, tree)
        elif isinstance(node, exp.Column | exp.TableColumn) and not node.is_star and not _is_excluded(node):
            _add_column(node, reads)
        elif isinstance(node, exp.Dot):  # a field of a struct
            reads.columns.append(ColumnUse(node.name.lower(), _tables(_sources(node))))
        elif isinstance(node, exp.Join):
            if node.method == "NATURAL":
                reads.natural_joins.append(_tables(_sources(node, outer=False)))
            for name in node.args.get("using") or ():
                reads.columns.append(ColumnUse(name.name.lower(), _tables(_sources(node))))
        elif _is_indirect(node):
            reads.indirect = clip(node.sql(), 60)


def _is_indirect(node: exp.Expr) -> bool:
    """Whether this picks a table or a column by text, by pattern or by position."""
    if isinstance(node, exp.Anonymous):
        takes_text = any(argument.is_string for argument in node.expressions)
        return bool(_INDIRECT.fullmatch(node.name.lower())) or (node.name.lower() == "table" and takes_text)
    if isinstance(node, exp.TableFromRows | exp.Table) and node.this:
        return node.this.key in ("literal", "parameter", "placeholder", "dynamicidentifier")
    return isinstance(node, exp.Columns | exp.PositionalColumn)


def _add_column(column: exp.Expr, reads: Reads) -> None:
    sources, name, qualifier = _sources(column), column.name.lower(), column.text("table").lower()
    if qualifier and (named := _called(qualifier, sources)):
        sources = named
    elif qualifier:  # it is a column, and `name` is a field of it
        reads.columns.append(ColumnUse(qualifier, _tables(sources)))
    elif not isinstance(column.parent, exp.Count):  # a table's name stands for its whole row, as in to_json(c)
        reads.stars += [StarUse(table, frozenset(), in_result=False) for table in _tables(_called(name, sources))]
    nearest = () if qualifier else _tables(_sources(column, outer=False))
    reads.columns.append(ColumnUse(name, _tables(sources), nearest))


def _star_uses(star: exp.Star, tree: exp.Expr) -> Iterator[StarUse]:
    """A star over a CTE or a subquery adds nothing, since what those select is found where they select it."""
    item = star.parent if isinstance(star.parent, exp.Column) else star
    select = item.parent
    if isinstance(select, exp.Count) or (isinstance(select, exp.Select) and isinstance(select.parent, exp.Exists)):
        return
    sources = _called(item.text("table").lower(), _sources(star)) if item is not star else _sources(star, outer=False)
    excluded = frozenset(each.name.lower() for key in ("except", "except_") for each in star.args.get(key) or ())
    for table in _tables(sources):
        yield StarUse(table, excluded, in_result=select is tree and not star.args.get("rename"))


def _is_excluded(column: exp.Expr) -> bool:
    return isinstance(column.parent, exp.Star) and column.arg_key in ("except", "except_")


def _sources(node: exp.Expr, outer: bool = True) -> list[exp.Expr]:
    """What the query around this node selects from, and then what the queries around that one do."""
    found: list[exp.Expr] = []
    query = node.find_ancestor(exp.Select, exp.DML, exp.Pivot)
    while query:
        found += _own_sources(query)
        query = query.find_ancestor(exp.Select, exp.DML) if outer and not _is_derived(query) else None
    return found


def _own_sources(query: exp.Expr) -> list[exp.Expr]:
    if "sources" not in query.meta:  # each of the query's columns asks
        inside = query.walk(prune=lambda each: each is not query and isinstance(each, exp.Select))
        query.meta["sources"] = [each for each in inside if isinstance(each, exp.Table | exp.Subquery)]
    return list(query.meta["sources"])


def _is_derived(query: exp.Expr) -> bool:
    """A CTE, and a subquery under FROM, cannot see the tables of the query around them."""
    parent = query.parent
    return isinstance(parent, exp.CTE) or (isinstance(parent, exp.Subquery) and isinstance(parent.parent, exp.From))


def _called(name: str, sources: list[exp.Expr]) -> list[exp.Expr]:
    return [source for source in sources if source.alias_or_name.lower() == name][:1]


def _tables(sources: list[exp.Expr]) -> tuple[TableName, ...]:
    return tuple(_name(source) for source in sources if isinstance(source, exp.Table) and _is_stored(source))


def _name(table: exp.Table) -> TableName:
    return tuple(".".join(part.name for part in table.parts).lower().split("."))


def _is_stored(table: exp.Table) -> bool:
    return isinstance(table.this, exp.Identifier | exp.Dot) and table.meta["cte"] is None


def _cte_of(table: exp.Table) -> exp.CTE | None:
    """The CTE that this name refers to. Within a CTE, its own name is that of a stored table unless it is recursive."""
    child: exp.Expr = table
    while not table.db and (node := child.parent):
        if isinstance(node, exp.With):
            visible = node.expressions if node.recursive else node.expressions[: child.index]
        else:
            visible = [] if isinstance(child, exp.With) else getattr(node, "ctes", [])
        for cte in visible:
            if isinstance(cte, exp.CTE) and cte.alias.lower() == table.name.lower():
                return cte
        child = node
    return None


def _used_ctes(tree: exp.Expr) -> set[int]:
    """The ids of the CTEs that the statement selects from, directly or through others."""
    links = [(table.find_ancestor(exp.CTE), cte) for table in tree.find_all(exp.Table) if (cte := table.meta["cte"])]
    used: set[int] = set()
    while more := {id(cte) for within, cte in links if within is None or id(within) in used} - used:
        used |= more
    return used
