"""Where a query's columns come from, and which of its parts can reach the result."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlglot import exp

from runner.core.suite import Case
from runner.diagnosis.repair.nodes import Node, children, conjuncts, own_nodes, settings, unwrapped
from runner.diagnosis.repair.sources import SchemaIndex, Source, first_select, sources
from runner.diagnosis.repair.wording import text
from runner.warehouse.constraints import Constraints, TableConstraints
from runner.warehouse.table import Schema


@dataclass(frozen=True, slots=True)
class Origin:
    """The column of a table that an expression only passes on."""

    table: str
    column: str
    optional: bool  # an outer join may make it NULL


class QueryShape:
    """Most methods take the SELECT in which a node stands, since a node that we made up has no parent."""

    def __init__(self, tree: exp.Query, case: Case, dialect: str, schema: Schema, constraints: Constraints) -> None:
        self.tree = tree
        self.case = case
        self.dialect = dialect
        self.index = SchemaIndex(schema)
        self._schema = schema
        self._constraints = constraints
        self._types = {
            (table.lower().rpartition(".")[2], name.lower()): kind.lower()
            for table, columns in schema.items()
            for name, kind in columns.items()
        }
        every = list(tree.find_all(exp.Select))
        self._sources = {id(select): sources(select) for select in every}
        self._readers: dict[int, list[tuple[exp.Select, Source]]] = {}
        for select in every:
            for source in self.sources(select):
                for arm in arms(source.query) if source.query else ():
                    self._readers.setdefault(id(arm), []).append((select, source))
        self._read: dict[int, list[Node]] = {}
        # No mistake is made in a recursive CTE, where one might never end.
        self.selects = [select for select in every if self._is_run(select) and not _is_recursive(select)]

    def text(self, node: Node) -> str:
        return text(node, self.dialect)

    def sources(self, select: Node) -> list[Source]:
        return self._sources.get(id(select), [])

    def readers(self, select: Node) -> list[tuple[exp.Select, Source]]:
        """The SELECTs that have this one in their FROM."""
        return self._readers.get(id(select), [])

    def source_of(self, column: exp.Column, select: Node | None) -> Source | None:
        while select is not None:
            if found := [each for each in self.sources(select) if each.alias == column.table.lower()]:
                return found[0]
            select = select.parent_select
        return None

    def constraints(self, table: str) -> TableConstraints:
        """A view, or a table with no declared key, is taken to have `id` or `order_id` of `orders` as its key."""
        declared = self._constraints.get(table) or TableConstraints()
        noun = table.removeprefix("dim_").removeprefix("fct_").removeprefix("stg_")
        names = ("id", f"{noun}_id", f"{noun.removesuffix('s')}_id")
        keys = declared.keys or [{name} for name in names if (table, name) in self._types][:1]
        return TableConstraints(keys, declared.not_null, declared.references, declared.checks)

    def children_of(self, table: str) -> Iterator[tuple[exp.Table, str, str]]:
        """Each table that refers to this one, by a foreign key or a name such as `order_id`, with the two columns."""
        keys = [name for each in self.constraints(table).keys if len(each) == 1 for name in each]
        for child, columns in self._schema.items():
            db, _, name = child.rpartition(".")
            declared = self.constraints(name.lower()).references
            for column in columns:
                by_name = (table, keys[0]) if keys and column.lower() == f"{table.removesuffix('s')}_id" else None
                if (parent := declared.get(column.lower(), by_name)) and parent[0] == table:
                    yield exp.table_(name, db or None, quoted=True), column, parent[1]

    def trace(self, node: Node, select: Node) -> tuple[Node, Node, bool]:
        """Follow a column through CTEs and subqueries, to what gives it. Also say if an outer join was on the way."""
        node, optional = unwrapped(node), False
        while isinstance(node, exp.Column) and (source := self.source_of(node, select)):
            optional |= self._is_optional(source)
            if not source.query or not (item := self.index.columns(source).get(node.name.lower())):
                break
            node, select = unwrapped(item), first_select(source.query)
        return node, select, optional

    def origin(self, node: Node, select: Node) -> Origin | None:
        node, select, optional = self.trace(node, select)
        source = self.source_of(node, select) if isinstance(node, exp.Column) else None
        return Origin(source.table, node.name.lower(), optional) if source and source.table else None

    def type_of(self, node: Node, select: Node) -> str:
        origin = self.origin(node, select)
        return self._types.get((origin.table, origin.column), "") if origin else ""

    def is_nullable(self, node: Node, select: Node) -> bool:
        origin = self.origin(node, select)
        return not origin or origin.optional or origin.column not in self.constraints(origin.table).not_null

    def refers_to(self, child: Origin | None, parent: Origin | None) -> bool:
        """Whether every value of one column is among those of the other."""
        if not (child and parent):
            return False
        wanted = parent.table, parent.column
        return wanted in ((child.table, child.column), self.constraints(child.table).references.get(child.column))

    def identity(self, node: Node, select: Node) -> str:
        """Equal for two expressions that have the same value, even where one is in a CTE and the other outside it."""
        node, select, _ = self.trace(node, select)
        if isinstance(node, exp.Column):
            source = self.source_of(node, select)
            return f"<{id(source.node) if source else ''}.{node.name.lower()}>"
        if isinstance(node, exp.Query):
            return node.sql()
        return f"{node.key}({[self.identity(child, select) for _, child in children(node)]}, {settings(node)})"

    def conditions(self, select: Node) -> list[Node]:
        """What every row of its result meets."""
        inner = [join.args.get("on") for join in select.args.get("joins") or () if not join.side]
        clauses = [*inner, *(select.args.get(name) for name in ("where", "having", "qualify"))]
        return [each for clause in clauses for each in conjuncts(clause)]

    def conditions_around(self, select: Node) -> list[tuple[Node, Node]]:
        """Its own conditions, those of what it reads and those of what reads it, each with its SELECT."""
        related = {id(each): each for each in (select, *self._upstream(select), *self._downstream(select))}
        return [(condition, each) for each in related.values() for condition in self.conditions(each)]

    def is_result(self, query: Node) -> bool:
        return unwrapped(self.tree) is query

    def outputs_read(self, select: Node) -> list[Node]:
        """Those of its columns that anything depends on."""
        if id(select) not in self._read:
            self._read[id(select)] = self._outputs_read(select)
        return self._read[id(select)]

    def matters(self, node: Node) -> bool:
        """False if the result cannot depend on it, as on a CTE's column that is never read."""
        clause = node
        while clause.parent and not isinstance(clause.parent, exp.Select):
            clause = clause.parent
        if (select := clause.parent) is None or clause.arg_key == "with_":
            return True
        if clause.arg_key == "expressions":
            return any(each is clause for each in self.outputs_read(select))
        return self.order_matters(select) if clause.arg_key == "order" else self.matters(select)

    def order_matters(self, query: Node) -> bool:
        if self.is_result(query):
            return self.case.order_matters is not False or bool(query.args.get("limit"))
        picks = query.args.get("limit") or (query.args.get("distinct") and query.args["distinct"].args.get("on"))
        return bool(picks and self.outputs_read(query) and self.matters(query))

    def _outputs_read(self, select: Node) -> list[Node]:
        items = self.index.outputs(select)
        if isinstance(user_of(select), exp.Exists) or not self.matters(select):
            return []
        if not self.readers(select) or select.args.get("distinct") or isinstance(user_of(select), exp.SetOperation):
            return items
        names = set[str]()
        for reader, source in self.readers(select):
            columns = [each for each in reader.find_all(exp.Column) if each.table.lower() == source.alias]
            used = [each for each in columns if self.matters(each)]
            used += [each for each in self.outputs_read(reader) if isinstance(each, exp.Column) and not each.parent]
            given = self.index.columns(source)
            names.update(given[name].output_name.lower() for each in used if (name := each.name.lower()) in given)
        return [item for item in items if item.output_name.lower() in names]

    def _is_run(self, select: Node) -> bool:
        cte = select.find_ancestor(exp.CTE)
        return not cte or any(self._is_run(reader) for arm in arms(cte.this) for reader, _ in self.readers(arm))

    def _is_optional(self, source: Source) -> bool:
        select = source.node.parent_select
        sides = {join.side for join in (select.args.get("joins") if select else None) or ()}
        return bool(source.join and source.join.side == "LEFT") or bool(sides & {"RIGHT", "FULL"})

    def _upstream(self, select: Node) -> Iterator[Node]:
        for source in self.sources(select):
            for arm in arms(source.query) if source.query else ():
                yield from (arm, *self._upstream(arm))

    def _downstream(self, select: Node) -> Iterator[Node]:
        for reader, _ in self.readers(select):
            yield from (reader, *self._downstream(reader))


def arms(query: Node) -> list[Node]:
    """The SELECTs of a UNION or the like, or else the one SELECT."""
    query = unwrapped(query)
    return [*arms(query.this), *arms(query.expression)] if isinstance(query, exp.SetOperation) else [query]


def _is_recursive(select: Node) -> bool:
    cte = select.find_ancestor(exp.CTE)
    if not (cte and isinstance(unwrapped(cte.this), exp.Union)):
        return False
    return any(table.name.lower() == cte.alias.lower() for table in cte.find_all(exp.Table))


def user_of(query: Node) -> Node | None:
    """Its parent, outside any brackets."""
    parent = query.parent
    while isinstance(parent, exp.Subquery | exp.Paren):
        parent = parent.parent
    return parent


def written_nodes(select: Node) -> Iterator[Node]:
    """The nodes of its result columns, its HAVING and its first sort key, without those that only repeat a column."""
    order = select.args.get("order")
    parts = [*select.expressions, select.args.get("having"), select.args.get("qualify"), order and order.expressions[0]]
    for node in (node for part in parts if part for node in own_nodes(part)):
        if not is_repetition(node):
            yield node


def is_repetition(node: Node | None) -> bool:
    """Whether it stands for a result column's alias or number, as in ORDER BY 2."""
    while node and not isinstance(node, exp.Select):
        if "written" in node.meta:
            return True
        node = node.parent
    return False
