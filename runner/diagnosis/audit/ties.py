"""Finds a LIMIT or a ROW_NUMBER that cuts through rows that tie, so that the database picks among them by chance."""

from collections.abc import AsyncIterator
from typing import cast

from anyio import to_thread
from sqlglot import exp

from runner.core import jsonio
from runner.core.suite import Case, Row
from runner.diagnosis.audit.findings import Weakness
from runner.diagnosis.mistakes import Mistakes
from runner.diagnosis.mistakes.shape import QueryShape, user_of
from runner.diagnosis.mistakes.uniqueness import limit_of
from runner.diagnosis.repair.nodes import Node, own_columns, own_nodes
from runner.diagnosis.repair.parsing import write
from runner.diagnosis.repair.wording import listed
from runner.diagnosis.row_check import RowCheck
from runner.scoring.rows.ties import find_ties
from runner.warehouse import Warehouse


async def tied_limits(check: RowCheck, shape: QueryShape) -> AsyncIterator[Weakness]:
    for query in shape.tree.find_all(exp.Select, exp.SetOperation):
        if not limit_of(query) or isinstance(user_of(query), exp.Exists) or _keeps_ties(query):
            continue
        case, rows = check.case, check.expected
        if not shape.is_result(query):
            sql = await to_thread.run_sync(_alone, query, shape.dialect)
            if (table := await check.warehouse.try_query(sql, case.as_of)) is None:  # it refers to the outer query
                continue
            case, rows = Case(name=case.name, question="", reference_sql=sql, as_of=case.as_of), table.rows
        if tied := await _tied(cast(Warehouse, check.warehouse), case, rows):
            yield Weakness("TIED_LIMIT", _message(shape, query, tied))


async def tied_row_numbers(check: RowCheck, mistakes: Mistakes) -> AsyncIterator[Weakness]:
    """The reference is run with its ties broken one way and then the other, and must pass both times."""
    shape = mistakes.shape
    windows = [(select, each) for select in shape.selects for each in own_nodes(select)]
    for select, window in windows:
        if not (isinstance(window.this, exp.RowNumber) and (order := window.args.get("order"))):
            continue
        outputs = (each.unalias() for each in shape.outputs_read(select))
        read = [each for each in outputs if own_columns(each) and not each.find(exp.Window)]
        for descending in (False, True) if read else ():
            last = [exp.Ordered(this=each.copy(), desc=descending) for each in read]
            new = exp.Order(expressions=[*order.copy().expressions, *last])
            sql = await mistakes.sql_with([(order, new)])
            if not await check.passes(sql) and check.known_result(sql) is not None:
                keys = shape.text(listed([each.this for each in order.expressions]))
                effect = "so a right answer that picks another one may fail. Add a sort key, or use RANK"
                yield Weakness("TIED_LIMIT", f"ROW_NUMBER picks by chance among rows that tie on {keys}, {effect}.")
                break


async def _tied(warehouse: Warehouse, case: Case, rows: list[Row]) -> str | None:
    """How many rows tie across either end of the LIMIT. Equal rows do not count, since any of them will do."""
    if (ties := await find_ties(warehouse, case, rows)) is None:
        return None
    for run in ties.runs:
        is_cut = any(run.start < end < run.stop for end in (ties.offset, ties.offset + len(rows)))
        if is_cut and any(jsonio.dumps(ties.rows[n]) != jsonio.dumps(ties.rows[run.start]) for n in run):
            return f"{'at least ' * (ties.cut_short and run is ties.runs[-1])}{len(run):,}"
    return None


def _message(shape: QueryShape, query: Node, tied: str) -> str:
    limit, order = f"LIMIT {limit_of(query)}", query.args.get("order")
    if shape.is_result(query):
        effect = "so an answer with any of them passes"
    else:
        limit, effect = f"{limit} in a subquery", "so a right answer that picks another one may fail"
    if not order:
        return f"{limit} has no ORDER BY and picks among {tied} rows by chance, {effect}. Add ORDER BY."
    keys = shape.text(listed([each.this for each in order.expressions]))
    return f"{limit} cuts through {tied} rows that tie on {keys}, {effect}. Add a sort key, or change the limit."


def _keeps_ties(query: Node) -> bool:
    options = query.args["limit"].args.get("limit_options")
    return bool(options and options.args.get("with_ties"))


def _alone(query: exp.Query, dialect: str) -> str:
    """A subquery as a query of its own, with the CTEs that it may read."""
    ctes: list[exp.CTE] = []
    inner: Node = query
    while inner.parent:
        if isinstance(inner.parent, exp.With):
            ctes = inner.parent.expressions[: inner.index] + ctes
        elif isinstance(inner.parent, exp.Query) and not isinstance(inner, exp.With):
            ctes = inner.parent.ctes + ctes
        inner = inner.parent
    alone = query.copy()
    if ctes:
        alone.set("with_", exp.With(expressions=[each.copy() for each in (*ctes, *query.ctes)]))
    return write(alone, dialect)
