"""What a SELECT reads, and which columns a query gives."""

from dataclasses import dataclass

from sqlglot import exp

from runner.diagnosis.repair.nodes import Node, unwrapped
from runner.warehouse.table import Schema

NAMELESS = "a subquery"


@dataclass(frozen=True, slots=True, eq=False)
class Source:
    """One item of FROM or JOIN."""

    node: Node
    query: exp.Query | None  # for a CTE or a subquery

    @property
    def alias(self) -> str:
        return self.node.alias_or_name.lower()

    @property
    def identifier(self) -> exp.Identifier:
        """What its columns are qualified with."""
        found: exp.Identifier = (self.node.args.get("alias") or self.node).this
        return found.copy()

    @property
    def name(self) -> str:
        """For people."""
        return str(self.node.meta.get("name") or self.node.name or NAMELESS)

    @property
    def table(self) -> str | None:
        return self.node.name.lower() if isinstance(self.node, exp.Table) and not self.query else None

    @property
    def join(self) -> exp.Join | None:
        return self.node.parent if isinstance(self.node.parent, exp.Join) else None


def sources(select: Node) -> list[Source]:
    clauses = [select.args.get("from_"), *(select.args.get("joins") or ())]
    return [Source(clause.this, query_of(clause.this)) for clause in clauses if clause]


def query_of(node: Node) -> exp.Query | None:
    cte = cte_of(node) if isinstance(node, exp.Table) else None
    found = unwrapped(cte.this if cte else node.this) if cte or isinstance(node, exp.Subquery) else None
    return found if isinstance(found, exp.Query) else None


def cte_of(table: exp.Table) -> exp.CTE | None:
    """The CTE that this name refers to. Within its own definition, a name refers to no CTE."""
    inside: set[int] = set()
    node: Node | None = None if table.db else table
    while node:
        inside.add(id(node))
        for cte in node.ctes if isinstance(node, exp.Query) else ():
            if id(cte) in inside:
                break
            if cte.alias.lower() == table.name.lower():
                return cte
        node = node.parent
    return None


def tables_under(node: Node) -> set[str]:
    """The warehouse's tables that it reads, through CTEs too."""
    found, seen, waiting = set(), set(), [node]
    while waiting:
        for table in waiting.pop().find_all(exp.Table):
            if not (cte := cte_of(table)):
                found.add(table.name.lower())
            elif id(cte) not in seen:
                seen.add(id(cte))
                waiting.append(cte.this)
    return found


def first_select(query: Node) -> Node:
    """The SELECT that names a query's columns."""
    while isinstance(query, exp.SetOperation | exp.Subquery):
        query = query.this
    return query


class SchemaIndex:
    """A warehouse's columns, whatever the letter case in which a query names them."""

    def __init__(self, schema: Schema) -> None:
        self._tables = {name.lower().rpartition(".")[2]: list(columns) for name, columns in schema.items()}
        self._tables |= {name.lower(): list(columns) for name, columns in schema.items()}

    def columns(self, source: Source) -> dict[str, Node]:
        """By lower-case name, each with the expression that gives it. Empty if they are not known."""
        node = source.node
        definition = cte_of(node) if isinstance(node, exp.Table) and source.query else None
        renamed = node.alias_column_names or (definition.alias_column_names if definition else [])
        if source.query:
            items = self.outputs(source.query)
            names = [*renamed, *(item.output_name for item in items[len(renamed) :])]
            return {name.lower(): item for name, item in zip(names, items, strict=False)}
        table = source.table or ""
        names = renamed or self._tables.get(f"{node.text('db').lower()}.{table}") or self._tables.get(table, [])
        return {name.lower(): exp.column(name, quoted=(name != name.lower()) or None) for name in names}

    def outputs(self, query: Node) -> list[Node]:
        """Its columns. Those that a `*` stands for are new nodes, which have no parent."""
        select = first_select(query)
        found: list[Node] = []
        for item in select.expressions:
            found += self._starred(select, item.text("table").lower()) if item.is_star else [item]
        return found

    def _starred(self, select: Node, alias: str) -> list[Node]:
        found: list[Node] = []
        for source in sources(select):
            merged = source.join.meta.get("using", ()) if source.join and not alias else ()
            for name, item in self.columns(source).items() if alias in ("", source.alias) else ():
                if name and name not in merged:
                    own = item.args.get("alias") or item.this
                    identifier = own.copy() if isinstance(own, exp.Identifier) and own.name.lower() == name else name
                    found.append(exp.column(identifier, source.identifier))
        return found
