"""Edits that bring a missing column from its table up to the result, through each CTE and GROUP BY on the way."""

from collections.abc import Iterator
from functools import partial

from sqlglot import exp

from runner.diagnosis.repair.across_shapes import MOST_DEPTH
from runner.diagnosis.repair.edits import Draft, Edit
from runner.diagnosis.repair.nodes import Node, key, unwrapped
from runner.diagnosis.repair.sources import SchemaIndex, sources
from runner.diagnosis.repair.wording import Finding, column_names

Path = list[tuple[Node, exp.Column]]  # each SELECT, with the column as that one names it


def missing_columns(own: exp.Query, reference: exp.Query, schema: SchemaIndex) -> Iterator[Edit]:
    ours, theirs = ([unwrapped(each) for each in schema.outputs(query)] for query in (own, reference))
    present = {column_names([each]) for each in ours if isinstance(each, exp.Column)}
    wanted = [column_names([each]) for each in theirs if isinstance(each, exp.Column)]
    paths = {name: path for name in wanted if name not in present and (path := _path(own, name, schema, MOST_DEPTH))}
    if paths and len(ours) < len(theirs):
        columns = (path[-1][1] for path in paths.values())
        finding = Finding.of_all([Finding("lacks the column {0}", each, shared=()) for each in columns])
        finding = Finding(finding.template, *finding.parts, shared=tuple(f"lack the column {name}" for name in paths))
        yield Edit(own, "columns", finding, partial(_add, [step for path in paths.values() for step in path]))


def _path(select: Node, origin: str, schema: SchemaIndex, depth: int) -> Path:
    """Empty if no table under it has the column."""
    table, _, name = origin.rpartition(".")
    for source in sources(select):
        below = _path(source.query, origin, schema, depth - 1) if source.query and depth else []
        if below:
            return [*below, (select, exp.column(below[-1][1].this.copy(), source.identifier))]
        if source.table == table and (column := schema.columns(source).get(name)):
            return [(select, exp.column(column.this, source.identifier))]
    return []


def _add(path: Path, draft: Draft) -> None:
    for select, column in path:
        draft.ambiguous.add(column.name.lower())
        if not select.is_star and key(column) not in map(key, select.expressions):
            draft[select].append("expressions", column.copy())
        if (group := draft[select].args.get("group")) and group.expressions:
            group.append("expressions", column.copy())
