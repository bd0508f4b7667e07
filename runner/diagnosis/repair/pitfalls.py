"""Edits for SQL that reads as if it were right, but means something else. They need no reference."""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial

from sqlglot import exp

from runner.diagnosis.repair.edits import Draft, Edit, clause_of, replace_all
from runner.diagnosis.repair.filters import conditions
from runner.diagnosis.repair.nodes import (
    Node,
    aggregates,
    conjuncts,
    copies,
    day_of,
    key,
    own_columns,
    unwrapped,
)
from runner.diagnosis.repair.sources import sources
from runner.diagnosis.repair.windows import early_filters
from runner.diagnosis.repair.wording import Finding


def pitfalls(own: exp.Query) -> list[Edit]:
    finders = (
        _counted_else,
        _unbracketed_or,
        _null_in_not_in,
        _loose_anti_join,
        _filtered_left_join,
        _null_for_zero,
        _counted_non_match,
        _whole_division,
        _lost_last_day,
        _reversed_dates,
        _reversed_difference,
        _reversed_self_join,
        early_filters,
    )
    return [edit for find in finders for edit in find(own)]


def _counted_else(own: exp.Query) -> Iterator[Edit]:
    for call in own.find_all(exp.Count):
        if isinstance(case := call.this, exp.Case) and isinstance(case.args.get("default"), exp.Literal):
            template = "uses {0}, which counts every row, since ELSE {1} is not NULL"
            finding = Finding(template, call, case.args["default"], shared="count the ELSE of a CASE")
            yield Edit(call, "columns", finding, partial(Draft.set, node=case, arg="default", value=None))


def _unbracketed_or(own: exp.Query) -> Iterator[Edit]:
    """`a OR b AND c` for `(a OR b) AND c`, and the same with the AND first."""
    for either in own.find_all(exp.Or):
        if isinstance(either.parent, exp.Or):
            continue
        sides = list(either.flatten(unnest=False))
        before = conjuncts(sides[0]) if isinstance(sides[0], exp.And) else sides[:1]
        after = conjuncts(sides[-1]) if isinstance(sides[-1], exp.And) else sides[-1:]
        if outside := [*before[:-1], *after[1:]]:
            choice = exp.or_(before[-1], *sides[1:-1], after[0])
            template = "lacks brackets around {0}, so {1} holds for only one side of the OR"
            finding = Finding(template, choice, exp.and_(*outside), shared="lack brackets around OR")
            meant = exp.and_(*before[:-1], choice, *after[1:])
            yield Edit(either, "filter", finding, partial(Draft.replace, node=either, new=meant))


def _null_in_not_in(own: exp.Query) -> Iterator[Edit]:
    for test in own.find_all(exp.In):
        select = unwrapped(test.args.get("query") or test)
        if isinstance(test.parent, exp.Not) and isinstance(select, exp.Select):
            value = select.expressions[0].unalias()
            template = "uses NOT IN on a subquery in which {0} can be NULL, and one NULL makes it true for no row"
            finding = Finding(template, value, shared="use NOT IN on a list that holds NULL")
            known = value.is_(exp.null()).not_()
            yield Edit(
                test, "filter", finding, partial(Draft.add_condition, owner=select, arg="where", condition=known)
            )


def _loose_anti_join(own: exp.Query) -> Iterator[Edit]:
    """A LEFT JOIN that looks for rows with no match, by a column that a match can leave NULL too."""
    for select in own.find_all(exp.Select):
        keys = _left_join_keys(select)
        for test in (each.node for each in conditions(select) if each.arg == "where"):
            is_null = isinstance(test, exp.Is) and isinstance(test.expression, exp.Null)
            joined_by = keys.get(test.this.text("table").lower()) if is_null else None
            if joined_by and key(joined_by) != key(test.this):
                template = "finds rows with no match by {0} in place of {1} IS NULL, so some with a match count too"
                finding = Finding(template, test, joined_by, shared="test the wrong column of an outer join for NULL")
                yield Edit(test, "filter", finding, partial(Draft.replace, node=test.this, new=joined_by))


def _left_join_keys(select: exp.Select) -> dict[str, exp.Column]:
    """For the alias of each table of a LEFT JOIN, a column that is NULL just where there is no match."""
    return {
        column.table.lower(): column
        for each in conditions(select)
        if each.is_link and each.join and each.join.side == "LEFT"
        for column in own_columns(each.node)
        if column.table.lower() == each.join.this.alias_or_name.lower()
    }


def _counted_non_match(own: exp.Query) -> Iterator[Edit]:
    for select in own.find_all(exp.Select):
        counts = [each for each in aggregates(select) if isinstance(each, exp.Count) and not own_columns(each)]
        for column in _left_join_keys(select).values() if counts and select.args.get("group") else ():
            template = "uses {0} after the left join to {1}, which gives 1 in place of 0 where there is no match"
            name = column.meta.get("table", column.table)
            finding = Finding(template, counts[0], name, shared="count rows with no match in a left join")
            yield Edit(counts[0], "columns", finding, partial(replace_all, counts, exp.Count(this=column.copy())))


def _whole_division(own: exp.Query) -> Iterator[Edit]:
    for division in own.find_all(exp.Div, exp.IntDiv):
        truncates = isinstance(division, exp.IntDiv) or division.args.get("typed")  # which the dialect decides
        has_fraction = any(each.is_number and not each.is_int for each in division.find_all(exp.Literal))
        if truncates and not has_fraction and "written" not in division.meta:
            new = exp.Div(this=division.this * exp.Literal.number("1.0"), expression=division.expression.copy())
            new.set("typed", division.args.get("typed"))
            new.set("safe", division.args.get("safe"))
            template = "divides whole numbers in {0}, which drops the fraction"
            finding = Finding(template, division, shared="lose a fraction in a division")
            yield Edit(division, clause_of(division), finding, partial(replace_all, copies(division), new))


def _filtered_left_join(own: exp.Query) -> Iterator[Edit]:
    """Conditions in WHERE on the table of a LEFT JOIN, which make it an inner join."""
    for select in own.find_all(exp.Select):
        where = [each for each in conditions(select) if each.arg == "where" and not each.node.find(exp.Is)]
        for source in sources(select):
            tests = [each.node for each in where if each.aliases == {source.alias}]
            if tests and source.join and source.join.side == "LEFT":
                template = "has {0} in WHERE and not in the left join, which drops the rows with no match"
                finding = Finding(template, exp.and_(*tests), shared="filter an outer join in the wrong place")
                yield Edit(tests[0], "joins", finding, partial(_move_into_join, tests, source.join))


def _move_into_join(tests: list[Node], join: exp.Join, draft: Draft) -> None:
    for test in tests:
        draft.remove(test)
        draft.add_condition(join, "on", test)


def _null_for_zero(own: exp.Query) -> Iterator[Edit]:
    """A count or a total that is taken before a LEFT JOIN, so that a row with no match has none."""
    totals = {
        (source.alias, item.alias.lower())
        for source in sources(own)
        if source.query and source.join  # an inner join too, which another edit may make a left join
        for item in source.query.selects
        if isinstance(item.unalias(), exp.Count | exp.Sum)
    }
    for item in own.expressions:
        if isinstance(column := item.unalias(), exp.Column) and (column.table.lower(), column.name.lower()) in totals:
            new = exp.alias_(exp.Coalesce(this=column.copy(), expressions=[exp.Literal.number(0)]), item.output_name)
            template = "leaves {0} NULL for a row with no match in the left join, where 0 is expected"
            finding = Finding(template, item.output_name, shared="give NULL in place of 0")
            yield Edit(item, "columns", finding, partial(Draft.replace, node=item, new=new))


def _lost_last_day(own: exp.Query) -> Iterator[Edit]:
    """A period of timestamps that ends with a date, which stands for the midnight at its start."""
    for test in own.find_all(exp.Between, exp.LTE):
        end = test.args.get("high") or test.expression
        written = end.this if isinstance(end, exp.Cast) else end
        if isinstance(test.this, exp.Column) and len(written.name) == 10 and (day := day_of(written)):
            before = test.this < exp.Literal.string(day + timedelta(1))
            new = exp.and_(test.this >= test.args["low"], before) if isinstance(test, exp.Between) else before
            template = "filters on {0}, which stops at the start of its last day, since {1} has a time too"
            finding = Finding(template, test, test.this, shared="lose the last day of a period")
            yield Edit(test, clause_of(test), finding, partial(replace_all, copies(test), new))


def _reversed_dates(own: exp.Query) -> Iterator[Edit]:
    for call in own.find_all(exp.DateDiff, exp.TimestampDiff):
        new = call.copy()
        new.set("this", call.expression.copy())
        new.set("expression", call.this.copy())
        finding = Finding("has the two dates of {0} the wrong way round", call, shared="subtract dates backwards")
        yield Edit(call, clause_of(call), finding, partial(Draft.replace, node=call, new=new))


def _reversed_difference(own: exp.Query) -> Iterator[Edit]:
    for old in (each for each in own.find_all(exp.Sub) if own_columns(each.left) and own_columns(each.right)):
        new = old.right - old.left
        finding = Finding("subtracts the wrong way round in {0}", old, shared="have the wrong sign")
        yield Edit(old, clause_of(old), finding, partial(replace_all, copies(old), new))


def _reversed_self_join(own: exp.Query) -> Iterator[Edit]:
    for link in (each.node for select in own.find_all(exp.Select) for each in conditions(select) if each.is_link):
        if not isinstance(link, exp.EQ) or own_columns(link) != [link.left, link.right]:
            continue
        one, other = link.left, link.right
        if one.meta.get("table") == other.meta.get("table") and one.name.lower() != other.name.lower():
            new = link.copy()
            new.left.set("this", other.this.copy())
            new.right.set("this", one.this.copy())
            template = "joins {1} to itself the wrong way round, on {0}"
            finding = Finding(template, link, one.meta.get("table", "a table"), shared="join on the wrong columns")
            yield Edit(link, "joins", finding, partial(Draft.replace, node=link, new=new))
