"""The agent's query with some edits applied, and how much of it is then still the agent's."""

from collections import Counter
from dataclasses import dataclass

from anyio import to_thread
from sqlglot import exp

from runner.diagnosis.repair.edits import Draft, Edit
from runner.diagnosis.repair.nodes import Node
from runner.diagnosis.repair.parsing import parse, write
from runner.diagnosis.repair.sources import SchemaIndex, cte_of, tables_under
from runner.warehouse.table import Schema

_CLAUSES = (exp.Select, exp.Where, exp.Having, exp.Group, exp.Order, exp.Join)


@dataclass(frozen=True, slots=True)
class Candidate:
    sql: str
    words_changed: int
    words_added: int
    # Only what the reference has too counts as kept, since a query can pass with a useless part left in it.
    keeps_table: bool
    keeps_column: bool  # or an aggregate, in the clause that the agent had it in; a join's keys do not count

    def is_rewrite(self, causes: int) -> bool:
        """One cause may take away all of a query's tables or all of its columns. More must leave some of both."""
        kept = self.keeps_table + self.keeps_column
        return kept < (1 if causes <= 1 else 2)


class Candidates:
    def __init__(self, own: exp.Query, reference: exp.Query | None, dialect: str, schema: SchemaIndex) -> None:
        self.own = own
        self.reference = reference
        self.dialect = dialect
        self.schema = schema
        self._words = _words(own)
        tables, names = tables_under(reference or own), {name for _, name in _columns(reference or own)}
        self._tables = [each for each in own.find_all(exp.Table) if not cte_of(each) and each.name.lower() in tables]
        self._columns = {(clause, name) for clause, name in _columns(own) if name in names}
        self._made: dict[tuple[Edit, ...], Candidate] = {}

    @classmethod
    def read(cls, sql: str, reference_sql: str | None, dialect: str, schema: Schema) -> "Candidates | None":
        """None if the agent's SQL cannot be read. A reference that cannot be read is done without."""
        index = SchemaIndex(schema)
        own = parse(sql, dialect, index)
        reference = parse(reference_sql, dialect, index, as_reference=True) if own and reference_sql else None
        return cls(own, reference, dialect, index) if own else None

    async def make(self, edits: tuple[Edit, ...]) -> Candidate:
        if edits not in self._made:
            self._made[edits] = await to_thread.run_sync(self._make, edits)
        return self._made[edits]

    def _make(self, edits: tuple[Edit, ...]) -> Candidate:
        draft = Draft(self.own, edits)
        words = _words(draft.tree)
        added, removed = (words - self._words).total(), (self._words - words).total()
        keeps_table = any(map(draft.keeps, self._tables))
        # Columns that now come from a subquery of the reference's, and no longer from any table, are kept in name only.
        keeps_column = bool(self._columns & _columns(draft.tree)) and (
            keeps_table or words["select"] <= self._words["select"]
        )
        sql = write(draft.tree, self.dialect, draft.ambiguous)
        return Candidate(sql, added + removed, added, keeps_table, keeps_column)


def _words(tree: Node) -> Counter[str]:
    named = (exp.Column, exp.Table, exp.Literal)
    counted = (each for each in tree.walk() if not isinstance(each, exp.Identifier | exp.Paren | exp.TableAlias))
    names = ((each, each.name if isinstance(each, named) else each.key) for each in counted)
    return Counter(name if each.is_string else name.lower() for each, name in names)


def _columns(tree: Node) -> set[tuple[str, str]]:
    found = ((each.find_ancestor(*_CLAUSES), each) for each in tree.find_all(exp.Column, exp.AggFunc))
    return {
        (clause.key, each.name.lower() if isinstance(each, exp.Column) else f"{each.key}()")
        for clause, each in found
        if clause and not isinstance(clause, exp.Join)
    }
