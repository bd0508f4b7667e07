"""What each source calls a model. Names match exactly or not at all: a suffix may mean another reasoning effort."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from runner.core.text import suggest
from runner.loading.nodes import Diagnostics
from runner.loading.table import TableFile, TableRecord


@dataclass(frozen=True)
class Aliases:
    diagnostics: Diagnostics
    columns: tuple[str, ...] = ()
    rows: dict[str, TableRecord] = field(default_factory=dict)  # by model

    @classmethod
    def read(cls, path: Path, columns: Collection[str], diagnostics: Diagnostics) -> "Aliases":
        table = TableFile(path, ["model"], columns)
        aliases = cls(diagnostics.about(path), table.columns)
        for record in table:
            if not (model := record.cells["model"]):
                aliases.diagnostics.error("BLANK_FIELD", record.line, 'this row has no "model"')
            elif (first := aliases.rows.setdefault(model, record)) is not record:
                message = f'the model "{model}" is listed twice, first on line {first.line}'
                aliases.diagnostics.error("DUPLICATE_NAME", record.line, message)
        return aliases

    def match(self, models: Iterable[str], column: str, listed: Collection[str], file: str) -> dict[str, str]:
        """By model, its name among those that a file lists. An empty cell says that the file does not have it."""
        found = {}
        for model in models:
            row = self.rows.get(model)
            name = row.cells.get(column, model) if row else model
            if name in listed:
                found[model] = name
            elif row and row.cells.get(column):
                message = f'{file} has no model "{name}"{suggest(name, listed)}'
                self.diagnostics.error("UNKNOWN_MODEL", row.line, message)
        return found
