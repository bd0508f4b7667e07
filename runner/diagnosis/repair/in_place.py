"""Edits that take one detail from the reference, such as a comparison or an aggregate, and keep the agent's structure.

They find the mistake where the two queries say the same thing in different ways, as with CASE against FILTER.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

from sqlglot import exp

from runner.diagnosis.repair.across_shapes import ByName, spelled_out
from runner.diagnosis.repair.edits import Draft, Edit, clause_of, replace_all
from runner.diagnosis.repair.filters import conditions
from runner.diagnosis.repair.formulas import formula_edits
from runner.diagnosis.repair.nodes import Node, conjuncts, copies, key, own_columns, unwrapped
from runner.diagnosis.repair.sentences import of_column, of_condition
from runner.diagnosis.repair.sources import SchemaIndex, sources
from runner.diagnosis.repair.wording import Finding, column_names, listed

MOST_PARTS = 40  # of one kind in each query, since each is compared with each

_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE)
_TESTS = (*_COMPARISONS, exp.In, exp.Between, exp.Like, exp.ILike)
_PLAIN = (exp.Select, exp.Alias, exp.Mul, exp.Div, exp.Nullif)  # whose constants other edits describe better
_AGGREGATES = (exp.Sum, exp.Avg, exp.Min, exp.Max, exp.Median)
_WINDOW_FUNCTIONS = ({exp.Lag, exp.Lead}, {exp.RowNumber, exp.Rank, exp.DenseRank}, {exp.FirstValue, exp.LastValue})


def edits_in_place(own: exp.Query, reference: exp.Query, schema: SchemaIndex) -> list[Edit]:
    finders = (
        _tests,
        _aggregates,
        _null_defaults,
        _window_functions,
        _windows,
        _columns,
        _subquery_filters,
        _averages,
        _comparisons,
        formula_edits,
        _constants,
    )
    return [edit for find in finders for edit in find(own, reference, schema)]


def _parts(query: Node, *kinds: type[Node]) -> list[Node]:
    return list(query.find_all(*kinds))[:MOST_PARTS]


def _column_name(node: Node) -> str:
    alias = node.find_ancestor(exp.Alias, exp.Select)
    return alias.alias if isinstance(alias, exp.Alias) else ""


def _meaning(node: Node, schema: SchemaIndex) -> str:
    """Equal for the same value at any level of either query. What a plain COUNT counts is left out."""
    value = unwrapped(spelled_out(node, schema))
    if isinstance(value, exp.Select):  # a subquery that stands for one figure
        value = unwrapped(value.expressions[0])
    return "count" if isinstance(value, exp.Count) and not value.find(exp.Distinct) else key(value, tables=False)


def _tests(own: exp.Query, reference: exp.Query, schema: SchemaIndex) -> Iterator[Edit]:
    """A value that both compare with constants, in any clause or CASE, but not in the same way."""

    def tests(query: Node) -> dict[tuple[str, str], Node]:
        found = {}
        for test in _parts(query, *_TESTS):
            rest = test.copy()
            rest.set("this", exp.null())
            if not rest.find(exp.Column, exp.Query):
                found[_meaning(test.this, schema), key(rest)] = test
        return found

    ours, theirs = tests(own), tests(reference)
    for (mine, old), (wanted, other) in product(ours.items(), theirs.items()):
        # They are the only difference in the tests of this value, so neither is one end of a range.
        if mine != wanted and {each for each in ours.keys() ^ theirs.keys() if each[0] == mine[0]} == {mine, wanted}:
            new = other.copy()
            new.set("this", old.this.copy())
            yield _test_edit(old, new)


def _test_edit(old: Node, new: Node) -> Edit:
    same = copies(old)
    cause = "grouping" if "grouping" in map(clause_of, same) else clause_of(old)
    verb = "filters on" if cause == "filter" else "keeps groups with" if _is_having(old) else "tests"
    shared = f"{'filter' if cause == 'filter' else 'test'} {column_names([old])} differently"
    return Edit(old, cause, of_condition(old, new, verb, shared), partial(replace_all, same, new))


def _comparisons(own: exp.Query, reference: exp.Query, schema: SchemaIndex) -> Iterator[Edit]:
    """Two values that both compare with each other, but by another operator."""
    ours, theirs = (
        {
            (_meaning(test.this, schema), _meaning(test.expression, schema)): test
            for test in _parts(query, *_COMPARISONS)
            if test.expression.find(exp.Column)
        }
        for query in (own, reference)
    )
    for sides, old in ours.items():
        if sides in theirs and (kind := type(theirs[sides])) is not type(old):
            yield _test_edit(old, kind(**old.copy().args))


def _constants(own: exp.Query, reference: exp.Query, schema: SchemaIndex) -> Iterator[Edit]:
    """A constant that only the agent has, for one of its kind that only the reference has, wherever each stands."""
    ours, theirs = (
        {key(each): each for each in _parts(query, exp.Literal, exp.Var) if not isinstance(each.parent, _PLAIN)}
        for query in (own, reference)
    )
    tested = {_origin(column) for test in _parts(reference, *_TESTS) for column in own_columns(test)}
    for (mine, old), (wanted, new) in product(ours.items(), theirs.items()):
        test = old.find_ancestor(*_TESTS, exp.Select)
        if isinstance(test, _TESTS) and tested & set(map(_origin, own_columns(test))):
            continue  # the reference's whole test is the better repair
        if mine in theirs or wanted in ours or _kind(old) != _kind(new) or isinstance(old.parent, exp.Limit):
            continue
        same = [each for each in own.find_all(type(old)) if key(each) == mine]
        around = old.find_ancestor(exp.Func, exp.Binary, exp.Window)
        shown = test if isinstance(test, _TESTS) else around or old
        changed = shown.transform(lambda each, mine=mine, new=new: new.copy() if key(each) == mine else each)
        cause = clause_of(old)
        verb, do = ("filters on", "filter") if cause == "filter" else ("uses", "compute")
        shared = f"{do} {column_names([shown])} differently" if own_columns(shown) else ()
        finding = Finding(f"{verb} {{0}}, and passes with {{1}}", shown, changed, shared=shared)
        yield Edit(old, cause, finding, partial(replace_all, same, new))


def _kind(constant: Node) -> tuple[type[Node], bool, bool]:
    """It tells numbers, dates, other text and words such as DAY apart."""
    return type(constant), constant.is_string, constant.name[:1].isdigit()


def _is_having(test: Node) -> bool:
    return isinstance(test.find_ancestor(exp.Having, exp.AggFunc, exp.Filter, exp.Select), exp.Having)


def _aggregates(own: exp.Query, reference: exp.Query, schema: SchemaIndex) -> Iterator[Edit]:
    """Another aggregate of the same value."""
    ours, theirs = (
        {(type(call), _meaning(call.this, schema)): call for call in _parts(query, *_AGGREGATES)}
        for query in (own, reference)
    )
    for (mine, old), wanted in product(ours.items(), theirs):
        if mine[1] == wanted[1] and mine not in theirs and wanted not in ours:
            new = wanted[0](this=old.this.copy())
            finding = of_column(old, new, _column_name(old), whole=False)
            yield Edit(old, clause_of(old), finding, partial(replace_all, copies(old), new))


def _null_defaults(own: exp.Query, reference: exp.Query, schema: SchemaIndex) -> Iterator[Edit]:
    """A column to which only the reference gives a value in place of NULL."""
    for call in _parts(reference, exp.Coalesce):
        if not isinstance(call.this, exp.Column) or any(map(own_columns, call.expressions)):
            continue
        for column in _parts(own, exp.Column):
            user = column.parent
            if _origin(column) == _origin(call.this) and isinstance(user, exp.Binary) and not isinstance(user, exp.Is):
                new = call.copy()
                new.set("this", column.copy())
                template = "does not allow for NULL in {0}, where the reference has {1}"
                finding = Finding(template, user, call, shared=f"do not allow for NULL in {_origin(column)}")
                yield Edit(column, clause_of(column), finding, partial(replace_all, copies(column), new))


def _origin(column: Node) -> str:
    return column_names([column])


def _window_functions(own: exp.Query, reference: exp.Query, schema: SchemaIndex) -> Iterator[Edit]:
    """A function that is easily taken for another, such as LEAD for LAG."""
    for alike in _WINDOW_FUNCTIONS:
        for old, wanted in product(_parts(own, *alike), dict.fromkeys(map(type, _parts(reference, *alike)))):
            if wanted is not type(old):
                new = wanted(**old.copy().args)
                names = [each.sql_name() for each in (old, new) if isinstance(each, exp.Func)]
                finding = Finding("uses {0}, where the reference uses {1}", *names, shared=f"do not use {names[1]}")
                yield Edit(old, clause_of(old), finding, partial(Draft.replace, node=old, new=new))


def _windows(own: exp.Query, reference: exp.Query, schema: SchemaIndex) -> Iterator[Edit]:
    """Any keys by which the reference divides its rows, or the direction in which it sorts the same value anywhere."""
    for window in _parts(own, exp.Window):
        if not window.parent_select:
            continue
        name, translate = _column_name(window), ByName(window.parent_select, schema)
        for partition in _partitions(reference):
            keys = list(map(translate, partition))
            new = window.copy()
            new.set("partition_by", [each.node for each in keys if each])
            if all(keys) and key(new) != key(window):
                finding = of_column(window, new, name, whole=False)
                yield Edit(window, clause_of(window), finding, partial(Draft.replace, node=window, new=new))
        for old, other in product(_parts(window, exp.Ordered), _parts(reference, exp.Ordered)):
            ways = ["descending" if each.args.get("desc") else "ascending" for each in (old, other)]
            if ways[0] != ways[1] and _meaning(old.this, schema) == _meaning(other.this, schema):
                new = other.copy()
                new.set("this", old.this.copy())
                template = f"sorts the window of {{0}} by {{1}} {ways[0]}, where the reference sorts {ways[1]}"
                finding = Finding(template, name or window.this, old.this, shared="sort in the wrong direction")
                yield Edit(old, "order", finding, partial(Draft.replace, node=old, new=new))


def _partitions(query: exp.Query) -> Iterator[Sequence[Node]]:
    """Without a window, GROUP BY, DISTINCT ON and a subquery's link to the outer query do the same work."""
    yield from (window.args.get("partition_by") or () for window in _parts(query, exp.Window))
    if query.find(exp.Window):
        return
    yield from (group.expressions for group in _parts(query, exp.Group) if group.expressions)
    yield from (each.args["on"].expressions for each in _parts(query, exp.Distinct) if each.args.get("on"))
    for select in query.find_all(exp.Select):
        inner = {each.alias for each in sources(select)}
        links = [each.node for each in conditions(select) if each.is_link and not each.aliases <= inner]
        if links:
            yield [column for link in links for column in own_columns(link) if column.table.lower() in inner]


def _columns(own: exp.Query, reference: exp.Query, schema: SchemaIndex) -> Iterator[Edit]:
    """One column of a table for another throughout, as when a period is taken from the wrong date."""
    ours, theirs = _table_columns(own), _table_columns(reference)
    for (table, name), (other_table, wanted) in product(ours, theirs):
        uses = ours[table, name]
        is_new = (table, name) not in theirs and (other_table, wanted) not in ours
        if table == other_table and is_new and len(set(map(clause_of, uses))) > 1:
            finding = Finding(
                "uses {0} throughout, where the reference uses {1}",
                name,
                wanted,
                shared=f"use {table}.{name} in place of {table}.{wanted}",
            )
            rename = partial(_rename_all, uses, theirs[table, wanted][0].this)
            places = {clause_of(each): each for each in uses}
            if "grouping" in places:  # a key of GROUP BY is selected too, which is no second cause
                places.pop("columns", None)
            first, *others = (Edit(at, cause, finding, rename) for cause, at in places.items())
            yield replace(first, needs=tuple(others))


def _table_columns(query: Node) -> dict[tuple[str, str], list[Node]]:
    found: dict[tuple[str, str], list[Node]] = {}
    for column in query.find_all(exp.Column):
        table, _, name = _origin(column).rpartition(".")
        if table and name == column.name.lower():
            found.setdefault((table, name), []).append(column)
    return found


def _rename_all(columns: Sequence[Node], name: Node, draft: Draft) -> None:
    for column in columns:
        draft.set(column, "this", name)


def _subquery_filters(own: exp.Query, reference: exp.Query, schema: SchemaIndex) -> Iterator[Edit]:
    """A filter that is missing from a total which the agent takes in a subquery, such as the base of a share."""
    wanted = {key(each, tables=False): each for where in _parts(reference, exp.Where) for each in conjuncts(where)}
    for select in own.find_all(exp.Select):
        if select is own or select.args.get("group") or not select.find(exp.AggFunc):
            continue
        present = {key(each.node, tables=False) for each in conditions(select)}
        tables = {each.table for each in sources(select)}
        for node in (node for name, node in wanted.items() if name not in present):
            reads = {_origin(column).rpartition(".")[0] for column in own_columns(node)}
            if reads <= tables and (piece := ByName(select, schema)(node)):
                finding = Finding("lacks the filter {0}", node, shared=f"lack a filter on {column_names([node])}")
                add = partial(Draft.add_condition, owner=select, arg="where", condition=piece.node)
                yield Edit(select, "filter", finding, add)


def _averages(own: exp.Query, reference: exp.Query, schema: SchemaIndex) -> Iterator[Edit]:
    """An average of rows, where the reference averages the totals of groups."""
    for old, total in product(_parts(own, exp.Avg), _parts(reference, exp.Sum)):
        group = total.parent_select and total.parent_select.args.get("group")
        averaged = {_meaning(each.this, schema) for each in _parts(reference, exp.Avg)}
        if not (group and old.parent_select and _meaning(total, schema) in averaged):
            continue
        if _meaning(old.this, schema) != _meaning(total.this, schema):
            continue
        for piece in filter(None, map(ByName(old.parent_select, schema), group.expressions)):
            groups = exp.Count(this=exp.Distinct(expressions=[piece.node]))
            new = exp.Div(this=exp.Sum(this=old.this.copy()) * exp.Literal.number("1.0"), expression=groups, typed=True)
            template = "averages {0} over single rows, where the reference averages its total for each {1}"
            finding = Finding(template, old.this, listed(group.expressions), shared="average rows in place of totals")
            yield Edit(old, "grouping", finding, partial(replace_all, copies(old), new))
