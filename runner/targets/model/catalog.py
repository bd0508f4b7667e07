"""What the analyst can look up: a semantic model, or else the database's own schema."""

import heapq
import math
import re
from collections import Counter, defaultdict
from typing import Any, Self

from runner.core.semantic import SemanticField, SemanticModel, SemanticTable
from runner.warehouse.table import Schema

_MAX_NAMES = 100  # table names in the prompt
_MAX_TABLES = 5  # in the result of a search
_MAX_FIELDS = 30  # for each of those tables
_WORD = re.compile(r"[^\W_]+")
_CAMEL_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")


class SchemaCatalog:
    def __init__(self, model: SemanticModel) -> None:
        self.description = model.description
        self._tables = {table.name: table for table in model.tables}
        self._by_word: defaultdict[str, list[str]] = defaultdict(list)
        for table in model.tables:
            for word in _words_of(table).union(*map(_words_of, table.fields)):
                self._by_word[word].append(table.name)

    @classmethod
    def of(cls, schema: Schema) -> Self:
        tables = [
            SemanticTable(name=table, fields=tuple(SemanticField(name=n, type=t or None) for n, t in columns.items()))
            for table, columns in schema.items()
        ]
        return cls(SemanticModel(tables=tuple(tables)))

    @property
    def names(self) -> list[str]:
        return list(self._tables)

    def overview(self) -> str:
        more = len(self._tables) - _MAX_NAMES
        return ", ".join(self.names[:_MAX_NAMES]) + (f" and {more:,} more" if more > 0 else "")

    def describe(self, name: str) -> dict[str, Any] | None:
        table = self._tables.get(name) or next((t for n, t in self._tables.items() if n.lower() == name.lower()), None)
        return table.model_dump(mode="json", exclude_defaults=True) if table else None

    def search(self, query: str) -> list[dict[str, Any]]:
        """The best tables first. A word counts for more where it is rare, and where it is in the table's name."""
        words = _words(query)
        scores: Counter[str] = Counter()
        for word in sorted(words & self._by_word.keys()):  # sorted, so that ties always break the same way
            weight = math.ceil(100 * math.log(1 + len(self._tables) / len(self._by_word[word])))
            for name in self._by_word[word]:
                scores[name] += weight * (2 if word in _words(name) else 1)
        return [_summary(self._tables[name], words) for name, _ in scores.most_common(_MAX_TABLES)]


def not_in_schema(model: SemanticModel, schema: Schema) -> list[str]:
    """The tables and columns that the database lacks. They would make the analyst fail through no fault of its own."""
    columns: defaultdict[str, set[str]] = defaultdict(set)
    for name, types in schema.items():
        columns[_bare(name)].update(map(_bare, types))
    unknown = []
    for table in model.tables:
        if known := columns.get(_bare(table.name)):
            unknown += [f"{table.name}.{f.name}" for f in table.fields if not f.sql and _bare(f.name) not in known]
        else:
            unknown.append(table.name)
    return unknown


def _bare(name: str) -> str:
    return name.rpartition(".")[2].strip('"`[]').casefold()


def _summary(table: SemanticTable, words: set[str]) -> dict[str, Any]:
    more = len(table.fields) - _MAX_FIELDS
    if more > 0:
        best = heapq.nlargest(_MAX_FIELDS, table.fields, key=lambda field: len(words & _words_of(field)))
        table = table.model_copy(update={"fields": tuple(best)})
    return table.model_dump(mode="json", exclude_defaults=True) | ({"fieldsNotShown": more} if more > 0 else {})


def _words_of(item: SemanticTable | SemanticField) -> set[str]:
    return _words(" ".join([item.name, item.description or "", *item.synonyms]))


def _words(text: str) -> set[str]:
    """The words of a text, made roughly singular so that `categories` finds `productCategory`."""
    words = _WORD.findall(_CAMEL_BOUNDARY.sub(" ", text).casefold())
    return {word[:-3] + "y" if word.endswith("ies") else word.rstrip("es") or word for word in words}
