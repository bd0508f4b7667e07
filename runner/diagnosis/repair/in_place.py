"""Edits that take one detail from the reference, such as a comparison or an aggregate, and keep the agent's structure.

They find the mistake where the two queries say the same thing in different ways, as with CASE against FILTER.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

from sqlglot import exp

from runner.diagnosis.repair.across_shapes import ByName, meaning, spelled_out
from runner.diagnosis.repair.edits import Draft, Edit, clause_of, replace_all
from runner.diagnosis.repair.filters import conditions
from runner.diagnosis.repair.formulas import formula_edits
from runner.diagnosis.repair.missing_columns import missing_columns
from runner.diagnosis.repair.nodes import Node, column_alias, conjuncts, copies, key, own_columns, parts_of, unwrapped
from runner.diagnosis.repair.sentences import of_column, of_condition
from runner.diagnosis.repair.sources import SchemaIndex, sources
from runner.diagnosis.repair.windows import window_edits
from runner.diagnosis.repair.wording import Finding, column_names, listed

_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE)
_TESTS = (*_COMPARISONS, exp.In, exp.Between, exp.Like, exp.ILike)
_PLAIN = (exp.Select, exp.Alias, exp.Mul, exp.Div, exp.Nullif)  # whose constants other edits describe better
_AGGREGATES = (exp.Sum, exp.Avg, exp.Min, exp.Max, exp.Median)


def edits_in_place(own: exp.Query, reference: exp.Query, schema: SchemaIndex) -> list[Edit]:
    finders = (
        _tests,
        _aggregates,
        _null_defaults,
        window_edits,
        _columns,
        _in_keys,
        missing_columns,
        _subquery_filters,
        _averages,
        _comparisons,
        formula_edits,
        _constants,
    )
    return [edit for find in finders for edit in find(own, reference, schema)]


def _tests(own: exp.Query, reference: exp.Query, schema: SchemaIndex) -> Iterator[Edit]:
    """A value that both compare with constants, in any clause or CASE, but not in the same way."""

    def tests(query: Node) -> dict[tuple[str, str], Node]:
        found = {}
        for test in parts_of(query, *_TESTS):
            rest = test.copy()
            rest.set("this", exp.null())
            if not rest.find(exp.Column, exp.Query):
                found[meaning(test.this, schema), key(rest)] = test
        return found

    ours, theirs = tests(own), tests(reference)
    for (mine, old), (wanted, other) in product(ours.items(), theirs.items()):
        # They are the only difference in the tests of this value, so neither is one end of a range.
        if mine != wanted and {each for each in ours.keys() ^ theirs.keys() if each[0] == mine[0]} == {mine, wanted}:
            new = other.copy()
            new.set("this", old.this.copy())
            edit = _test_edit(old, new)
            if edit.finding and len({key(spelled_out(each.this, schema), tables=False) for each in (old, other)}) > 1:
                # The reference computes the value in another way, so it cannot be said to have the new test.
                template = edit.finding.template.replace("where the reference has", "and passes with")
                edit = replace(edit, finding=Finding(template, *edit.finding.parts, shared=edit.finding.shared))
            yield edit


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
            (meaning(test.this, schema), meaning(test.expression, schema)): test
            for test in parts_of(query, *_COMPARISONS)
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
        {key(each): each for each in parts_of(query, exp.Literal, exp.Var) if not isinstance(each.parent, _PLAIN)}
        for query in (own, reference)
    )
    tested = {_origin(column) for test in parts_of(reference, *_TESTS) for column in own_columns(test)}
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
        {(type(call), meaning(call.this, schema)): call for call in parts_of(query, *_AGGREGATES)}
        for query in (own, reference)
    )
    for (mine, old), wanted in product(ours.items(), theirs):
        if mine[1] == wanted[1] and mine not in theirs and wanted not in ours:
            new = wanted[0](this=old.this.copy())
            finding = of_column(old, new, column_alias(old), whole=False)
            yield Edit(old, clause_of(old), finding, partial(replace_all, copies(old), new))


def _null_defaults(own: exp.Query, reference: exp.Query, schema: SchemaIndex) -> Iterator[Edit]:
    """A column to which only the reference gives a value in place of NULL."""
    for call in parts_of(reference, exp.Coalesce):
        if not isinstance(call.this, exp.Column) or any(map(own_columns, call.expressions)):
            continue
        for column in parts_of(own, exp.Column):
            user = column.parent
            if _origin(column) == _origin(call.this) and isinstance(user, exp.Binary) and not isinstance(user, exp.Is):
                new = call.copy()
                new.set("this", column.copy())
                template = "does not allow for NULL in {0}, where the reference has {1}"
                finding = Finding(template, user, call, shared=f"do not allow for NULL in {_origin(column)}")
                yield Edit(column, clause_of(column), finding, partial(replace_all, copies(column), new))


def _origin(column: Node) -> str:
    return column_names([column])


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


def _in_keys(own: exp.Query, reference: exp.Query, schema: SchemaIndex) -> Iterator[Edit]:
    """One side of IN, for the column by which the reference links the same two tables in any way."""
    wanted = [pair for _, sides in _links(reference) for pair in (sides, sides[::-1])]
    for test, sides in (each for each in _links(own) if isinstance(each[0], exp.In)):
        for (old, kept), (new, other) in product((sides, sides[::-1]), wanted):
            mine, theirs = _origin(old), _origin(new)
            if _origin(kept) == _origin(other) and mine != theirs and mine.split(".")[0] == theirs.split(".")[0]:
                template = "uses IN to match {1} with {0}, where the reference matches it with {2}"
                finding = Finding(template, mine, _origin(kept), theirs, shared="match the wrong columns")
                yield Edit(test, "filter", finding, partial(_rename_all, [old], new.this))


def _links(query: Node) -> Iterator[tuple[Node, list[Node]]]:
    """Each equality or IN between two columns, with those columns."""
    for test in parts_of(query, exp.EQ, exp.In):
        listing = unwrapped(test.args["query"]).expressions if test.args.get("query") else []
        sides = [unwrapped(each) for each in (test.this, test.expression, *listing) if each]
        if len(sides) == 2 and all(isinstance(each, exp.Column) for each in sides):
            yield test, sides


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
    wanted = {key(each, tables=False): each for where in parts_of(reference, exp.Where) for each in conjuncts(where)}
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
    for old, total in product(parts_of(own, exp.Avg), parts_of(reference, exp.Sum)):
        group = total.parent_select and total.parent_select.args.get("group")
        averaged = {meaning(each.this, schema) for each in parts_of(reference, exp.Avg)}
        if not (group and old.parent_select and meaning(total, schema) in averaged):
            continue
        if meaning(old.this, schema) != meaning(total.this, schema):
            continue
        for piece in filter(None, map(ByName(old.parent_select, schema), group.expressions)):
            groups = exp.Count(this=exp.Distinct(expressions=[piece.node]))
            new = exp.Div(this=exp.Sum(this=old.this.copy()) * exp.Literal.number("1.0"), expression=groups, typed=True)
            template = "averages {0} over single rows, where the reference averages its total for each {1}"
            finding = Finding(template, old.this, listed(group.expressions), shared="average rows in place of totals")
            yield Edit(old, "grouping", finding, partial(replace_all, copies(old), new))
